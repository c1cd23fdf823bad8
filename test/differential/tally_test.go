package differential_test

import (
	"fmt"
	"sync"
)

// tally counts how the two contenders left each cluster.
type tally struct {
	mu            sync.Mutex
	kubectl, ours score
	// matched counts the clusters that both ended without harm.
	matched int
}

type score struct{ clean, stopped, harmed int }

func (s *score) add(o outcome) (clean bool) {
	switch {
	case o.harmed():
		s.harmed++
	case o.ended():
		s.clean++
		return true
	default:
		s.stopped++
	}
	return false
}

func (t *tally) add(kubectl, ours outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if theirs, mine := t.kubectl.add(kubectl), t.ours.add(ours); theirs && mine {
		t.matched++
	}
}

func (s score) String() string {
	return fmt.Sprintf("%2d ended without harm, %2d stopped without harm, %2d did harm", s.clean, s.stopped, s.harmed)
}

func (t *tally) String() string {
	return fmt.Sprintf("of %d clusters:\nkubectl drain: %s\npoolwright:    %s\npoolwright ended %d of the %d that kubectl ended without harm",
		t.ours.clean+t.ours.stopped+t.ours.harmed, t.kubectl, t.ours, t.matched, t.kubectl.clean)
}
