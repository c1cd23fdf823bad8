package rollout

import (
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
)

// recreateLimit is how long after the uncordon to wait for a controller to create a pod again. After
// that the pod is taken to be unwanted.
const recreateLimit = 2 * time.Minute

// HasTiedPods reports whether pods of this workload are tied to the member's node.
func (m *Member) HasTiedPods(workload view.Workload) bool {
	return slices.ContainsFunc(m.Tied, func(a view.TiedPods) bool { return a.Workload() == workload })
}

// waitsForNode reports whether a pod that fits nowhere else may go down and wait for its node without
// allowPending. others are the pods of that node that will wait too.
func (s *step) waitsForNode(m *Member, pod *view.Pod, others []*view.Pod) bool {
	if s.destroys(m) || !fit.Tied(s.v, pod) {
		return false
	}
	budgets := pod.Budgets()
	if len(budgets) == 0 {
		return s.unbudgetedByOperator(pod)
	}
	b := budgets[0]
	if b.Capacity() <= 0 {
		return s.openerOf(m, pod, b) != ""
	}
	// None of them comes back before all have gone.
	return countUnder(others, b) < b.Capacity() || s.managerOf(m, pod, b) != ""
}

func countUnder(pods []*view.Pod, b *view.DisruptionBudget) (count int) {
	for _, pod := range pods {
		if pod.Healthy() && slices.Contains(pod.Budgets(), b) {
			count++
		}
	}
	return count
}

// unbudgetedByOperator reports whether the pod's operator keeps a disruption budget for similar pods, and
// has left this one out. That is how an operator lets a failure domain, or a standby, go down.
func (s *step) unbudgetedByOperator(pod *view.Pod) bool {
	owner := s.v.OperatorOf(pod)
	alike := func(other *view.Pod) bool {
		return other.Workload == pod.Workload || pod.Labels["app"] != "" && other.Labels["app"] == pod.Labels["app"]
	}
	return owner.Custom && slices.ContainsFunc(s.v.Budgets(), func(b *view.DisruptionBudget) bool {
		return b.Namespace == pod.Namespace && s.v.OperatorOfBudget(b) == owner && slices.ContainsFunc(slices.Collect(b.Pods()), alike)
	})
}

// operatorAwaited reports whether a node in flight waits for a pod of the same operator as this one.
func (s *step) operatorAwaited(pod *view.Pod) bool {
	owner := s.v.OperatorOf(pod)
	same := func(a view.TiedPods) bool {
		return a.Workload() == pod.Workload || a.Namespace == pod.Namespace && s.v.OperatorOf(&view.Pod{Key: pod.Key, Workload: a.Workload()}) == owner
	}
	return owner.Custom && slices.ContainsFunc(s.members, func(m *Member) bool { return m.Phase.InFlight() && slices.ContainsFunc(m.Tied, same) })
}

// allowanceFor reports whether the budgets of these tied pods have room beside those of the nodes in flight. A
// tied pod restores its budget only when its node is back, so a second drain would wait in vain.
func (s *step) allowanceFor(tied []*view.Pod) bool {
	for _, pod := range tied {
		switch {
		case s.inFlight == 0 || !pod.Healthy():
			continue
		case len(pod.Budgets()) == 0 && s.operatorAwaited(pod):
			// Without a budget, only one node's pods may be down at a time.
			return false
		case len(pod.Budgets()) == 0:
			continue
		}
		b, reserved := pod.Budgets()[0], 0
		for i, m := range s.members {
			if m.Phase == Draining && len(m.Tied) > 0 && s.slotNodes[i] != nil {
				reserved += countUnder(s.slotNodes[i].Pods(), b)
			}
		}
		if max(s.useOf(b).allowance, 0)-reserved < min(countUnder(tied, b), max(b.Capacity(), 0)) {
			return false
		}
	}
	return true
}

// tiedPodsOf lists what a member's node has to run again: the tied pods, and those that were made for it.
func (s *step) tiedPodsOf(m *Member, node *view.Node, tied []*view.Pod) []view.TiedPods {
	if s.destroys(m) {
		return nil
	}
	// An earlier try may have evicted pods that have been waiting ever since.
	awaited := slices.DeleteFunc(slices.Clone(m.Tied), func(a view.TiedPods) bool {
		return slices.ContainsFunc(node.Pods(), func(pod *view.Pod) bool { return pod.Workload == a.Workload() })
	})
	for _, pod := range node.Pods() {
		if !pod.Healthy() || pod.Workload.Kind == "Job" || !pod.NodeBound && !slices.Contains(tied, pod) {
			continue
		}
		i := slices.IndexFunc(awaited, func(a view.TiedPods) bool { return a.Workload() == pod.Workload })
		if i < 0 {
			i, awaited = len(awaited), append(awaited, view.TiedPods{Kind: pod.Workload.Kind, Namespace: pod.Namespace, Name: pod.Workload.Name})
		}
		awaited[i].Pods++
	}
	return awaited
}

// awaitTied uncordons an updated node, and says which of its tied pods are not back yet.
func (s *step) awaitTied(i int, node *view.Node) string {
	m := s.members[i]
	if len(m.Tied) == 0 || node.CordonedByOthers() && (s.state.Spec.Kind != Undrain || !node.Maintenance.Uncordons()) {
		return ""
	}
	if !m.Schedulable {
		s.change(i).Schedulable = true
	}
	if node.Cordoned() {
		return withCause("the uncordon", s.lastError(SetMarks, node.Name))
	}
	if m.scratch.uncordoned.IsZero() {
		s.editScratch(i).uncordoned = s.now
	}
	for _, awaited := range m.Tied {
		if waiting := s.missing(awaited, node, s.members[i].scratch.uncordoned); waiting != "" {
			return waiting
		}
	}
	return ""
}

func (s *step) missing(awaited view.TiedPods, node *view.Node, uncordoned time.Time) string {
	var coming *view.Pod
	back := 0
	for _, pod := range s.v.Replicas(awaited.Workload()) {
		switch {
		case pod.Node == node.Name && pod.Healthy():
			back++
		case pod.Node == node.Name && !pod.Stopping(), pod.Node == "" && coming == nil:
			coming = pod
		}
	}
	switch {
	case back >= awaited.Pods:
		return ""
	case coming != nil:
		return fmt.Sprintf("pod %s to be ready again", coming.Key)
	case s.before(uncordoned.Add(recreateLimit)):
		return fmt.Sprintf("%s %s to run a pod on it again", awaited.Kind, awaited.Workload().Key)
	}
	return ""
}

// returnsWithNode reports whether an unscheduled pod waits for a node that is being updated.
func (s *step) returnsWithNode(pod *view.Pod) bool {
	return pod.Node == "" && slices.ContainsFunc(s.members, func(m *Member) bool {
		return (m.Phase == Updating || m.Phase == Verifying) && m.HasTiedPods(pod.Workload)
	})
}
