package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
)

// schedulerPatience covers the scheduler's longest back-off, and a margin.
const schedulerPatience = 30 * time.Second

// verdict says how the run ends, or returns nil while it goes on.
func (s *step) verdict() *Verdict {
	stuck := s.decision.memory.stuck
	s.decision.memory.stuck = time.Time{}
	failed := slices.ContainsFunc(s.members, func(m *Member) bool { return m.Phase == Failed })
	switch {
	case s.inFlight > 0 && s.state.Stop != LeaveUpdates:
		return nil
	case s.state.Aborted:
		return &Verdict{Outcome: Aborted}
	case s.queue.pending == 0 && s.inFlight == 0 && !failed:
		return &Verdict{Outcome: Complete}
	case s.stopping():
		return &Verdict{Outcome: Interrupted}
	case failed && (s.queue.pending == 0 || s.halted()):
		return &Verdict{Outcome: Halted}
	case s.decision.memory.halt != nil:
		return &Verdict{Outcome: Blocked, Blockers: []Blocker{*s.decision.memory.halt}}
	case s.queue.waiting != "":
		return nil
	}
	blockers := s.blockers()
	if len(blockers) > 0 || s.queue.opens.IsZero() {
		s.decision.memory.stuck = cmp.Or(stuck, s.now)
		if s.before(s.decision.memory.stuck.Add(s.patience())) {
			return nil
		}
	}
	switch {
	case failed:
		return &Verdict{Outcome: Halted, Blockers: blockers}
	case !s.queue.opens.IsZero():
		return &Verdict{Outcome: Postponed, Blockers: blockers, Until: s.queue.opens}
	}
	return &Verdict{Outcome: Blocked, Blockers: blockers}
}

// patience is how long nothing must have been able to start before that is final.
func (s *step) patience() time.Duration {
	planner := fit.NewPlanner(s.v)
	for _, pod := range s.v.Unscheduled() {
		if pod.Created.After(s.state.begun.Add(-view.StartLimit)) && !pod.Daemon && planner.Reserve(pod) {
			return schedulerPatience
		}
	}
	return settle
}

// blockers lists everything that keeps the pending members of open targets from starting.
func (s *step) blockers() []Blocker {
	var all []Blocker
	spent := map[*budget.Budget]*Blocker{}
	for i, m := range s.members {
		if m.Phase != Pending || !s.queue.gates[m.Target].open {
			continue
		}
		found := s.obstacles(m)
		if b := s.ledger.Refusal(s.slotOf[i]); b != nil {
			if spent[b] == nil {
				spent[b] = s.spentBlocker(b)
			}
			found = append(found, spent[b])
		}
		if misfit := s.misfitOf(i); misfit != nil {
			found = append(found, misfitBlocker(misfit))
		}
		for _, blocker := range found {
			named := *blocker
			named.Nodes = []string{m.Name}
			all = append(all, named)
		}
	}
	return MergeBlockers(all)
}

// misfitOf asks whether a member's pods fit elsewhere if it alone is drained.
func (s *step) misfitOf(i int) *fit.Misfit {
	if s.holders[i] == nil || s.policyOf(s.members[i]).AllowPending {
		return nil
	}
	misfit := s.evacuate(i, nil)
	if misfit == nil {
		// The room that was just booked would count against the next member.
		s.queue.room = nil
	}
	return misfit
}

func (s *step) conclude(verdict *Verdict) *Decision {
	d := s.decision
	d.members, d.Budgets, d.memory.waits = s.members, s.budgetsInUse(), len(d.Waits)
	if d.Durable && len(d.Actions) == 0 {
		// No effect will bring the next decision, and this change may allow another.
		s.wakeAt(s.now)
	}
	running := s.state.busy
	if s.state.Stop == LeaveUpdates {
		running -= s.state.busyVerbs[UpdateNode] + s.state.busyVerbs[RunHook]
	}
	quiet := !s.untidy && running == 0
	d.Idle = quiet && s.inFlight == 0 && !d.Durable
	if quiet {
		d.End = verdict
	}
	switch {
	case s.stopping() && s.inFlight > 0:
		d.Waiting = "the nodes in flight, before stopping"
	case s.queue.waiting != "":
		d.Waiting = s.queue.waiting
	case !s.queue.opens.IsZero():
		d.Waiting = fmt.Sprintf("the window that opens %s", s.queue.opens.Format("Mon 2 Jan 15:04 MST"))
	}
	return d
}
