package ionos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// phase is what a pool's state means for whoever waits on it.
type phase int

const (
	// working is also that of a state which this release does not know.
	working phase = iota
	resting
	leaving
	// failed and halted do not end by themselves.
	failed
	halted
)

func phaseOf(state string) phase {
	switch {
	case state == "ACTIVE", state == "AVAILABLE":
		return resting
	case state == "DESTROYING", state == "TERMINATED":
		return leaving
	case strings.HasPrefix(state, "FAILED"):
		return failed
	case slices.Contains([]string{"SUSPENDED", "HIBERNATING", "INACTIVE"}, state):
		return halted
	}
	return working
}

// standing is how a pool is, given what we have written to it.
type standing struct {
	// busy is what it is doing, in words that follow "waiting for". It takes no write meanwhile.
	busy string
	// failure says why waiting will not help.
	failure string
}

// writeLog remembers our last write to each pool, as IONOS may go on showing the time before it.
type writeLog struct {
	linger time.Duration

	mu   sync.Mutex
	last map[string]*write
}

type write struct {
	// at is when it was made or, once it has begun, last seen at work.
	at    time.Time
	begun bool
	// sent is what IONOS accepted, until the pool is seen to have it.
	sent *properties
}

// note takes nil for a write that sets no properties, or may not have been accepted.
func (l *writeLog) note(id string, sent *properties) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		l.last = map[string]*write{}
	}
	l.last[id] = &write{at: time.Now(), sent: sent}
}

func (l *writeLog) touched(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last[id] != nil
}

// recent reports whether a write may be yet to show.
func (l *writeLog) recent(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last[id] != nil && time.Since(l.last[id].at) < l.linger
}

// judge reads a pool's state in the light of our last write, and checks that the write took.
func (l *writeLog) judge(live livePool) standing {
	l.mu.Lock()
	defer l.mu.Unlock()
	name, state, w := live.Properties.Name, live.Metadata.State, l.last[live.ID]
	if w == nil {
		w = &write{}
	}
	var missing []string
	if w.sent != nil {
		missing = differences(live.Properties, *w.sent)
	}
	switch phase := phaseOf(state); {
	case phase == working || phase == leaving:
		w.at, w.begun = time.Now(), true
		return standing{busy: fmt.Sprintf("pool %s, which is %s", name, state)}
	case time.Since(w.at) < l.linger && (!w.begun || len(missing) > 0):
		return standing{busy: fmt.Sprintf("IONOS to act on the change to pool %s, which still shows %s", name, state)}
	case phase == failed:
		return standing{failure: fmt.Sprintf("IONOS reports it as %s; check the contract's quota and the datacenter's requests, then change or delete the pool", state)}
	case phase == halted:
		return standing{failure: fmt.Sprintf("IONOS reports it as %s; ask IONOS to make it ACTIVE again", state)}
	case len(missing) > 0:
		return standing{failure: fmt.Sprintf("IONOS accepted the change and did not keep its %s; check that the contract offers that, and that nothing else manages the pool", strings.Join(missing, " and "))}
	}
	w.sent = nil
	return standing{}
}
