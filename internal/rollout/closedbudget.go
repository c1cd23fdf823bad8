package rollout

import (
	"cmp"
	"fmt"
	"hash/crc64"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/internal/view"
)

// closedBudget describes a disruption budget that allowed no eviction when the rollout began.
type closedBudget struct {
	uid        uint32
	generation int64
	// byDesign is set if it allowed nothing even with every pod healthy.
	byDesign bool
}

// closedFormat is an entry of State.ClosedBudgets. Names are hashed, as thousands must fit in a record.
const closedFormat = "%x %x %d %t"

var hashTable = crc64.MakeTable(crc64.ISO)

func hashOf(text string) uint64 { return crc64.Checksum([]byte(text), hashTable) }

func closedBudgetOf(b *view.DisruptionBudget) closedBudget {
	return closedBudget{uint32(hashOf(b.UID) >> 32), b.Generation, b.Capacity() <= 0}
}

// noteBudgets remembers which disruption budgets were closed at first, and which of those have been open since.
func (s *step) noteBudgets() {
	memory := &s.decision.memory
	if memory.closed == nil {
		s.recallBudgets()
	}
	open := func(key view.Key) bool {
		b := s.v.Budget(key)
		return b != nil && b.Allowed > 0 && !b.Stale
	}
	if slices.ContainsFunc(memory.stillClosed, open) {
		memory.opened = maps.Clone(memory.opened)
		memory.stillClosed = slices.DeleteFunc(slices.Clone(memory.stillClosed), func(key view.Key) bool {
			memory.opened[key] = open(key)
			return memory.opened[key]
		})
	}
}

func (s *step) recallBudgets() {
	entries := s.state.ClosedBudgets
	if entries == nil {
		entries = []string{}
		for _, b := range s.v.Budgets() {
			if c := closedBudgetOf(b); c.byDesign || b.Allowed == 0 && b.HealthyPods() <= b.Desired {
				entries = append(entries, fmt.Sprintf(closedFormat, hashOf(b.String()), c.uid, c.generation, c.byDesign))
			}
		}
		slices.Sort(entries)
		s.decision.closedBudgets = entries
	}
	memory := &s.decision.memory
	memory.closed, memory.opened = make(map[uint64]closedBudget, len(entries)), map[view.Key]bool{}
	for _, entry := range entries {
		var name uint64
		var c closedBudget
		// A damaged entry makes its budget look new, which only means that it is waited for.
		if _, err := fmt.Sscanf(entry, closedFormat, &name, &c.uid, &c.generation, &c.byDesign); err == nil {
			memory.closed[name] = c
		}
	}
	for _, b := range s.v.Budgets() {
		if _, closed := memory.closed[hashOf(b.String())]; closed {
			memory.stillClosed = append(memory.stillClosed, b.Key)
		}
	}
}

// timeoutKey identifies one generation of a disruption budget.
type timeoutKey struct {
	view.Key
	closedBudget
}

// noteTimeout counts the drains that timed out on a closed budget, so that it is not tried on node after node.
func (s *step) noteTimeout(b *view.DisruptionBudget) {
	timeouts := map[timeoutKey]int{}
	maps.Copy(timeouts, s.decision.memory.timeouts)
	timeouts[timeoutKey{b.Key, closedBudgetOf(b)}]++
	s.decision.memory.timeouts = timeouts
}

// managerOf names whoever can be expected to open a pod's closed budget, or returns "".
func (s *step) managerOf(m *Member, pod *view.Pod, b *view.DisruptionBudget) string {
	if stated := s.policyOf(m).permissionsOf(pod).budgetOpens; stated != nil {
		if *stated {
			return "what budgetOpens stands for"
		}
		return ""
	}
	if owner := cmp.Or(s.v.OperatorOfBudget(b), s.v.OperatorOf(pod)); owner.Custom {
		return "the operator of its " + owner.Kind
	}
	if webhook := s.v.WebhookOf(pod); webhook != "" {
		return "the controller behind webhook " + webhook
	}
	return ""
}

// openerOf is managerOf, but also expects a budget to open if it was created, changed or open during this rollout.
func (s *step) openerOf(m *Member, pod *view.Pod, b *view.DisruptionBudget) string {
	if manager := s.managerOf(m, pod, b); manager != "" {
		return manager
	}
	memory, now := &s.decision.memory, closedBudgetOf(b)
	if was, closed := memory.closed[hashOf(b.String())]; !closed || was.uid != now.uid || was.generation != now.generation || memory.opened[b.Key] {
		return "whatever closed it during this rollout"
	}
	return ""
}

// closedLately reports whether a budget closed during the rollout. That kind opens when its workload
// recovers, while one that is always closed opens only after the cordon.
func (s *step) closedLately(m *Member, pod *view.Pod, b *view.DisruptionBudget) bool {
	was, closed := s.decision.memory.closed[hashOf(b.String())]
	switch {
	case pod.NodeBound && b.Expected <= 1:
		// It guards one node's pod, so only that node's cordon can open it.
		return false
	case !closed:
		// A budget that was created with its pod has always been closed.
		return b.Capacity() > 0 || !pod.Created.After(s.rolloutBegan()) || b.Created.Sub(pod.Created).Abs() > time.Minute
	case was.uid != closedBudgetOf(b).uid:
		// An operator deletes the budget at our cordon, and creates it again when the node is given back.
		return m.Try == 0
	}
	return s.decision.memory.opened[b.Key] && (!was.byDesign || was.generation != b.Generation && !s.intercepted(pod))
}

