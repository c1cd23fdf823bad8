package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// vacate drains the pools whose reservations end, all in one job, and then takes their machines away.
func (c *Convergence) vacate(ctx context.Context, now sight) (waiting string, err error) {
	var undrained []*poolWork
	ending := slices.DeleteFunc(slices.Clone(now.work), func(w *poolWork) bool { return !w.left.Has(pool.Vacate) })
	for _, w := range ending {
		due := false
		for _, id := range w.left.Takes() {
			if !c.drained[id] && now.view.NodeOfMachine(id) != nil {
				c.drained[id], due = true, true
			}
		}
		if due {
			undrained = append(undrained, w)
		}
	}
	if len(undrained) > 0 {
		job, err := c.engine.vacateJob(c.plan, undrained, now.all)
		c.turn.Drain, c.turn.Again = &job, true
		return "", err
	}
	for _, w := range ending {
		wait, err := c.take(ctx, w, *w.left.Step(pool.Vacate))
		if err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, wait)
	}
	return waiting, nil
}

// vacateJob is a drain that nothing holds back for long, as its nodes die anyway.
func (e *Engine) vacateJob(c *ClusterPlan, work []*poolWork, all []*pool.Observed) (runner.Job, error) {
	job, err := e.drainJob(c, work, all)
	if err != nil {
		return job, err
	}
	job.Identity, job.Urgent, job.Spec.IncludeCordoned = "vacate "+job.Identity, true, true
	job.Spec.Relax = func(int) int { return math.MaxInt32 }
	for i := range job.Spec.Targets {
		target := &job.Spec.Targets[i]
		w := work[slices.IndexFunc(work, func(w *poolWork) bool { return w.Name == target.Name })]
		ending := w.desired.CapacityUnder(w.observed)
		target.Policy = hurried(target.Policy, ending.Terminates.Sub(ending.AsOf))
	}
	return job, nil
}

// hurried fits a policy into the time that is left: a third for protected jobs to end, a third for
// disruption budgets to give way, and the rest for pods to stop.
func hurried(stated rollout.Policy, left time.Duration) rollout.Policy {
	third := max(left/3, time.Millisecond)
	deadline := third
	if stated.Deadline != nil {
		deadline = min(*stated.Deadline, third)
	}
	return rollout.Policy{
		MaxFailures: math.MaxInt32, OnDrainTimeout: v1alpha1.DrainTimeoutForce, DrainTimeout: min(cmp.Or(stated.DrainTimeout, third), third),
		AllowPending: true, DeleteEmptyDirData: true, DeleteUnmanagedPods: true, DeleteLocalVolumes: true,
		WaitFor: stated.WaitFor, Deadline: &deadline, BeforeDrain: stated.BeforeDrain,
		UpdateTimeout: stated.UpdateTimeout, LoadBalancerDelay: min(stated.LoadBalancerDelay, third),
	}
}

// nextEnd returns when, by our clock, the next pool is due to be emptied; zero if none is.
func (s sight) nextEnd() (next time.Time) {
	for _, w := range s.work {
		under := w.desired.CapacityUnder(w.observed)
		if !under.Ends() || under.Ending() {
			continue
		}
		// The provider's clock is known to the second.
		if due := w.reservedAt.Add(under.DrainAt.Sub(under.AsOf) + time.Second); next.IsZero() || due.Before(next) {
			next = due
		}
	}
	return next
}

// Vacate empties the pools of a plan ahead of their reservations' ends, and takes none of its other
// steps. The plan may be old, refused or blocked.
func (e *Engine) Vacate(ctx context.Context, plan *Plan, sink progress.Sink) error {
	for _, c := range plan.Clusters {
		convergence := e.Converge(c)
		if err := convergence.run(ctx, sink, convergence.Attend); err != nil {
			return err
		}
	}
	return nil
}

// Attend takes a turn in which only the reservations' ends count. A node that fails, a pool that
// someone changes or a provider that does not answer must not cost the drain.
func (c *Convergence) Attend(ctx context.Context, v *view.View) (Turn, error) {
	c.turn = Turn{}
	now, waiting, err := c.surveyEnds(ctx, v)
	if err != nil && ctx.Err() == nil {
		c.turn.Status.Waiting = fmt.Sprintf("the provider to answer (%v)", err)
		return c.turn, nil
	}
	wait, err := c.vacate(ctx, now)
	c.turn.Status = c.status(now, cmp.Or(wait, waiting))
	c.turn.Done = err == nil && ctx.Err() == nil && !c.turn.Again && c.turn.Status.Waiting == ""
	return c.turn, cmp.Or(err, ctx.Err())
}

func (c *Convergence) surveyEnds(ctx context.Context, v *view.View) (now sight, waiting string, err error) {
	now.view = v
	if now.all, err = c.plan.site.observe(ctx); err != nil {
		return now, "", err
	}
	for _, p := range c.plan.Pools {
		w := &poolWork{PoolPlan: p, observed: pool.Find(now.all, p.Name)}
		if p.Delete || !p.desired.CapacityUnder(w.observed).Ends() || w.observed.Deleting {
			continue
		}
		if c.refresh(ctx, w) != nil {
			w.age(w.Capacity, w.Outgoing)
		}
		w.left = p.replan(w.observed, v)
		now.work = append(now.work, w)
		switch under := p.desired.CapacityUnder(w.observed); {
		case under == nil:
		case !under.Ending():
			waiting = cmp.Or(waiting, fmt.Sprintf("%s, to drain pool %s ahead of the end of %s", pool.Moment(under.DrainAt), p.Name, under))
		case len(w.observed.Machines) > 0:
			waiting = cmp.Or(waiting, "the machines of pool "+p.Name+" to go")
		}
	}
	now.view, err = c.verifiedView(ctx, now)
	return now, waiting, err
}
