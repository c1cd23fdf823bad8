package forecast

import (
	"cmp"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// Recorder records the progress of a rollout, simulated or real. Its zero value is ready.
type Recorder struct {
	start, now time.Time
	members    []*rollout.Member
	pods       int
	// first holds the UIDs of the pods that were on the members at the start, and again the others that were evicted.
	first, again map[string]bool
	budgets      []BudgetUse
	budgetAt     map[string]int
	gaps         map[view.Workload]*gap
	// watched holds the workloads whose every ready pod may be on its way out.
	watched map[view.Workload]*gap
}

// gap is the time for which a workload has had no ready pod.
type gap struct {
	Outage
	since time.Time
}

// Observe takes note of a decision that was applied to state.
func (r *Recorder) Observe(v *view.View, state *rollout.State, d *rollout.Decision, now time.Time) {
	if r.start.IsZero() {
		r.begin(v, state, now)
	}
	r.now, r.members = now, state.Members
	r.observeBudgets(d)
	for i := range d.Actions {
		if a := &d.Actions[i]; (a.Verb == rollout.Evict || a.Verb == rollout.DeletePod) && a.Pod.Movable() {
			r.observeEviction(v, a.Pod)
		}
	}
	for workload, g := range r.watched {
		switch replicas := v.Replicas(workload); {
		case !slices.ContainsFunc(replicas, (*view.Pod).Healthy):
			if g.since.IsZero() {
				r.open(workload, g)
			}
		case !g.since.IsZero():
			g.Duration, g.since = g.Duration+SecondsOf(now.Sub(g.since)), time.Time{}
		case hasSafeReplica(v, workload):
			delete(r.watched, workload)
		}
	}
}

func (r *Recorder) begin(v *view.View, state *rollout.State, now time.Time) {
	*r = Recorder{
		start: now, first: map[string]bool{}, again: map[string]bool{}, budgetAt: map[string]int{},
		gaps: map[view.Workload]*gap{}, watched: map[view.Workload]*gap{},
	}
	for _, pod := range podsToMove(v, state.Members) {
		r.first[pod.UID] = true
		r.pods++
	}
}

func podsToMove(v *view.View, members []*rollout.Member) []*view.Pod {
	var pods []*view.Pod
	for _, m := range members {
		node := v.Node(m.Node)
		if node == nil || m.Phase != rollout.Pending && m.Phase != rollout.Draining {
			continue
		}
		for _, pod := range node.Pods() {
			if pod.Movable() && !pod.Stopping() {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func (r *Recorder) observeBudgets(d *rollout.Decision) {
	seen := make(map[string]bool, len(d.Budgets))
	for _, b := range d.Budgets {
		// A percentage can hold for the cluster and for the pool under one name.
		name := b.Name
		if seen[name] {
			name += " (this pool)"
		}
		seen[name] = true
		i, known := r.budgetAt[name]
		if !known {
			i, r.budgets = len(r.budgets), append(r.budgets, BudgetUse{Name: name})
			r.budgetAt[name] = i
		}
		use := &r.budgets[i]
		use.Limit, use.Peak = max(use.Limit, b.Limit), max(use.Peak, b.Down)
		if !known || use.Steps[len(use.Steps)-1].Down != b.Down {
			use.Steps = append(use.Steps, Step{r.since(r.now), b.Down})
		}
	}
}

func (r *Recorder) observeEviction(v *view.View, pod *view.Pod) {
	if !r.first[pod.UID] {
		r.again[pod.UID] = true
	}
	// A pod that was made for its node serves nothing while that is down.
	if pod.Ready && pod.Workload.Kind != "" && !pod.NodeBound && r.watched[pod.Workload] == nil && !hasSafeReplica(v, pod.Workload) {
		r.watched[pod.Workload] = cmp.Or(r.gaps[pod.Workload], &gap{})
	}
}

// hasSafeReplica reports whether a workload has a ready pod on a node that is not being drained.
func hasSafeReplica(v *view.View, workload view.Workload) bool {
	return slices.ContainsFunc(v.Replicas(workload), func(pod *view.Pod) bool {
		node := v.Node(pod.Node)
		return pod.Healthy() && node != nil && !node.Cordoned()
	})
}

func (r *Recorder) open(workload view.Workload, g *gap) {
	if g.since = r.now; g.Times == 0 {
		g.Kind, g.Workload, g.Start = workload.Kind, workload.String(), r.since(r.now)
		r.gaps[workload] = g
	}
	g.Times++
}

func (r *Recorder) since(t time.Time) Seconds { return SecondsOf(max(t.Sub(r.start), 0)) }

// Result returns what has happened so far.
func (r *Recorder) Result() *Result {
	result := &Result{
		Start: r.start, Pods: r.pods, MovedTwice: len(r.again), Budgets: append([]BudgetUse{}, r.budgets...),
		Blockers: []rollout.Blocker{}, Losses: []rollout.Loss{}, Nodes: []Node{}, Left: []string{}, Outages: []Outage{}, Assumed: []Assumption{}, NotModelled: []string{},
	}
	for _, m := range r.members {
		result.Evictions += m.Evictions
		result.Losses = append(result.Losses, m.Losses...)
		if m.Phase != rollout.Done && m.Phase != rollout.Skipped {
			result.Left = append(result.Left, m.Name)
		}
		if node, rolled := r.timesOfNode(m); rolled {
			result.Nodes, result.Duration = append(result.Nodes, node), max(result.Duration, node.End)
		}
	}
	slices.SortStableFunc(result.Nodes, func(a, b Node) int { return cmp.Compare(a.Start, b.Start) })
	for _, g := range r.gaps {
		outage := g.Outage
		if !g.since.IsZero() {
			outage.Duration, outage.Ongoing = outage.Duration+SecondsOf(r.now.Sub(g.since)), true
		}
		result.Outages = append(result.Outages, outage)
	}
	slices.SortFunc(result.Outages, func(a, b Outage) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Kind, b.Kind))
	})
	return result
}

func (r *Recorder) timesOfNode(m *rollout.Member) (node Node, rolled bool) {
	end := cmp.Or(m.Ended, r.now)
	if m.Started.IsZero() || m.Phase == rollout.Skipped || end.Before(r.start) {
		return Node{}, false
	}
	node = Node{
		Name: m.Name, Zone: m.Zone, Evictions: m.Evictions,
		Start: r.since(m.Started), Drained: r.since(cmp.Or(m.Drained, end)), Updated: r.since(cmp.Or(m.Updated, end)), End: r.since(end),
	}
	if m.Phase == rollout.Failed {
		node.Failure = m.Message
	}
	return node, true
}
