package forecast

import (
	"cmp"
	"container/heap"
	"time"
)

// clock is virtual time, and what is to happen in it.
type clock struct {
	now    time.Time
	events eventQueue
	serial int
}

type event struct {
	at time.Time
	// serial keeps events of one moment in the order in which they were planned.
	serial int
	run    func()
}

func (c *clock) after(d time.Duration, run func()) {
	c.serial++
	heap.Push(&c.events, event{c.now.Add(max(d, 0)), c.serial, run})
}

// advance lets everything happen that is due by t.
func (c *clock) advance(t time.Time) {
	for len(c.events) > 0 && !c.events[0].at.After(t) {
		due := heap.Pop(&c.events).(event)
		c.now = due.at
		due.run()
	}
	c.now = t
}

// next returns the earlier of wake and the next event. It is zero if both are.
func (c *clock) next(wake time.Time) time.Time {
	if len(c.events) > 0 && (wake.IsZero() || c.events[0].at.Before(wake)) {
		return c.events[0].at
	}
	return wake
}

type eventQueue []event

func (a eventQueue) Len() int      { return len(a) }
func (a eventQueue) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *eventQueue) Push(e any)   { *a = append(*a, e.(event)) }

func (a eventQueue) Less(i, j int) bool {
	return cmp.Or(a[i].at.Compare(a[j].at), a[i].serial-a[j].serial) < 0
}

func (a *eventQueue) Pop() any {
	last := (*a)[len(*a)-1]
	(*a)[len(*a)-1], *a = event{}, (*a)[:len(*a)-1]
	return last
}
