package fit

import (
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// domainCounts holds a number for each domain of a topology.
type domainCounts struct {
	*view.Topology
	counts []int32
	// touched lists the domains that may not be 0, so that clearing costs no more than counting did.
	touched []int32
}

func (t *domainCounts) add(node int, amount int32) {
	domain := t.Of(node)
	if domain < 0 {
		return
	}
	if t.counts[domain] == 0 {
		t.touched = append(t.touched, int32(domain))
	}
	t.counts[domain] += amount
}

// at returns the number of the node's domain; 0 if it is in none.
func (t *domainCounts) at(node int) int32 {
	if domain := t.Of(node); domain >= 0 {
		return t.counts[domain]
	}
	return 0
}

func (t *domainCounts) nonZero() bool {
	return slices.ContainsFunc(t.touched, func(domain int32) bool { return t.counts[domain] != 0 })
}

// countsPool reuses counts from pod to pod, because those by host name are as long as the list of nodes.
type countsPool struct {
	all  []*domainCounts
	used int
}

func (ts *countsPool) take(topology *view.Topology) *domainCounts {
	if ts.used == len(ts.all) {
		ts.all = append(ts.all, &domainCounts{})
	}
	t := ts.all[ts.used]
	ts.used++
	for _, domain := range t.touched {
		t.counts[domain] = 0
	}
	t.Topology, t.touched = topology, t.touched[:0]
	if len(t.counts) < topology.Len() {
		t.counts = make([]int32, topology.Len())
	}
	return t
}
