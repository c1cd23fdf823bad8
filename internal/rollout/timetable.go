package rollout

import "math/rand/v2"

// These were tuned on simulated clusters; the result is flat around them.
const (
	swapsPerTurn = 20
	// waitWeight is what the mean wait of a slot counts beside the end. It keeps slack for surprises.
	waitWeight = 3
	// nearWeight is how much more a wait counts if it is now, and so certain.
	nearWeight = 0.3
)

// timetable is a rough model of the rest of a rollout, in seconds from now. Nodes take slots in
// some order, and hold them longer when they have to wait for a disruption budget.
type timetable struct {
	// freed holds when each slot is free, in order. hold is how long a node keeps one after its last eviction.
	freed []float64
	hold  float64
	// permits holds when each disruption that a budget allows can next be used.
	permits []float64
	// rate works in these.
	freedLeft, permitsLeft []float64
}

// quota is one disruption budget's stretch of permits, and how long each takes to come back.
type quota struct {
	from, to int
	round    float64
}

// turn is one waiting node in a timetable.
type turn struct {
	member int
	// evictions holds the quota of each pod that has one.
	evictions []quota
	// haste is what it costs, as a wait, to start the node now and not later.
	haste float64
}

// lastEviction returns when a node that starts at some time evicts its last pod, and uses its permits.
func (t *turn) lastEviction(start float64, permits []float64) float64 {
	last := start
	for _, q := range t.evictions {
		soonest := q.from
		for p := q.from + 1; p < q.to; p++ {
			if permits[p] < permits[soonest] {
				soonest = p
			}
		}
		at := start
		if permits[soonest] > start {
			at = permits[soonest]
			last = max(last, at)
		}
		permits[soonest] = at + q.round
	}
	return last
}

// rate plays the turns in order. Lower is better.
func (t *timetable) rate(turns []turn) float64 {
	t.freedLeft, t.permitsLeft = append(t.freedLeft[:0], t.freed...), append(t.permitsLeft[:0], t.permits...)
	slots, waits := t.freedLeft, 0.0
	for i := range turns {
		start := slots[0]
		last := turns[i].lastEviction(start, t.permitsLeft)
		if waits += (last - start) * (1 + nearWeight*t.hold/(t.hold+start)); start == 0 {
			waits += turns[i].haste
		}
		place := 1
		for ; place < len(slots) && slots[place] < last+t.hold; place++ {
			slots[place-1] = slots[place]
		}
		slots[place-1] = last + t.hold
	}
	return slots[len(slots)-1] + waitWeight*waits/float64(len(slots))
}

// improve swaps turns, the early ones most often, and keeps each swap that does no harm.
func (t *timetable) improve(turns []turn) {
	// The seed is fixed, so that a decision depends only on its input.
	random, best := rand.New(rand.NewPCG(1, uint64(len(turns)))), t.rate(turns)
	for range swapsPerTurn * len(turns) {
		a, b := random.IntN(1+random.IntN(len(turns))), random.IntN(len(turns))
		turns[a], turns[b] = turns[b], turns[a]
		if rating := t.rate(turns); rating <= best {
			best = rating
		} else {
			turns[a], turns[b] = turns[b], turns[a]
		}
	}
}
