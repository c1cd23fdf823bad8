package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// drain empties the machines that the pools are to lose, unless that has been done.
func (r *reconciler) drain(ctx context.Context, now observation) (string, error) {
	for _, w := range now.work {
		// A provider that picks the machines late has not been asked about those.
		if slices.ContainsFunc(w.left.Drains(), func(id string) bool { return !r.drained[id] && !slices.Contains(w.Drains(), id) }) {
			if err := r.plan.site.validate(ctx, &w.left, w.desired, w.observed); err != nil {
				return "", fmt.Errorf("pool %s: %w", w.Name, err)
			}
		}
	}
	if len(r.markDrainStarted(now.work, now.view)) == 0 {
		return "", nil
	}
	job, err := r.drainOf(r.plan, now.work, now.all, false)
	r.scheduleRollout(job, now)
	return "", err
}

// markDrainStarted returns the pools that have a Node to drain whose drain had not begun.
func (r *reconciler) markDrainStarted(work []*poolWork, v *view.View) (due []*poolWork) {
	for _, w := range work {
		before := len(r.drained)
		for _, id := range w.left.Drains() {
			if v.NodeOfMachine(id) != nil {
				r.drained[id] = true
			}
		}
		if len(r.drained) > before {
			due = append(due, w)
		}
	}
	return due
}

// scheduleRollout makes a drain or a rollout the round's task.
func (r *reconciler) scheduleRollout(job *roll.Rollout, now observation) {
	r.round.task = func(ctx context.Context, sink progress.Sink) error {
		job.YieldAt = now.nextDrain()
		err := job.Complete(ctx, sink)
		if errors.Is(err, roll.ErrYielded) {
			clear(r.drained)
			clear(r.rolled)
			err = nil
		}
		return interrupted(ctx, "the drain", err)
	}
}

// drainOf returns the drain of all the machines that some pools are to lose.
func (e *Engine) drainOf(c *ClusterPlan, work []*poolWork, all []*pool.Observed, urgent bool) (*roll.Rollout, error) {
	pools, options := e.poolsOf(c.site, all), roll.Options{Selection: rollout.Selection{IncludeCordoned: c.IncludeCordoned}}
	for _, w := range work {
		if len(w.left.Drains()) == 0 {
			continue
		}
		stated := v1alpha1.PoolSpec{Rollout: options.Policy.Apply(w.Pool.Spec.Rollout)}
		stated.Rollout.Budgets = slices.Concat(stated.Rollout.Budgets, w.Budgets, w.left.Budgets)
		pools.Items = append(pools.Items, roll.Pool{Observed: w.observed, Stated: &stated, Capacity: w.desired.CapacityUnder(w.observed)})
		options.Machines = append(options.Machines, w.left.Drains()...)
	}
	return pools.Drain(options, urgent)
}

// confirmDrained asks the API server whether the machines' nodes are still cordoned and empty.
func (s *site) confirmDrained(ctx context.Context, v *view.View, machines []string) (err error) {
	for i := 0; err == nil && i < len(machines); i++ {
		err = roll.ConfirmDrained(ctx, s.Cluster, v.NodeOfMachine(machines[i]))
	}
	return err
}
