package rollout

import (
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

// lull is a drain that only waits. With a thousand nodes draining, most are in one at any moment,
// and reading their pods again would be most of a decision's cost.
type lull struct {
	wait  Wait
	stamp view.PodsRevision
	// until is when time alone changes something.
	until time.Time
	// budgets holds one for each waiting pod, and versions their versions.
	budgets  []*view.DisruptionBudget
	versions []uint64
}

func (s *step) lullOf(node *view.Node, wait Wait, budgets []*view.DisruptionBudget) *lull {
	l := &lull{wait: wait, stamp: node.PodsRevision(), until: s.decision.Wake, budgets: slices.Clone(budgets)}
	for _, b := range budgets {
		l.versions = append(l.versions, b.Version)
	}
	return l
}

// inLull repeats the last word on a drain, and reports true, if nothing that it depends on has changed.
func (s *step) inLull(i int, node *view.Node) bool {
	l := s.members[i].scratch.lull
	if l == nil || l.stamp != node.PodsRevision() || !s.before(l.until) {
		return false
	}
	for place, b := range l.budgets {
		if b.Version != l.versions[place] {
			return false
		}
	}
	s.awaited, s.decision.Waits = append(s.awaited, l.budgets...), append(s.decision.Waits, l.wait)
	return true
}