// intercepted reports whether an operator's webhook sees the pod's eviction, and so may move the pod itself.
func (s *step) intercepted(pod *view.Pod) bool {
	return len(s.v.Webhooks) > 0 && pod.Operator != nil && s.v.WebhookOf(pod) != ""
}

// spent reports whether a budget is used up by pods that are not about to become ready.
func (s *step) spent(b *view.DisruptionBudget) bool {
	if b.Allowed > 0 || b.HealthyPods() > b.Desired {
		return false
	}
	health := s.healthOf(b)
	return health.coming == nil || health.brokenPods >= b.Capacity()
}

// budgetBlockerOf returns why its disruption budgets forbid a pod's eviction, or nil.
func (s *step) budgetBlockerOf(m *Member, pod *view.Pod, may permissions) *Blocker {
	budgets := pod.Budgets()
	switch {
	case len(budgets) == 0 || pod.Pending:
		return nil
	case len(budgets) > 1 && may.forces():
		return nil
	case len(budgets) > 1:
		return s.overlapBlocker(m, pod)
	}
	b := budgets[0]
	closed := b.Capacity() <= 0
	if !closed && (m.Phase != Pending || !s.spent(b)) || pod.Detached != "" || bypassesBudget(pod, b) || s.getsSurgePod(m, pod) {
		return nil
	}
	// Force applies only if nothing will open the budget, or if the machine is removed anyway.
	if may.forces() && (s.removes() || s.managerOf(m, pod, b) == "") {
		return nil
	}
	if closed {
		return s.closedBlocker(m, pod, b, may)
	}
	return s.spentBudgetBlocker(m, pod, b, may)
}

func (s *step) closedBlocker(m *Member, pod *view.Pod, b *view.DisruptionBudget, may permissions) *Blocker {
	if drains := s.decision.memory.timeouts[timeoutKey{b.Key, closedBudgetOf(b)}]; drains >= drainAttempts && m.Phase == Pending && !may.forces() {
		return budgetBlocker(BudgetAllowsNone, pod, b, fmt.Sprintf("has stayed closed through %d drains of %s each", drains, s.drainTimeout(m)),
			"see why its operator does not open it, or raise drainTimeout")
	}
	opener := s.openerOf(m, pod, b)
	if opener != "" && (m.Phase != Pending || s.state.Simulated || !s.closedLately(m, pod, b) || !s.now.Before(s.recoveryDeadline(m))) {
		return nil
	}
	blocker := budgetBlocker(BudgetAllowsNone, pod, b,
		fmt.Sprintf("allows no disruption even with every pod healthy: it wants %d of %d", b.Desired, max(b.Expected, b.Healthy)),
		"add a replica, relax the budget, or set budgetOpens if something opens it after the cordon")
	if b.Expected == 1 && pod.Workload.Kind == "Deployment" && !s.policyOf(m).SurgeSingles && may.budgetOpens == nil {
		blocker.Remedy = "add a replica, relax the budget, or set singleReplica: Surge"
	}
	if opener != "" {
		blocker.expect(fmt.Sprintf("budget %s to be opened again by %s", b.Key, opener), s.recoveryDeadline(m))
	}
	return blocker
}

func (s *step) spentBudgetBlocker(m *Member, pod *view.Pod, b *view.DisruptionBudget, may permissions) *Blocker {
	expected := s.closedLately(m, pod, b) || s.managerOf(m, pod, b) != ""
	tried := may.forces() || ptr.Deref(may.budgetOpens, s.intercepted(pod))
	if tried && (!s.closedLately(m, pod, b) || !s.now.Before(s.recoveryDeadline(m))) {
		return nil
	}
	cause := "some are missing"
	if broken := s.healthOf(b).broken; broken != nil {
		cause = broken.Name + " is not ready"
	}
	blocker := budgetBlocker(UnhealthyWorkload, pod, b,
		fmt.Sprintf("is spent by unhealthy pods: %d of %d are healthy, it wants %d, and %s", b.HealthyPods(), b.Expected, b.Desired, cause),
		"repair the workload, or relax the budget")
	if blocker.transient = true; expected {
		blocker.expect(fmt.Sprintf("the pods of budget %s to recover (%s)", b.Key, cause), s.recoveryDeadline(m))
	}
	return blocker
}

// recoveryDeadline is how long a node waits, uncordoned, for a workload to recover from the previous node's drain.
func (s *step) recoveryDeadline(m *Member) time.Time {
	return s.lastReturn().Add(s.policyOf(m).UpdateTimeout)
}

func (s *step) overlapBlocker(m *Member, pod *view.Pod) *Blocker {
	var names []string
	swapping := false
	for _, b := range pod.Budgets() {
		names, swapping = append(names, b.Name), swapping || b.Created.After(s.rolloutBegan()) && s.v.OperatorOfBudget(b).Custom
	}
	cause := fmt.Sprintf("is under %d disruption budgets (%s), so Kubernetes refuses to evict it", len(names), strings.Join(names, ", "))
	blocker := podBlocker(MultipleBudgets, pod, cause, "change their selectors so that one is left")
	if blocker.transient = true; swapping {
		blocker.expect("an operator to leave pod "+pod.String()+" under one budget", s.recoveryDeadline(m))
	}
	return blocker
}

func budgetBlocker(reason Reason, pod *view.Pod, b *view.DisruptionBudget, cause, remedy string) *Blocker {
	return &Blocker{
		Reason: reason, Kind: "PodDisruptionBudget", Object: b.String(), Message: fmt.Sprintf("budget %s %s", b.Key, cause), Remedy: remedy,
		Namespace: pod.Namespace, Labels: pod.Labels,
	}
}
