package rollout

import (
	"cmp"
	"fmt"

	"poolwright.dev/poolwright/internal/view"
)

// surge adds the successors of some members first. These surge nodes take the pods of the nodes that
// are updated in place, and the members that they replace are removed at the end.
func (s *step) surge(target int, g *gate) {
	t := &s.state.Spec.Targets[target]
	if !t.CanSurge || s.removes() {
		return
	}
	s.chooseSurgeMembers(target)
	for i, m := range s.members {
		switch {
		case m.Target != target:
		case m.Retires():
			g.surges = true
			if m.Phase == Pending && s.awaitSurgeNode(i) {
				g.surgePending = true
			}
		case m.Phase == Pending:
			g.others++
		}
	}
}

func (s *step) chooseSurgeMembers(target int) {
	total := 0
	for _, m := range s.members {
		if m.Target == target && m.Retires() {
			return
		}
	}
	for _, slot := range s.list {
		if slot.Pool == target {
			total++
		}
	}
	wanted := s.state.Spec.Targets[target].Policy.MaxSurge.Of(total)
	if wanted == 0 || s.decision.memory.noSurge {
		return
	}
	sizes := s.groupSizes()
	// Taking the groups in turn spreads the surge nodes over the zones.
	for round := 1; wanted > 0; round++ {
		chosen := map[string]bool{}
		for i, m := range s.members {
			free := m.Target == target && m.Phase == Pending && m.Machine != "" && !m.Retires() && !m.ControlPlane
			if wanted > 0 && free && !chosen[m.Group] && s.machine(m.Machine) != nil && len(s.startBlockers(m)) == 0 {
				retiree := s.change(i)
				retiree.GroupSize, retiree.Ordered = sizes[m.Group]+round, s.now
				chosen[m.Group], wanted = true, wanted-1
			}
		}
		if len(chosen) == 0 {
			return
		}
	}
}

// groupSizes counts each group's machines, a machine that is being replaced and its successor as one.
func (s *step) groupSizes() map[string]int {
	sizes := map[string]int{}
	for _, machine := range s.v.Machines() {
		if machine.State != view.MachineGone {
			sizes[machine.Group]++
		}
	}
	for _, m := range s.members {
		switch old, successor := s.machine(m.Machine), s.machine(m.Successor); {
		case old != nil && successor != nil:
			sizes[m.Group]--
		case old == nil && successor == nil && m.Phase.InFlight():
			sizes[m.Group]++
		}
	}
	return sizes
}

// awaitSurgeNode asks for a retiring member's surge node, and reports whether it is still to come.
func (s *step) awaitSurgeNode(i int) bool {
	m := s.members[i]
	missing := s.surgeWaitingFor(m)
	if missing == "" {
		return false
	}
	if m.Successor == "" && !m.scratch.grown {
		s.do(Action{Verb: Grow, Member: i})
	}
	spare, limit := s.machine(m.Successor), s.policyOf(m).UpdateTimeout
	switch {
	case spare != nil && spare.State == view.MachineFailed:
		s.change(i).fail(fmt.Sprintf("surge machine %s failed: %s", spare.ID, spare.Status), s.now)
		s.wakeAt(s.now)
	case s.overdue(m.Ordered, limit):
		s.change(i).fail(fmt.Sprintf("waited %s for %s", limit, missing), s.now)
		s.wakeAt(s.now)
	}
	s.queue.waiting = cmp.Or(s.queue.waiting, missing)
	return true
}

func (s *step) surgeWaitingFor(m *Member) string {
	spare, node := s.machine(m.Successor), s.successorOf(m)
	switch {
	case spare == nil:
		return withCause("a surge node in "+m.Group, s.lastError(Grow, m.Name))
	case spare.State != view.MachineRunning || node == nil:
		return fmt.Sprintf("surge machine %s (%s)", spare.ID, spare.Status)
	}
	return s.v.WaitingFor(node, s.targetOf(m).Wants, nil)
}
