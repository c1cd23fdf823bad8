package rollout

import (
	"fmt"
	"time"

	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
)

// startBlockers lists what keeps a member from starting, apart from node budgets and room for its pods.
func (s *step) startBlockers(m *Member) []*Blocker {
	var found []*Blocker
	if m.scratch.deferrals >= drainAttempts {
		found = append(found, m.scratch.lastDeferral)
	}
	if m.scratch.unfit != nil {
		found = append(found, m.scratch.unfit)
	}
	node, machine := s.slotNodeOf(m)
	if machine != nil && machine.State == view.MachineBusy && !s.removes() {
		busy := &Blocker{
			Reason: MachineBusy, Kind: "Machine", Object: machine.ID, transient: true,
			Message: fmt.Sprintf("machine %s is busy with something else (%s)", machine.ID, machine.Status),
			Remedy:  "run again once that has ended",
		}
		s.expectReturn(busy, m, m.Name)
		found = append(found, busy)
	}
	if node == nil {
		return found
	}
	if node.CordonedByOthers() && !s.takesCordoned() {
		cordoned := &Blocker{
			Reason: CordonedByOthers, Kind: "Node", Object: node.Name, Workload: "the nodes",
			Message: fmt.Sprintf("someone else cordoned node %s, so it may be in quarantine", node.Name),
			Remedy:  "uncordon it, or pass --include-cordoned to roll it and leave it cordoned",
		}
		if node.InMaintenance() {
			cordoned.Workload, cordoned.Message = "", fmt.Sprintf("node %s was %s", node.Name, node.Maintenance)
			cordoned.Remedy = "give it back with poolwright undrain, or pass --include-cordoned to roll it and leave it out"
		}
		s.expectReturn(cordoned, m, m.Name)
		found = append(found, cordoned)
	}
	if blocker := s.outageBlocker(m, node); blocker != nil {
		found = append(found, blocker)
	}
	for _, pod := range node.Pods() {
		if blocker := s.podBlockerOf(m, pod); blocker != nil {
			found = append(found, blocker)
		}
	}
	return append(found, s.volumeBlockers(m, node)...)
}

// podBlockerOf returns what keeps a pod on its node, or nil if a drain can be expected to move it.
func (s *step) podBlockerOf(m *Member, pod *view.Pod) *Blocker {
	policy := s.policyOf(m)
	switch {
	case !pod.Movable() || s.tolerates(m, pod):
		return nil
	case pod.Stopping():
		if s.before(pod.StopBy.Add(stuckAfter)) {
			return nil
		}
		stuck := podBlocker(StuckPod, pod, "is still there a minute past its grace period", "check its finalizers and the node's kubelet")
		stuck.transient = true
		s.expectReturn(stuck, m, m.Name)
		return stuck
	case s.followsOwner(pod):
		return nil
	case !s.protected(m, pod):
	case policy.Deadline == nil:
		return s.protectionBlocker(m, pod)
	case m.Phase == Pending || !s.now.After(m.Started.Add(*policy.Deadline)):
		// It is expected to end by itself, which loses nothing.
		return nil
	}
	may := policy.permissionsOf(pod)
	switch {
	case pod.Workload.Kind == "" && !may.deleteUnmanagedPods:
		return podBlocker(UnmanagedPod, pod, "has no controller to replace it", "move it yourself, or pass --delete-unmanaged-pods")
	case pod.EmptyDir && !may.deleteEmptyDirData && !pod.Pending && (!s.intercepted(pod) || s.probePassed(pod)):
		blocker := podBlocker(EmptyDirData, pod, "keeps data in an emptyDir, which an eviction deletes", "pass --delete-emptydir-data if that data may go")
		// A webhook allows the eviction of a pod that it has moved, just before the pod ends.
		_, asked := s.state.tries[actionKey{Evict, pod.UID}]
		blocker.transient = asked || pod.Workload.Kind == "Pod"
		return blocker
	}
	return s.budgetBlockerOf(m, pod, may)
}

func podBlocker(reason Reason, pod *view.Pod, cause, remedy string) *Blocker {
	return &Blocker{
		Reason: reason, Kind: "Pod", Object: pod.String(), Workload: groupOf(pod), Message: fmt.Sprintf("pod %s %s", pod.Key, cause), Remedy: remedy,
		Namespace: pod.Namespace, Labels: pod.Labels,
	}
}

// groupOf names the pods that a person would deal with together.
func groupOf(pod *view.Pod) string {
	switch {
	case pod.Workload.Kind == "":
		return "the pods without a controller in " + pod.Namespace
	case pod.Operator != nil:
		// Many operators have one resource for each pod.
		return fmt.Sprintf("the %s pods in %s", pod.Operator.Kind, pod.Namespace)
	}
	return pod.Workload.Kind + " " + pod.Workload.String()
}

func (s *step) unschedulableBlocker(m *Member, unschedulable *fit.Unschedulable) *Blocker {
	if unschedulable.LocalVolume {
		return podBlocker(LocalVolume, unschedulable.Pod, "has a volume that exists only on its node, and no disruption budget that lets it go down",
			"give it such a budget, or pass --allow-pending to let it wait for the node")
	}
	blocker := podBlocker(NoRoom, unschedulable.Pod, "fits on no other node: "+unschedulable.Constraint, "add room, or pass --allow-pending to let it wait")
	blocker.transient = true
	s.expectReturn(blocker, m, s.nodesDown()...)
	return blocker
}

func drainTimedOut(m *Member, wait Wait, limit time.Duration) *Blocker {
	group := ""
	if wait.Workload.Kind != "" {
		group = fmt.Sprintf("the nodes that wait for a %s in %s", wait.Workload.Kind, wait.Workload.Namespace)
	}
	return &Blocker{
		Reason: DrainTimedOut, Kind: "Node", Object: m.Name, Workload: group,
		Message: fmt.Sprintf("the drain of %s made no progress for %s (%s)", m.Name, limit, wait),
		Remedy:  "remove the cause, raise drainTimeout, or set onDrainTimeout: Force",
	}
}

func (s *step) nodeBudgetBlocker(m *Member, b *budget.Budget) *Blocker {
	blocker := &Blocker{Reason: NodeBudgetZero, Kind: "NodeBudget", Object: b.Name}
	if b.Limit == 0 {
		blocker.Message, blocker.Remedy = fmt.Sprintf("budget %s lets no node go down", b.Name), "raise it when these nodes are to be rolled"
		return blocker
	}
	spenders := s.ledger.Spenders(b)
	blocker.Reason, blocker.transient = NodeBudgetSpent, true
	s.expectReturn(blocker, m, spenders...)
	blocker.Message = fmt.Sprintf("budget %s allows %d of %d nodes down, and is spent by %s", b.Name, b.Limit, b.Total, SomeOf(spenders, 10))
	blocker.Remedy = "bring those nodes back, or raise the budget"
	return blocker
}
