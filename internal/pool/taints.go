package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// TaintBypassesBudget is the reason of a blocker for a NoExecute taint on guarded pods.
const TaintBypassesBudget rollout.Reason = "TaintBypassesBudget"

// Repelled warns of each DaemonSet that would run on the pool but for its new taints.
func Repelled(desired Desired, observed *Observed, v *view.View) []string {
	var had []corev1.Taint
	var nodes []*view.Node
	if observed.Exists() {
		had, nodes = observed.Taints, observed.presentNodes(v)
	}
	unborn := len(nodes) == 0
	if unborn {
		nodes = []*view.Node{{Labels: desired.BornWith}}
	}
	selects := func(daemonSet view.DaemonSet) bool {
		return unborn && desired.Accelerated && awaitsHardware(daemonSet.Needs) || slices.ContainsFunc(nodes, func(node *view.Node) bool {
			labels, _ := NodeMetadata{Labels: desired.Labels}.Apply(node.Labels, nil, NodeMetadata{})
			return daemonSet.Selects(node.Name, labels)
		})
	}
	var warnings []string
	for _, key := range slices.SortedFunc(maps.Keys(v.DaemonSets), view.Key.Compare) {
		daemonSet := v.DaemonSets[key]
		if taint := daemonSet.UntoleratedTaint(desired.Taints); taint != nil && daemonSet.UntoleratedTaint(had) == nil && selects(daemonSet) {
			warnings = append(warnings, fmt.Sprintf("taint %s repels DaemonSet %s; if the nodes need it, as they do a GPU driver, give it a toleration first", taint.ToString(), key))
		}
	}
	return warnings
}

// awaitsHardware reports whether a pod selects nodes by labels that a node gets only once its
// devices have been discovered, which a plan for new nodes cannot see.
func awaitsHardware(needs *view.Needs) bool {
	keys := slices.Collect(maps.Keys(needs.NodeSelector))
	if a := needs.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				keys = append(keys, requirement.Key)
			}
		}
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return slices.Contains([]string{"nvidia.com", "amd.com", "habana.ai", "feature.node.kubernetes.io"}, domain)
	})
}

// Expelled names the pods that a NoExecute taint would throw off the pool's nodes. Kubernetes does
// that without asking their disruption budgets, so each of those is a blocker unless the policy forces.
func Expelled(desired Desired, observed *Observed, v *view.View) (pods []string, blockers []rollout.Blocker) {
	if !observed.Exists() {
		return nil, nil
	}
	guarded := map[string][]string{}
	for _, node := range observed.presentNodes(v) {
		fresh := without(desired.Taints, node.Taints)
		for _, pod := range node.Pods() {
			expels := func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute && !pod.Needs.Tolerates(&t) }
			if pod.Stopping() || !slices.ContainsFunc(fresh, expels) {
				continue
			}
			pods = append(pods, pod.String())
			for _, budget := range pod.Budgets() {
				guarded[budget.String()] = append(guarded[budget.String()], node.Name)
			}
		}
	}
	if policy := desired.Pool.Spec.Rollout; policy != nil && policy.OnDrainTimeout == v1alpha1.DrainTimeoutForce {
		return pods, nil
	}
	for _, budget := range slices.Sorted(maps.Keys(guarded)) {
		blockers = append(blockers, rollout.Blocker{
			Reason: TaintBypassesBudget, Kind: "PodDisruptionBudget", Object: budget, Nodes: slices.Compact(guarded[budget]),
			Message: "a NoExecute taint would evict the pods of budget " + budget + " all at once",
			Remedy:  "apply the taint as NoSchedule and move the pods first, or set rollout.onDrainTimeout: Force",
		})
	}
	return pods, blockers
}

// presentNodes returns the Nodes that new taints would reach, which include those that a step is about to adopt.
func (o *Observed) presentNodes(v *view.View) (nodes []*view.Node) {
	for _, m := range o.Remaining() {
		if node := cmp.Or(v.NodeOfMachine(m.ID), v.Node(m.Name)); node != nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
