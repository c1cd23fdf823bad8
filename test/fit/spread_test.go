package fit_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/medley"
)

// spreadCase is a pod that spreads over zones. It can only go to the east, where it has a sibling,
// while the west is cordoned and empty.
type spreadCase struct {
	west         *corev1.Node
	sibling, pod *corev1.Pod
	constraint   *corev1.TopologySpreadConstraint
}

// In a drawn cluster these points seldom decide the verdict, so each gets a cluster of its own.
func TestFinePointsOfSpreadAgreeWithTheScheduler(t *testing.T) {
	honour, ignore := new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore)
	east := map[string]string{corev1.LabelTopologyZone: "east"}
	s := newStage(t)
	for _, point := range []struct {
		name string
		edit func(spreadCase)
		fits bool
	}{
		{"a cordoned zone counts as empty", func(spreadCase) {}, false},
		{"a larger skew", func(c spreadCase) { c.constraint.MaxSkew = 2 }, true},
		{"a terminating sibling", func(c spreadCase) { c.sibling.DeletionTimestamp = new(metav1.Now()) }, true},
		{"a sibling in another namespace", func(c spreadCase) { c.sibling.Namespace = "shop" }, true},
		{"a pod outside its own selector", func(c spreadCase) { c.pod.Labels["tier"] = "other" }, true},
		{"an empty selector", func(c spreadCase) { c.constraint.LabelSelector = &metav1.LabelSelector{} }, true},
		{"matchLabelKeys", func(c spreadCase) { c.constraint.MatchLabelKeys = []string{workload.AppLabel} }, true},
		{"a node in no zone", func(c spreadCase) { delete(c.west.Labels, corev1.LabelTopologyZone) }, true},
		{"taints honoured", func(c spreadCase) { c.constraint.NodeTaintsPolicy = honour }, true},
		{"too few domains", func(c spreadCase) { c.constraint.NodeTaintsPolicy, c.constraint.MinDomains = honour, new(int32(2)) }, false},
		{"node selector honoured", func(c spreadCase) { c.pod.Spec.NodeSelector = east }, true},
		{"node selector ignored", func(c spreadCase) { c.pod.Spec.NodeSelector, c.constraint.NodeAffinityPolicy = east, ignore }, false},
	} {
		tier := map[string]string{"tier": "web"}
		c := spreadCase{
			west:    machine.Spec{Name: "west", Labels: map[string]string{corev1.LabelTopologyZone: "west"}}.Node(),
			sibling: workload.BarePod("sibling", workload.Pod{Labels: tier, Node: "east"}),
			pod:     workload.BarePod("pod", workload.Pod{Labels: tier}),
		}
		c.west.Spec = corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}}
		c.pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: &metav1.LabelSelector{MatchLabels: tier},
		}}
		c.constraint = &c.pod.Spec.TopologySpreadConstraints[0]
		point.edit(c)

		v := s.show(medley.Cluster{Nodes: []*corev1.Node{machine.Spec{Name: "east", Labels: east}.Node(), c.west}, Pods: []*corev1.Pod{c.sibling}})
		reason := fit.Fits(v, view.PodOf(c.pod), v.Node("east"))
		if chosen, refusal := s.verdict(s.create(c.pod)); (reason == "") != point.fits || (chosen != "") != point.fits {
			t.Errorf("%s: should fit: %t; Fits says %q, and the scheduler %q", point.name, point.fits, reason, chosen+refusal)
		}
	}
}
