package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/view"
)

// vacate drains the pools whose reservations end, all in one job, and then takes their machines away.
func (r *reconciler) vacate(ctx context.Context, now observation) (waiting string, err error) {
	ending := slices.DeleteFunc(slices.Concat(now.work, now.paused), func(w *poolWork) bool { return !w.left.Has(pool.Vacate) })
	if undrained := r.markDrainStarted(ending, now.view); len(undrained) > 0 {
		job, err := r.drainOf(r.plan, undrained, now.all, true)
		r.scheduleRollout(job, now)
		return "", err
	}
	for _, w := range ending {
		wait, err := r.applyStep(ctx, w, *w.left.Step(pool.Vacate))
		if err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, wait)
	}
	return waiting, nil
}

// awaitVacated is settle for the paused pools.
func (*reconciler) awaitVacated(_ context.Context, now observation) (waiting string, _ error) {
	for _, w := range now.paused {
		if w.desired.CapacityUnder(w.observed).Ending() && len(w.observed.Machines) > 0 {
			return "the machines of pool " + w.Name + " to go", nil
		}
	}
	return "", nil
}

// nextDrain returns when, by our clock, the next pool is due to be emptied; zero if none is.
func (o observation) nextDrain() (next time.Time) {
	for _, w := range slices.Concat(o.work, o.paused) {
		if under := w.desired.CapacityUnder(w.observed); under.Ends() && !under.Ending() && (next.IsZero() || under.DrainDue().Before(next)) {
			next = under.DrainDue()
		}
	}
	return next
}

// Vacate empties the pools of a plan ahead of their reservations' ends, and takes none of its other
// steps. The plan may be old, refused or blocked.
func (e *Engine) Vacate(ctx context.Context, plan *Plan, sink progress.Sink) error {
	var group sync.WaitGroup
	errs := make([]error, len(plan.Clusters))
	for i, c := range plan.Clusters {
		r := e.newReconciler(c)
		group.Go(func() { errs[i] = r.run(ctx, sink, r.reconcileEnds) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// reconcileEnds makes a round in which only the reservations' ends count. A node that fails, a pool
// that someone changes or a provider that does not answer must not cost the drain.
func (r *reconciler) reconcileEnds(ctx context.Context, v *view.View) (Round, error) {
	var waiting string
	var err error
	now := observation{view: v}
	r.round = Round{}
	now.all, err = r.plan.site.observe(ctx)
	for _, p := range r.plan.Pools {
		w := &poolWork{PoolPlan: p, observed: pool.Find(now.all, p.Name)}
		if !r.replanEnd(ctx, w, v) {
			continue
		}
		switch now.work = append(now.work, w); {
		case !p.desired.CapacityUnder(w.observed).Ending():
			under := p.desired.CapacityUnder(w.observed)
			waiting = cmp.Or(waiting, fmt.Sprintf("%s, to drain pool %s ahead of the end of %s", pool.Moment(under.DrainAt), p.Name, under))
		case len(w.observed.Machines) > 0:
			waiting = cmp.Or(waiting, "the machines of pool "+p.Name+" to go")
		}
	}
	if err = cmp.Or(err, r.verifyView(ctx, &now)); err != nil {
		return Round{status: progress.Status{Waiting: fmt.Sprintf("the provider to answer (%v)", err)}}, ctx.Err()
	}
	wait, err := r.vacate(ctx, now)
	r.round.status = r.status(now, cmp.Or(wait, waiting))
	r.round.Done = err == nil && ctx.Err() == nil && !r.round.again && r.round.task == nil && r.round.status.Waiting == ""
	return r.round, cmp.Or(err, ctx.Err())
}

// replanEnd plans a pool again if it runs on a reservation that ends, and reports whether it does.
func (r *reconciler) replanEnd(ctx context.Context, w *poolWork, v *view.View) bool {
	if w.Delete || !w.desired.CapacityUnder(w.observed).Ends() || w.observed.Deleting {
		return false
	}
	if r.refresh(ctx, w) != nil {
		w.advanceTo(r.Clock.Now())
	}
	w.left = r.plan.site.stepsFor(w.PoolPlan, w.observed, v)
	return w.desired.CapacityUnder(w.observed) != nil
}
