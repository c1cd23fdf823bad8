package runner

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/rollout"
)

// shortenings are the steps by which a record is made to fit its ConfigMap, the least loss first.
// They drop what is there to be shown, and how finished nodes were before. None touches a node's place in the rollout.
var shortenings = []func(*Record){
	func(r *Record) {
		r.limitReports(200, 400)
		if r.Request != nil {
			// The members name them too.
			r.Request = new(*r.Request)
			r.Request.Machines, r.Request.Nodes = nil, first(r.Request.Nodes, 200)
		}
		r.eachDone(func(m *rollout.Member) {
			m.Before, m.CapacityBefore, m.Tied = rollout.Baseline{Excused: m.Before.Excused}, nil, nil
		})
	},
	func(r *Record) {
		r.limitReports(10, 200)
		for i := range r.Members {
			m := &r.Members[i]
			for _, t := range []*time.Time{&m.Started, &m.Drained, &m.Updated, &m.Ended} {
				*t = t.Truncate(time.Second)
			}
		}
	},
	func(r *Record) {
		r.limitReports(1, 100)
		r.eachDone(func(m *rollout.Member) {
			m.Started, m.Ended, m.Updated, m.Evictions = m.Drained, m.Drained, m.Drained, 0
		})
	},
}

// shortened returns the record as it is stored, and leaves r as it is.
func (r *Record) shortened() *Record {
	if r.Shortened == 0 {
		return r
	}
	short := *r
	short.Members = slices.Clone(r.Members)
	for _, shorten := range shortenings[:r.Shortened] {
		shorten(&short)
	}
	return &short
}

// eachDone changes the finished members but the canaries, which may still soak.
func (r *Record) eachDone(change func(*rollout.Member)) {
	for i := range r.Members {
		if m := &r.Members[i]; m.Phase == rollout.Done && !m.Canary {
			change(m)
		}
	}
}

// limitReports keeps at most count of each thing that a record reports, and length bytes of each text.
func (r *Record) limitReports(count, length int) {
	clip := func(text string) string {
		if len(text) <= length {
			return text
		}
		return strings.ToValidUTF8(text[:length], "") + "…"
	}
	r.Waiting = clip(r.Waiting)
	mostUsed := slices.SortedStableFunc(slices.Values(r.Budgets), func(a, b Use) int { return cmp.Compare(b.Down, a.Down) })
	r.Budgets = first(mostUsed, count)
	waits := map[string]string{}
	for _, name := range first(slices.Sorted(maps.Keys(r.Waits)), count) {
		waits[name] = clip(r.Waits[name])
	}
	r.Waits = waits
	if r.Verdict != nil {
		r.Verdict = new(*r.Verdict)
		r.Verdict.Blockers = first(r.Verdict.Blockers, count)
		for i := range r.Verdict.Blockers {
			b := &r.Verdict.Blockers[i]
			b.Nodes, b.Objects, b.Message, b.Remedy = first(b.Nodes, count/10+1), first(b.Objects, count/10+1), clip(b.Message), clip(b.Remedy)
		}
	}
	messages, losses := count, count
	for i := range r.Members {
		m := &r.Members[i]
		if m.Message = clip(m.Message); m.Message != "" {
			if messages--; messages < 0 {
				m.Message = ""
			}
		}
		m.Losses = first(m.Losses, losses)
		losses -= len(m.Losses)
	}
}

// first copies at most count items.
func first[T any](items []T, count int) []T { return slices.Clone(items[:min(len(items), count)]) }
