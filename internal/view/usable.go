package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Wants is what a node must have to count as usable, beyond being Ready with its DaemonSets running.
type Wants struct {
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable Resources
}

// WaitingFor says what a node still needs to be usable, in words that follow "waiting for";
// it is empty for a usable node. Excused DaemonSets, as namespace/name, need not run.
func (v *View) WaitingFor(node *Node, wants Wants, excused []string) string {
	if !node.Ready {
		return "node " + node.Name + " to be Ready"
	}
	for _, key := range slices.Sorted(maps.Keys(wants.Labels)) {
		if value, has := node.Labels[key]; !has || value != wants.Labels[key] {
			return fmt.Sprintf("label %s=%s on node %s", key, wants.Labels[key], node.Name)
		}
	}
	for _, wanted := range wants.Taints {
		if !slices.ContainsFunc(node.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) && t.Value == wanted.Value }) {
			return fmt.Sprintf("taint %s on node %s", wanted.ToString(), node.Name)
		}
	}
	for _, name := range v.MissingDaemonSets(node) {
		if !slices.Contains(excused, name) {
			return fmt.Sprintf("DaemonSet %s to be ready on node %s", name, node.Name)
		}
	}
	if name := node.Allocatable.Insufficient(wants.Allocatable); name != "" {
		return fmt.Sprintf("%s to be allocatable on node %s", name, node.Name)
	}
	return ""
}

// MissingDaemonSets names the DaemonSets that should run on node and have no healthy pod there.
func (v *View) MissingDaemonSets(node *Node) []string {
	var absent []string
	for key, daemonSet := range v.DaemonSets {
		owner := Workload{"DaemonSet", key}
		running := slices.ContainsFunc(node.Pods(), func(p *Pod) bool { return p.Daemon && p.Workload == owner && p.Healthy() })
		if !running && daemonSet.Selects(node.Name, node.Labels) && daemonSet.UntoleratedTaint(node.Taints) == nil {
			absent = append(absent, key.String())
		}
	}
	slices.Sort(absent)
	return absent
}

// Selects reports whether the DaemonSet's node selector and affinity match a node.
func (d DaemonSet) Selects(name string, nodeLabels map[string]string) bool {
	required := nodeaffinity.NewRequiredNodeAffinity(d.Needs.NodeSelector, d.Needs.Affinity)
	matches, err := required.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: nodeLabels}})
	return matches && err == nil
}

// UntoleratedTaint returns the first of taints that keeps the DaemonSet's pods away, or nil.
func (d DaemonSet) UntoleratedTaint(taints []corev1.Taint) *corev1.Taint {
	return d.Needs.Untolerated(taints, excusesNoDaemonSet)
}

// excusesNoDaemonSet reports whether every DaemonSet tolerates a taint, or a starting node soon loses it.
func excusesNoDaemonSet(taint corev1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
		corev1.TaintNodeNetworkUnavailable, "node.cloudprovider.kubernetes.io/uninitialized":
		return true
	}
	return false
}

// Tolerates reports whether a pod with these needs tolerates taint.
func (n *Needs) Tolerates(taint *corev1.Taint) bool {
	for i := range n.Tolerations {
		if n.Tolerations[i].ToleratesTaint(logr.Discard(), taint, true) {
			return true
		}
	}
	return false
}

// IsConditionTaint reports whether a taint stands for one of a node's conditions, or for its cordon.
func IsConditionTaint(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/")
}

// Untolerated returns the first of taints that keeps the pod off a node, or nil. ignore may be nil.
func (n *Needs) Untolerated(taints []corev1.Taint, ignore func(corev1.Taint) bool) *corev1.Taint {
	for i := range taints {
		if taint := &taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !n.Tolerates(taint) && (ignore == nil || !ignore(*taint)) {
			return taint
		}
	}
	return nil
}

// ToleratesCordon reports whether the scheduler may put the pod on a cordoned node.
func (n *Needs) ToleratesCordon() bool { return n.Tolerates(&cordonTaint) }
