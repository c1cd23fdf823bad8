package rollout

import (
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

// soak watches an updated canary until its time is up.
func (s *step) soak(i int) {
	m := s.members[i]
	if !m.Canary || m.Soaked {
		return
	}
	node, _ := s.slotNodeOf(m)
	followed := slices.ContainsFunc(s.members, func(other *Member) bool { return other.Target == m.Target && other.Phase == Pending })
	var fault string
	switch {
	case !followed:
		return
	case node == nil || !node.Ready:
		fault = "it stopped being Ready"
	case s.before(m.Ended.Add(s.policyOf(m).Soak)):
		return
	default:
		fault = s.soakFailure(m, node)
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

// soakFailure says what is wrong with a canary at the end of its soak, if anything.
func (s *step) soakFailure(m *Member, node *view.Node) string {
	if missing := s.v.WaitingFor(node, s.targetOf(m).Wants, m.Before.Excused); missing != "" {
		return "it still waits for " + missing
	}
	for _, pod := range node.Pods() {
		wellElsewhere := func(other *view.Pod) bool { return other.Node != node.Name && other.Healthy() }
		if pod.Failing && pod.Movable() && slices.ContainsFunc(s.v.Replicas(pod.Workload), wellElsewhere) {
			return fmt.Sprintf("pod %s fails there, and runs on other nodes", pod.Key)
		}
	}
	return ""
}

// canaryGate says how many of a target's members may still start as canaries, or what the rest wait for.
func (s *step) canaryGate(target int) (wanted int, waiting string) {
	policy := &s.state.Spec.Targets[target].Policy
	if wanted = policy.Canaries; wanted == 0 || s.state.Spec.Kind != Update {
		return 0, ""
	}
	for _, m := range s.members {
		if m.Target != target || !m.Canary {
			continue
		}
		switch wanted--; {
		case m.Phase != Done:
			waiting = "canary " + m.Name + " to be updated"
		case !m.Soaked && waiting == "":
			waiting = fmt.Sprintf("canary %s to soak until %s", m.Name, m.Ended.Add(policy.Soak).Format(time.TimeOnly+" MST"))
		}
	}
	if wanted > 0 {
		return wanted, ""
	}
	return 0, waiting
}
