package rollout

import (
	"maps"
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// mark gives every member's Node the marks of its phase.
func (s *step) mark(ending bool) {
	if s.state.Spec.Kind.IsMaintenance() {
		s.markMaintenance(ending)
		return
	}
	// Marks that no node waits for are written a few at a time.
	spare := 8*s.batch() - s.state.busyVerbs[SetMarks]
	if !s.removes() && !ending && s.inFirstDrains() {
		spare = 0
	}
	for i, m := range s.members {
		if m.replaced() && !m.Phase.InFlight() {
			// The old machine keeps its cordon until it is gone, so that it takes no pod meanwhile.
			if old := s.nodeOf(m); old != nil {
				s.setMarks(i, old, old.Ours&old.Marks&view.Cordon)
			}
		}
		node := s.slotNodes[i]
		if node == nil {
			continue
		}
		wanted := s.wantedMarks(i, node, ending)
		if s.hasMarks(i, node, wanted) {
			continue
		}
		urgent := (wanted|node.Ours)&^(view.Outdated|view.Leaving) != 0 || m.Try > 0
		if s.effectsPending = true; (urgent || spare > 0) && s.setMarks(i, node, wanted) {
			spare--
		}
	}
}

// inFirstDrains reports whether the first nodes are draining with nowhere better for their pods to go. Taints
// would steer nothing yet, and their writes would slow the largest burst of evictions.
func (s *step) inFirstDrains() bool {
	return !s.hasNonMember && slices.ContainsFunc(s.members, func(m *Member) bool { return m.Phase == Draining }) &&
		!slices.ContainsFunc(s.members, func(m *Member) bool { return !m.Updated.IsZero() || m.Retires() })
}

// hasMarks also considers writes that the view does not show yet, which may have set a mark that is no longer wanted.
func (s *step) hasMarks(i int, node *view.Node, wanted view.Marks) bool {
	return node.Marked(wanted) && (s.members[i].Phase.InFlight() || wanted.Has(s.pendingMarks(i, node)))
}

func (s *step) setMarks(i int, node *view.Node, wanted view.Marks) bool {
	// An eviction that is still on its way must not land on an uncordoned node.
	if !wanted.Has(view.Cordon) && s.evicting(i) || s.hasMarks(i, node, wanted) {
		return false
	}
	return s.do(Action{Verb: SetMarks, Member: i, Node: node, Marks: wanted, version: node.Version})
}

// evicting reports whether an action on one of the member's pods is under way, or part of this decision.
func (s *step) evicting(i int) bool {
	return s.state.busyPods[i] > 0 || s.own[i] && slices.ContainsFunc(s.decision.Actions, func(a Action) bool { return a.Member == i && a.Pod != nil })
}

func (s *step) wantedMarks(i int, node *view.Node, ending bool) view.Marks {
	m := s.members[i]
	var wanted view.Marks
	switch {
	case m.Phase.InFlight() && s.state.Aborted && ending:
		return s.inFlightMarks(m) & view.Cordon
	case m.Phase.InFlight():
		return s.inFlightMarks(m)
	case m.Phase == Done && s.removes() && !s.state.Aborted:
		return view.Cordon | view.Leaving | node.Ours&view.NoTraffic
	case m.Phase == Failed && m.KeepCordon && (down(node, nil) || !s.overspent(i)):
		wanted = view.Cordon
	case m.KeepCordon && node.Cordoned():
		// Once someone uncordons a node that we left cordoned, we do not cordon it again.
		wanted = node.Ours & view.Cordon
	}
	switch {
	case s.removes() && m.Phase != Skipped && !s.state.Aborted:
		wanted |= view.Leaving
	case !s.removes() && m.Phase == Pending && !ending && (s.hasFinalNode && !s.unchecked(m) || node.Marks.Has(view.Outdated)):
		wanted |= view.Outdated
	}
	return wanted
}

func (s *step) inFlightMarks(m *Member) view.Marks {
	if m.Schedulable {
		return view.Shields
	}
	marks := view.Cordon | view.Shields
	if s.policyOf(m).LoadBalancerDelay > 0 {
		marks |= view.NoTraffic
	}
	if s.removes() {
		marks |= view.Leaving
	}
	return marks
}

// pauseHealthChecks keeps MachineHealthChecks paused while a node is in flight or in maintenance, as they would
// take a reboot for a fault and delete the machine.
func (s *step) pauseHealthChecks(ending bool) {
	if len(s.v.HealthChecks) == 0 || s.removes() {
		return
	}
	needed := slices.ContainsFunc(s.members, func(m *Member) bool { return m.Phase.InFlight() }) || s.inFlight > 0
	needed = needed && (!ending || !s.state.Aborted) || slices.ContainsFunc(s.v.Nodes(), func(node *view.Node) bool {
		return node.InMaintenance() || s.state.Spec.Kind.IsMaintenance() && inOthersFlight(node)
	})
	for _, key := range slices.SortedFunc(maps.Keys(s.v.HealthChecks), view.Key.Compare) {
		check := s.v.HealthChecks[key]
		switch {
		case needed && !check.Paused:
			s.do(Action{Verb: PauseCheck, Member: -1, Check: key})
		case !needed && check.Ours:
			s.do(Action{Verb: ResumeCheck, Member: -1, Check: key})
		}
	}
}

func (s *step) activeHealthCheck() (view.Key, bool) {
	for _, key := range slices.SortedFunc(maps.Keys(s.v.HealthChecks), view.Key.Compare) {
		if !s.v.HealthChecks[key].Paused || s.running(ResumeCheck, key.String()) {
			return key, true
		}
	}
	return view.Key{}, false
}
