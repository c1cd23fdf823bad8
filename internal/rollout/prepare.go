package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// AheadAtOnce bounds the checks, and the preparations, that are in progress.
const AheadAtOnce = 32

// UnfitError is the answer of a check for a node that cannot take the update as it is.
type UnfitError struct {
	// Cause follows the node's name. Nodes with the same Remedy are reported together.
	Cause, Remedy string
	// StopsAll is set when no other node may start either.
	StopsAll bool
}

func (e *UnfitError) Error() string { return e.Cause + "; " + e.Remedy }

// Checked notes the answer to a check that was made before the rollout runs.
func (s *State) Checked(member int, answer error, now time.Time) {
	m := *s.Members[member]
	m.checked(answer, s.Spec.Upgrade, now)
	s.Members[member] = &m
}

func (m *Member) checked(answer error, upgrade bool, now time.Time) {
	m.scratch.checked, m.Unneeded = true, errors.Is(answer, ErrNotNeeded)
	switch {
	case m.Unneeded && m.KeepCordon && m.Try > 0:
		// Someone has mended what failed, so the node only has to be verified and given back.
		m.Phase, m.Message, m.Started, m.Drained, m.Updated = Verifying, "", now, now, now
	case m.Unneeded:
		m.skip(ErrNotNeeded.Error(), now)
	case answer != nil:
		blocker := &Blocker{
			Reason: CheckFailed, Kind: "Node", Object: m.Name, Message: fmt.Sprintf("node %s could not be checked: %v", m.Name, answer),
			Remedy: "mend that, or leave the node out with: poolwright rollout skip " + m.Name,
		}
		unfit, known := errors.AsType[*UnfitError](answer)
		if known {
			blocker.Workload, blocker.Message, blocker.Remedy = "the nodes", "node "+m.Name+" "+unfit.Cause, unfit.Remedy
		}
		m.scratch.unfit, m.scratch.stopsAll = blocker, upgrade || known && unfit.StopsAll
	}
}

func (m *Member) prepared(err error, now time.Time) {
	if m.scratch.mayHaveRun = false; errors.Is(err, ErrOutcomeUnknown) {
		m.markUnknown("preparation: "+unknownMessage, now)
		return
	}
	if m.Running, m.Prepared = "", err == nil; err != nil {
		m.fail(fmt.Sprintf("preparation: %v", err), now)
	}
}

// checkAll checks the pending members, and reports whether any may go further. None does until all have
// answered, so that what stops the whole rollout is known before the first change.
func (s *step) checkAll() bool {
	if !s.state.Spec.Checks {
		return true
	}
	unchecked, stopped, spare := 0, false, AheadAtOnce-s.state.busyVerbs[CheckNode]
	for i, m := range s.members {
		switch {
		case m.Phase != Pending:
		case !s.unchecked(m):
			stopped = stopped || m.scratch.stopsAll
		default:
			if unchecked++; spare > 0 && s.do(Action{Verb: CheckNode, Member: i, Node: s.slotNodes[i]}) {
				spare--
			}
		}
	}
	if unchecked > 0 {
		s.queue.waiting = fmt.Sprintf("the nodes to be checked (%d left)", unchecked)
	}
	return unchecked == 0 && !stopped
}

// unchecked reports whether it is still unknown if a member needs the update.
func (s *step) unchecked(m *Member) bool {
	return s.state.Spec.Checks && !m.scratch.checked && !s.state.Simulated
}

// unprepared reports whether a member has to be prepared before it may start.
func (s *step) unprepared(m *Member) bool {
	return s.state.Spec.Prepares && !m.Prepared && !s.state.Simulated && m.scratch.unfit == nil
}

// prepareAhead prepares twice as many members at once as may be down. That keeps every slot supplied, and
// leaves the first nodes their share of a slow network.
func (s *step) prepareAhead() {
	if !s.state.Spec.Prepares || s.state.Paused {
		return
	}
	var due []int
	for i, m := range s.members {
		if m.Phase == Pending && s.unprepared(m) && s.slotOf[i] != noSlot && !Opens(s.policyOf(m).Windows, s.now).After(s.now) {
			due = append(due, i)
		}
	}
	slices.SortStableFunc(due, func(a, b int) int { return int(s.tierOf(a) - s.tierOf(b)) })
	busy := s.state.busyVerbs[PrepareNode]
	for _, i := range due {
		if m := s.members[i]; s.running(PrepareNode, m.Name) {
			s.wait(i, "its preparation")
		} else if busy < s.preparationsAtOnce(i) {
			s.prepare(i)
			busy++
		}
	}
	if len(due) > 0 && s.inFlight == 0 {
		s.queue.waiting = "node " + s.members[due[0]].Name + " to be prepared"
	}
}

func (s *step) preparationsAtOnce(i int) int {
	limit := AheadAtOnce
	for _, b := range s.ledger.Selecting(s.slotOf[i]) {
		limit = min(limit, 2*max(b.Limit, 1))
	}
	return limit
}

func (s *step) prepare(i int) {
	if s.members[i].Running == "" {
		m := s.change(i)
		m.Running, m.Preparations = s.state.Host, m.Preparations+1
	}
	m := s.members[i]
	s.do(Action{Verb: PrepareNode, Member: i, Node: s.slotNodes[i], Step: fmt.Sprint("prepare-", m.Preparations), Resumed: m.scratch.mayHaveRun})
}
