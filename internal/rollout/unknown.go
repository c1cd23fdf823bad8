package rollout

import (
	"fmt"
	"time"
)

// evidenceTimeout is how long a node that is up gets to show that an update of unknown outcome took it down.
const evidenceTimeout = time.Minute

const unknownMessage = "an earlier runner may have begun a command for it, and nothing here tells how that ended"

// seekEvidence follows a member whose update an earlier runner may have begun.
func (s *step) seekEvidence(i int) {
	m := s.members[i]
	node, shows := s.nodeOf(m), s.targetOf(m).Expect != ExpectExit
	limit := s.policyOf(m).UpdateTimeout
	if node != nil && node.Ready {
		limit = min(limit, evidenceTimeout)
	}
	switch {
	case s.evident(m):
		s.change(i).resolve(s.now)
	case shows && !s.overdue(m.Drained, limit):
		s.wait(i, "a sign of the update that an earlier runner may have begun")
	default:
		s.change(i).markUnknown(unknownMessage, s.now)
	}
}

// markUnknown keeps a member of unknown outcome cordoned, and lets another be the canary.
func (m *Member) markUnknown(why string, now time.Time) {
	m.Unknown, m.Canary = true, false
	m.fail(why, now)
}

// resolve treats an update of unknown outcome as done.
func (m *Member) resolve(now time.Time) {
	m.Phase, m.Message, m.Updated, m.Ended = Verifying, "", now, time.Time{}
	m.Unknown, m.Running, m.Hook = false, "", 0
}

// resumeUnknown resumes a member of unknown outcome once a person asks for a retry, or the node shows the update.
func (s *step) resumeUnknown(i int) {
	m := s.members[i]
	if try, asked := s.state.Retry[m.Name]; asked && try == m.Try {
		settled := s.change(i)
		settled.Unknown, settled.Running = false, ""
		s.retry(i)
	} else if !m.Drained.IsZero() && m.Updated.IsZero() && s.evident(m) {
		s.change(i).resolve(s.now)
	}
}

func (s *step) unknownBlockers() []Blocker {
	var found []Blocker
	for _, m := range s.members {
		if m.Phase == Failed && m.Unknown {
			found = append(found, Blocker{
				Reason: OutcomeUnknown, Kind: "Node", Object: m.Name, Nodes: []string{m.Name},
				Message: fmt.Sprintf("node %s %s: %s", m.Name, map[bool]string{true: "stays cordoned", false: "is left as it is"}[m.KeepCordon], unknownMessage),
				Remedy:  fmt.Sprintf("make sure that the command has ended, then run: poolwright rollout retry %s (or rollout skip %[1]s), and the same command again", m.Name),
			})
		}
	}
	return found
}
