package witness

import (
	"slices"
	"time"
)

// idleness finds unused room in the budgets. Only hindsight tells which nodes were to be rolled,
// so it keeps every moment and measures at the end.
type idleness struct {
	moments []moment
	// firstTurn holds the index of the moment at which each slot was first cordoned.
	firstTurn map[*slot]int
}

type moment struct {
	at        time.Time
	startable []*slot
}

// started comes just before the note of the same change.
func (d *idleness) started(s *slot) {
	if d.firstTurn == nil {
		d.firstTurn = map[*slot]int{}
	}
	if _, again := d.firstTurn[s]; !again {
		d.firstTurn[s] = len(d.moments)
	}
}

func (d *idleness) note(at time.Time, startable []*slot) {
	if len(d.firstTurn) > 0 {
		d.moments = append(d.moments, moment{at, startable})
	}
}

func (d *idleness) longest() time.Duration {
	var longest, stretch time.Duration
	for i, m := range d.moments {
		if !slices.ContainsFunc(m.startable, func(s *slot) bool { return d.firstTurn[s] > i }) {
			stretch = 0
			continue
		}
		stretch += d.moments[i+1].at.Sub(m.at)
		longest = max(longest, stretch)
	}
	return longest
}
