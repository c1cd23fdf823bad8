package forecast

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/sandbox/workload"
)

var epoch = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// generated returns the view of a cluster like those that make bench rolls.
func generated(nodes int, seed uint64) *view.View {
	v := view.New()
	for _, object := range workload.Generate(workload.Shape{Nodes: nodes, Seed: seed, PodStart: 2 * time.Second, PodStop: time.Second}).Objects() {
		switch o := object.(type) {
		case *corev1.Node:
			v.SetNode(view.NodeOf(o))
		case *corev1.Pod:
			v.SetPod(view.PodOf(o))
		case *policyv1.PodDisruptionBudget:
			v.SetBudget(view.DisruptionBudgetOf(o))
		case *appsv1.DaemonSet:
			v.DaemonSets[view.Key{Namespace: o.Namespace, Name: o.Name}] = view.DaemonSetOf(o)
		}
	}
	return v
}

// rolloutOf returns a rollout of every node, or of every machine where the view has any.
func rolloutOf(t testing.TB, v *view.View, stated *v1alpha1.RolloutPolicy, edits ...func(*rollout.Target)) *rollout.State {
	policy, err := rollout.NewPolicy(stated)
	if err != nil {
		t.Fatal(err)
	}
	target := rollout.Target{Name: "pool", Policy: policy}
	for _, edit := range edits {
		edit(&target)
	}
	return rollout.NewState(rollout.Spec{Kind: rollout.Update, Targets: []rollout.Target{target}}, membersOf(v), v, epoch)
}

func membersOf(v *view.View) []rollout.Member {
	var members []rollout.Member
	for i := range v.Machines() {
		members = append(members, rollout.MemberOfMachine(v, &v.Machines()[i], 0))
	}
	for _, node := range v.Nodes() {
		if len(v.Machines()) == 0 {
			members = append(members, rollout.MemberOfNode(node, 0))
		}
	}
	return members
}

func quick() Assumptions {
	return Assumptions{Update: new(5 * time.Second), PodStart: new(2 * time.Second), PodStop: new(time.Second)}
}
