package forecast

import (
	"cmp"
	"container/heap"
	"time"
)

// clock is virtual time, and what is to happen in it.
type clock struct {
	now    time.Time
	agenda agenda
	serial int
}

type event struct {
	at time.Time
	// serial keeps events of one moment in the order in which they were planned.
	serial int
	happen func()
}

func (c *clock) after(d time.Duration, happen func()) {
	c.serial++
	heap.Push(&c.agenda, event{c.now.Add(max(d, 0)), c.serial, happen})
}

// advance lets everything happen that is due by t.
func (c *clock) advance(t time.Time) {
	for len(c.agenda) > 0 && !c.agenda[0].at.After(t) {
		due := heap.Pop(&c.agenda).(event)
		c.now = due.at
		due.happen()
	}
	c.now = t
}

// next returns the earlier of wake and the next event. It is zero if both are.
func (c *clock) next(wake time.Time) time.Time {
	if len(c.agenda) > 0 && (wake.IsZero() || c.agenda[0].at.Before(wake)) {
		return c.agenda[0].at
	}
	return wake
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(event)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(a[i].at.Compare(a[j].at), a[i].serial-a[j].serial) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	(*a)[len(*a)-1], *a = event{}, (*a)[:len(*a)-1]
	return last
}
