package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// replace rolls the machines that a change has outdated, and then lets the provider have its rollouts back.
func (c *Convergence) replace(ctx context.Context, now sight) (waiting string, err error) {
	var unrolled []*PoolPlan
	for _, w := range now.work {
		step := w.left.Step(pool.Replace)
		if step == nil || step.Postponed {
			continue
		}
		var wait string
		switch {
		case w.observed.Behind:
			wait = w.observed.Waiting
		case !c.rolled[w.Name]:
			// Even with nothing outdated, a killed run may have left a successor to verify and give back.
			wait, unrolled = w.newcomersLack(now.view), append(unrolled, w.PoolPlan)
		case len(step.Replaces) > 0:
			err = fmt.Errorf("pool %s: workers %s are still outdated, so the pool's own updates stay off; run the command again to replace them", w.Name, strings.Join(step.Replaces, ", "))
		default:
			wait, err = c.take(ctx, w, *step)
		}
		if err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, wait)
	}
	if waiting != "" || len(unrolled) == 0 {
		return waiting, nil
	}
	job, err := c.engine.replaceJob(ctx, c.plan, unrolled, now.all, false)
	if err != nil {
		return "", err
	}
	for _, p := range unrolled {
		c.rolled[p.Name] = true
	}
	c.turn.Drain, c.turn.Again = &job.Job, true
	return "", nil
}

// newcomersLack says what the machines that are up to date still need. Until then they spend the budget.
func (w *poolWork) newcomersLack(v *view.View) string {
	readiness := pool.Assess(w.observed, w.wants(), v)
	starting := func(m pool.MachineStatus) bool {
		return m.Waiting != "" && (m.Leaving || !m.Outdated && m.State != view.MachineFailed)
	}
	if w.observed.Filling() || slices.ContainsFunc(readiness.Machines, starting) {
		return readiness.Waiting
	}
	return ""
}

// replaceJob is the rollout that roll would make of some pools, so that either command resumes the other's.
func (e *Engine) replaceJob(ctx context.Context, c *ClusterPlan, pools []*PoolPlan, all []*pool.Observed, foreseen bool) (PoolJob, error) {
	s, capacities := *c.site, map[string]*pool.Capacity{}
	s.pools = nil
	for _, p := range pools {
		s.pools, capacities[p.Name] = append(s.pools, p.Pool), p.Capacity
	}
	options := RollOptions{IncludeCordoned: c.IncludeCordoned, Again: true, foreseen: foreseen}
	return e.rollJobOf(ctx, &s, all, options, func(observed *pool.Observed) (*pool.Capacity, error) { return capacities[observed.Name], nil })
}

// foreseeReplacement adds the forecast of a plan's rollout to it.
func (e *Engine) foreseeReplacement(ctx context.Context, c *ClusterPlan, all []*pool.Observed) error {
	var pools []*PoolPlan
	var machines []string
	for _, p := range c.Pools {
		// What the cluster will be like when a reservation starts is anyone's guess.
		if step := p.Step(pool.Replace); step != nil && !step.Postponed && len(step.Replaces) > 0 {
			pools, machines = append(pools, p), append(machines, step.Replaces...)
		}
	}
	if len(pools) == 0 {
		return nil
	}
	job, err := e.replaceJob(ctx, c, pools, all, true)
	if err != nil {
		return err
	}
	c.Warnings = append(c.Warnings, job.Warnings...)
	c.RolloutForecast, err = c.foresee(ctx, only(machines, job.Job))
	return err
}

// only narrows a job to some machines. One that never came up is discarded, not rolled.
func only(machines []string, job runner.Job) runner.Job {
	choose := job.Choose
	job.Choose = func(v *view.View) ([]rollout.Member, error) {
		members, err := choose(v)
		return slices.DeleteFunc(members, func(m rollout.Member) bool { return !slices.Contains(machines, m.Machine) || m.Node == "" }), err
	}
	return job
}

// allowSurges lets each target add as many machines as its policy asks for and its reservation has room for.
func allowSurges(targets []rollout.Target, pools []*pool.Observed, capacityOf capacityFinder) (warnings []string, err error) {
	for i, observed := range pools {
		target := &targets[i]
		wanted := target.Policy.MaxSurge.Of(observed.Size())
		if target.CanSurge = observed.CanSurge; !target.CanSurge || wanted == 0 {
			continue
		}
		capacity, err := capacityOf(observed)
		if err != nil {
			return nil, fmt.Errorf("pool %s: maxSurge needs free slots in %s: %w", observed.Name, observed.Reservation, err)
		}
		room := observed.Headroom
		if capacity != nil {
			room = &pool.Headroom{Nodes: capacity.Free, Limit: capacity.String()}
		}
		if room == nil || room.Nodes >= wanted {
			continue
		}
		target.Policy.MaxSurge.Amount, target.Policy.MaxSurge.Percent = max(room.Nodes, 0), false
		warning := fmt.Sprintf("%s has room for %d more, so pool %s surges by that and not by %d", room.Limit, room.Nodes, observed.Name, wanted)
		if room.Nodes <= 0 {
			warning = fmt.Sprintf("%s is full, so pool %s cannot surge: each node goes before its successor comes", room.Limit, observed.Name)
		}
		warnings = append(warnings, warning)
	}
	return warnings, nil
}
