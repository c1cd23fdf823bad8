package rollout

import (
	"fmt"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
)

// obstacles lists what keeps a member from starting, but for budgets of nodes and room for its pods.
func (s *step) obstacles(m *Member) []*Blocker {
	var found []*Blocker
	if m.scratch.setbacks >= drainAttempts {
		found = append(found, m.scratch.setback)
	}
	node, machine := s.holderOf(m)
	if machine != nil && machine.State == view.MachineBusy && !s.removes() {
		found = append(found, &Blocker{
			Reason: MachineBusy, Kind: "Machine", Object: machine.ID,
			Message: fmt.Sprintf("machine %s is busy with something else (%s)", machine.ID, machine.Status),
			Remedy:  "run again once that has ended",
		})
	}
	if node == nil {
		return found
	}
	if node.CordonedByOthers() && !s.takesCordoned() {
		found = append(found, &Blocker{
			Reason: CordonedByOthers, Kind: "Node", Object: node.Name,
			Message: fmt.Sprintf("someone else cordoned node %s, so it may be in quarantine", node.Name),
			Remedy:  "uncordon it, or pass --include-cordoned to roll it and leave it cordoned",
		})
	}
	for _, pod := range node.Pods() {
		if blocker := s.obstacleOf(m, pod); blocker != nil {
			found = append(found, blocker)
		} else if blocker := s.sickBudgetOf(m, pod); blocker != nil {
			found = append(found, blocker)
		}
	}
	return found
}

// obstacleOf returns what keeps a pod on its node however long we wait, or nil.
func (s *step) obstacleOf(m *Member, pod *view.Pod) *Blocker {
	policy := s.policyOf(m)
	switch {
	case !pod.Movable():
		return nil
	case pod.Stopping():
		if s.before(pod.StopBy.Add(stuckAfter)) || s.tolerates(m, pod) {
			return nil
		}
		return podBlocker(StuckPod, pod, "is still there a minute past its grace period", "check its finalizers and the node's kubelet")
	case policy.Deadline == nil && policy.Protects(pod):
		return podBlocker(ProtectedPod, pod, "asks not to be disrupted, and no deadline is set", "let it end, or set waitFor.deadline")
	case policy.Protects(pod) && !s.now.After(m.Started.Add(*policy.Deadline)), policy.Protects(pod) && m.Phase == Pending:
		// It is expected to end by itself, which loses nothing.
		return nil
	case pod.Workload.Kind == "" && !policy.DeleteUnmanagedPods:
		return podBlocker(UnmanagedPod, pod, "has no controller to replace it", "move it yourself, or pass --delete-unmanaged-pods")
	case pod.EmptyDir && !policy.DeleteEmptyDirData && !pod.Pending:
		return podBlocker(EmptyDirData, pod, "keeps data in an emptyDir, which an eviction deletes", "pass --delete-emptydir-data if that data may go")
	case pod.Pending || policy.forces():
		return nil
	}
	return s.budgetObstacleOf(policy, pod)
}

func (s *step) budgetObstacleOf(policy *Policy, pod *view.Pod) *Blocker {
	budgets := pod.Budgets()
	if len(budgets) > 1 {
		names := make([]string, len(budgets))
		for i, b := range budgets {
			names[i] = b.Name
		}
		cause := fmt.Sprintf("is under %d disruption budgets (%s), so Kubernetes refuses to evict it", len(budgets), strings.Join(names, ", "))
		return podBlocker(MultipleBudgets, pod, cause, "change their selectors so that one is left")
	}
	if len(budgets) == 0 || budgets[0].Capacity() > 0 {
		return nil
	}
	b := budgets[0]
	if pod.Detached != "" || s.getsTwin(policy, pod) || goesFreely(pod, b) {
		return nil
	}
	remedy := "add a replica, or relax the budget"
	if b.Expected == 1 && pod.Workload.Kind == "Deployment" && !policy.SurgeSingles {
		remedy = "add a replica, relax the budget, or set singleReplica: Surge"
	}
	return &Blocker{
		Reason: BudgetAllowsNone, Kind: "PodDisruptionBudget", Object: b.String(),
		Message: fmt.Sprintf("budget %s allows no disruption even with every pod healthy: it wants %d of %d", b.Key, b.Desired, max(b.Expected, b.Healthy)),
		Remedy:  remedy,
	}
}

// sickBudgetOf returns a blocker if pods that will not recover by themselves have spent the pod's budget.
func (s *step) sickBudgetOf(m *Member, pod *view.Pod) *Blocker {
	budgets, policy := pod.Budgets(), s.policyOf(m)
	if len(budgets) != 1 || !pod.Movable() || pod.Stopping() || policy.forces() || policy.Protects(pod) {
		return nil
	}
	b := budgets[0]
	if b.Allowed > 0 || b.HealthyPods() > b.Desired || goesFreely(pod, b) || s.getsTwin(policy, pod) {
		return nil
	}
	health := s.healthOf(b)
	if health.coming != nil && health.brokenPods < b.Capacity() {
		return nil
	}
	cause := "some are missing"
	if health.broken != nil {
		cause = health.broken.Name + " is not ready"
	}
	return &Blocker{
		Reason: UnhealthyWorkload, Kind: "PodDisruptionBudget", Object: b.String(),
		Message: fmt.Sprintf("budget %s is spent by unhealthy pods: %d of %d are healthy, it wants %d, and %s", b.Key, b.HealthyPods(), b.Expected, b.Desired, cause),
		Remedy:  "repair the workload, or relax the budget",
	}
}

func podBlocker(reason Reason, pod *view.Pod, cause, remedy string) *Blocker {
	return &Blocker{Reason: reason, Kind: "Pod", Object: pod.String(), Message: fmt.Sprintf("pod %s %s", pod.Key, cause), Remedy: remedy}
}

func misfitBlocker(misfit *fit.Misfit) *Blocker {
	if misfit.LocalVolume {
		return podBlocker(LocalVolume, misfit.Pod, "has a volume that exists only on its node",
			"move its data, or pass --allow-pending to let it wait for the node")
	}
	return podBlocker(NoRoom, misfit.Pod, "fits on no other node: "+misfit.Constraint,
		"add room, or pass --allow-pending to let it wait")
}

func drainTimedOut(m *Member, wait Wait, limit time.Duration) *Blocker {
	return &Blocker{
		Reason: DrainTimedOut, Kind: "Node", Object: m.Name,
		Message: fmt.Sprintf("the drain of %s made no progress for %s (%s)", m.Name, limit, wait),
		Remedy:  "remove the cause, raise drainTimeout, or set onDrainTimeout: Force",
	}
}

func (s *step) spentBlocker(b *budget.Budget) *Blocker {
	blocker := &Blocker{Reason: NodeBudgetZero, Kind: "NodeBudget", Object: b.Name}
	if b.Limit == 0 {
		blocker.Message, blocker.Remedy = fmt.Sprintf("budget %s lets no node go down", b.Name), "raise it when these nodes are to be rolled"
		return blocker
	}
	spenders := s.ledger.Spenders(b)
	const shown = 10
	names := strings.Join(spenders[:min(len(spenders), shown)], ", ")
	if len(spenders) > shown {
		names += fmt.Sprintf(" and %d more", len(spenders)-shown)
	}
	blocker.Reason = NodeBudgetSpent
	blocker.Message = fmt.Sprintf("budget %s allows %d of %d nodes down, and is spent by %s", b.Name, b.Limit, b.Total, names)
	blocker.Remedy = "bring those nodes back, or raise the budget"
	return blocker
}
