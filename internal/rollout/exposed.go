package rollout

import (
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// mostReturns is how often the pods that come back to a cordoned node are evicted again.
const mostReturns = 3

// countExposed charges each disruption budget with its pods on the nodes that may go down at any moment.
// The budget's own status counts such a pod as healthy until well after it has stopped.
func (s *step) countExposed() {
	for _, m := range s.members {
		if m.Phase != Updating && (m.Phase != Verifying || m.Schedulable) && !m.Unknown && (m.Phase != Done || !s.removes()) {
			continue
		}
		node := s.nodeOf(m)
		if node == nil {
			continue
		}
		for _, pod := range node.Pods() {
			if pod.Daemon && s.removes() {
				continue
			}
			for _, b := range pod.Budgets() {
				use := &s.uses[b.Index()]
				// A pod that is still starting counts too, as its budget may learn that it is ready before we do.
				if use.inFlight = true; !pod.Stopping() && (pod.Ready || !pod.Daemon) {
					use.exposed++
				}
			}
		}
	}
}

// stayingPods returns, for each budget, the healthy pods that will go down with a drained node.
func stayingPods(node *view.Node) (budgets []*view.DisruptionBudget, pods map[*view.DisruptionBudget][]*view.Pod) {
	pods = map[*view.DisruptionBudget][]*view.Pod{}
	for _, pod := range node.Pods() {
		for _, b := range pod.Budgets() {
			if !pod.Healthy() {
				continue
			}
			if pods[b] = append(pods[b], pod); len(pods[b]) == 1 {
				budgets = append(budgets, b)
			}
		}
	}
	return budgets, pods
}

// admitStaying draws on the budgets of the pods that stay on a drained node, as their evictions would have.
// If one does not allow that, it draws on none and says why.
func (s *step) admitStaying(i int, node *view.Node) (h holdup, admitted bool) {
	budgets, staying := stayingPods(node)
	for _, b := range budgets {
		use, pods := s.useOf(b), staying[b]
		movable := slices.DeleteFunc(slices.Clone(pods), func(pod *view.Pod) bool { return pod.Daemon })
		// No drain removes a DaemonSet's pod, so its budget holds back only a second node of ours.
		if use.allowance >= len(pods) || len(movable) == 0 && (!use.inFlight || b.Capacity() <= 0) {
			continue
		}
		if m := s.members[i]; (len(pods) > b.Capacity() || m.scratch.forced) && m.scratch.returns < mostReturns {
			s.evictAgain(i, movable)
		}
		h = s.budgetHoldup(b, pods[0])
		h.passive, h.excused = false, h.excused && len(pods) <= b.Capacity()
		return h, false
	}
	for _, b := range budgets {
		use := s.useOf(b)
		use.allowance, use.exposed, use.inFlight = use.allowance-len(staying[b]), use.exposed+len(staying[b]), true
	}
	return holdup{}, true
}

// evictAgain gives the scheduler another chance to put pods elsewhere.
func (s *step) evictAgain(i int, pods []*view.Pod) {
	scratch := s.jot(i)
	scratch.returns++
	for _, pod := range pods {
		scratch.tenants = append(slices.Clip(scratch.tenants), pod.UID)
	}
	s.wakeAt(s.now)
}
