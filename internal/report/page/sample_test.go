package page_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/rollout"
)

// sample makes up a rollout of n nodes in three zones, a fifth of them at a time, with something in every section.
func sample(n int, seed uint64) *forecast.Result {
	random := rand.New(rand.NewPCG(seed, 0))
	about := func(s float64) forecast.Seconds { return forecast.Seconds(s * (0.6 + 0.8*random.Float64())) }
	r := &forecast.Result{
		Start:      time.Date(2026, time.March, 7, 22, 0, 0, 0, time.UTC),
		MovedTwice: n / 2,
		Left:       []string{"10.0.0.1", "10.0.0.2"},
		Blockers: []rollout.Blocker{{
			Reason: rollout.BudgetAllowsNone, Kind: "PodDisruptionBudget", Object: "shop/payments", Nodes: []string{"10.0.0.1", "10.0.0.2"},
			Message: "it allows no disruption even with both pods healthy", Remedy: "set maxUnavailable to 1, or add a replica",
		}},
		Outages: []forecast.Outage{
			{Kind: "Deployment", Workload: "tools/wiki", Start: 95, Duration: 24, Times: 1},
			{Kind: "StatefulSet", Workload: "metrics/prometheus", Start: 610, Duration: 185, Times: 2},
		},
		Bottleneck:  &forecast.Bottleneck{Kind: "PodDisruptionBudget", Object: "shop/search", Change: "allowing 2 pods down instead of 1", Saves: 260},
		Assumed:     []forecast.Assumption{{Name: "update", Value: "5m", Source: "the last rollout"}, {Name: "pod start", Value: "4s to 40s", Source: "each workload's pods"}},
		NotModelled: []string{"pods that arrive during the rollout", "autoscalers"},
	}
	slots := make([]forecast.Seconds, max(1, n/5))
	for i := range n {
		slot := slices.Index(slots, slices.Min(slots))
		node := forecast.Node{Name: fmt.Sprintf("10.184.%d.%d", 58+i%3, 3+i/3), Zone: fmt.Sprintf("dal1%d", i%3), Start: slots[slot], Evictions: 8}
		node.Drained = node.Start + about(110)
		node.Updated = node.Drained + about(300)
		node.End = node.Updated + about(40)
		slots[slot] = node.End
		r.Nodes, r.Evictions, r.Duration = append(r.Nodes, node), r.Evictions+node.Evictions, max(r.Duration, node.End)
	}
	inZone := slices.DeleteFunc(slices.Clone(r.Nodes), func(n forecast.Node) bool { return n.Zone != "dal10" })
	r.Budgets = []forecast.BudgetUse{useOf("maxUnavailable", len(slots), r.Nodes), useOf("zone dal10", len(slots)*2/3+1, inZone)}
	return r
}

func useOf(name string, limit int, nodes []forecast.Node) forecast.BudgetUse {
	var changes []forecast.Step
	for _, n := range nodes {
		changes = append(changes, forecast.Step{At: n.Start, Down: 1}, forecast.Step{At: n.End, Down: -1})
	}
	slices.SortFunc(changes, func(a, b forecast.Step) int { return cmp.Or(cmp.Compare(a.At, b.At), a.Down-b.Down) })
	use, down := forecast.BudgetUse{Name: name, Limit: limit}, 0
	for i, change := range changes {
		down += change.Down
		if i+1 == len(changes) || changes[i+1].At > change.At {
			use.Steps, use.Peak = append(use.Steps, forecast.Step{At: change.At, Down: down}), max(use.Peak, down)
		}
	}
	return use
}

// course is a node with the times at which its phases begin, and its end.
func course(name, zone string, start, drained, updated, end forecast.Seconds) forecast.Node {
	return forecast.Node{Name: name, Zone: zone, Start: start, Drained: drained, Updated: updated, End: end}
}
