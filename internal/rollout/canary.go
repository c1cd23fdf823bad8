package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

// soaks reports whether anything follows a canary, and so depends on its soak.
func (s *step) soaks(m *Member) bool {
	return s.state.Spec.Followed || slices.ContainsFunc(s.members, func(other *Member) bool { return other.Target == m.Target && other.Phase == Pending })
}

func (s *step) soakEnd(m *Member) time.Time { return cmp.Or(m.Loaded, m.Ended).Add(s.policyOf(m).Soak) }

// soak watches an updated canary until its time is up.
func (s *step) soak(i int) {
	m := s.members[i]
	if !m.Canary || m.Soaked || !s.soaks(m) {
		return
	}
	node, _ := s.slotNodeOf(m)
	fault, over := "it stopped being Ready", true
	switch {
	case node == nil || !node.Ready:
	case s.loads(m):
		s.load(i, node)
		return
	default:
		fault, over = s.judgeSoak(m, node)
	}
	if !over {
		return
	}
	changed := s.change(i)
	if changed.Soaked = fault == ""; !changed.Soaked {
		// Clear the update from the record, so that a later run repeats it and the soak.
		changed.KeepCordon, changed.Drained, changed.Updated, changed.Outdated = true, time.Time{}, time.Time{}, false
		canary := "the canary"
		if node != nil && node.Name != m.Name {
			canary = "its successor " + node.Name + ", the canary, stays cordoned as it"
		}
		changed.fail(canary+" failed its soak: "+fault, s.now)
	}
}

// judgeSoak reports whether a soak is over, and what went wrong in it, if anything.
func (s *step) judgeSoak(m *Member, node *view.Node) (fault string, over bool) {
	end := s.soakEnd(m)
	if over = !s.before(end); over {
		fault = s.soakFailure(m, node)
	}
	// Without a soak, the alerts of the canary's own reboot may be firing still. They only hold the next node.
	if fault != "" || !s.gated(m.Target) || s.policyOf(m).Soak == 0 || s.stopping() {
		return fault, over && (fault != "" || !s.gated(m.Target) || !s.stopping())
	}
	notBefore := m.Loaded
	if over {
		notBefore = end
	}
	reading := s.readGates(m.Target, notBefore)
	current := !reading.asked.Before(notBefore)
	if reading.Failing != "" && current && (over || reading.answered.Sub(reading.failingSince) >= GateGrace && s.now.Sub(m.Loaded) >= GateGrace) {
		return reading.Failing, true
	}
	if over {
		s.queue.soakWait = s.awaitGates(m.Target, reading, current)
	}
	return "", over && s.queue.soakWait == ""
}

// soakFailure says what is wrong with a canary at the end of its soak, if anything.
func (s *step) soakFailure(m *Member, node *view.Node) string {
	if missing := s.v.WaitingFor(node, s.targetOf(m).Wants, m.Before.Excused); missing != "" {
		return "it still waits for " + missing
	}
	for _, pod := range node.Pods() {
		wellElsewhere := func(other *view.Pod) bool { return other.Node != node.Name && other.Healthy() }
		neverReady := !pod.Ready && !pod.Stopping() && s.now.Sub(pod.Created) >= min(view.StartLimit, s.drainTimeout(m))
		if (pod.Failing || neverReady) && pod.Movable() && slices.ContainsFunc(s.v.Replicas(pod.Workload), wellElsewhere) {
			return fmt.Sprintf("pod %s fails there, and runs on other nodes", pod.Key)
		}
	}
	return ""
}

// canaryGate says how many of a target's members may still start as canaries, and whether the rest must wait.
func (s *step) canaryGate(target int) (wanted int, held bool) {
	if wanted = s.state.Spec.Targets[target].Policy.Canaries; wanted == 0 || s.state.Spec.Kind != Update {
		return 0, false
	}
	for _, m := range s.members {
		if m.Target == target && m.Canary {
			wanted--
		}
	}
	if wanted > 0 {
		return wanted, false
	}
	return 0, s.awaitCanaries(target)
}

// awaitCanaries reports whether one of a target's canaries has yet to pass, and notes what for.
func (s *step) awaitCanaries(target int) (held bool) {
	for _, m := range s.members {
		if m.Target != target || !m.Canary || m.Phase == Done && m.Soaked {
			continue
		}
		waiting, end := "", s.soakEnd(m)
		switch long := s.state.Spec.LongSoak; {
		case m.Phase != Done:
			waiting = "canary " + m.Name + " to be updated"
		case s.loads(m):
			waiting = "a few replicas to start on canary " + m.Name
		case long > 0 && end.Sub(s.now) > long:
			s.queue.soakEnds = end
		case s.now.Before(end):
			waiting = fmt.Sprintf("canary %s to soak until %s", m.Name, end.Format(time.TimeOnly+" MST"))
		default:
			waiting = cmp.Or(s.queue.soakWait, "the soak of canary "+m.Name+" to be judged")
		}
		s.queue.waiting, held = cmp.Or(s.queue.waiting, waiting), true
	}
	return held
}
