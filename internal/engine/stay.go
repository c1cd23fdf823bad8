package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/view"
)

// Stay is how long an apply stays with a pool whose reservation has a start and an end.
type Stay int

// The ways to stay.
const (
	// Leave ends with a NotStartedError if a reservation is still to start.
	Leave Stay = iota
	// UntilStart waits for the start, and then for the nodes.
	UntilStart
	// UntilEnd also waits for the end, and empties the pool ahead of it.
	UntilEnd
)

// awaitStart keeps an apply that is to stay from ending before the reservations start.
func (r *reconciler) awaitStart(_ context.Context, now observation) (string, error) {
	for _, w := range now.work {
		if r.awaitsStart && !w.Delete && w.Capacity.Awaited() {
			return startOf(w.Capacity), nil
		}
	}
	return "", nil
}

// stayUntilStart waits for the reservations of a cluster whose plan has been carried out as far as it could be.
func (r *reconciler) stayUntilStart(ctx context.Context, sink progress.Sink) error {
	if r.awaitsStart = true; slices.ContainsFunc(r.plan.Pools, func(p *PoolPlan) bool { return p.Capacity.Awaited() }) {
		return r.run(ctx, sink, r.reconcile)
	}
	return nil
}

// stayUntilEnd also drains ahead of the reservations' ends, even if the cluster's change was skipped or failed with err.
func (r *reconciler) stayUntilEnd(ctx context.Context, sink progress.Sink, skipped bool, err error) error {
	if !skipped && err == nil {
		err = r.stayUntilStart(ctx, sink)
	}
	if !r.hasEnds() || (skipped || err != nil) && (ctx.Err() != nil || !r.occupies(ctx)) {
		return err
	}
	if err != nil {
		sink.Note("warning: staying only for the drain ahead of the reservation's end, after this failure: " + err.Error())
	}
	return errors.Join(err, r.persist(ctx, sink, r.reconcileEnds))
}

func (r *reconciler) hasEnds() bool {
	return slices.ContainsFunc(r.plan.Pools, func(p *PoolPlan) bool { return p.Capacity.Ends() || p.Outgoing.Ends() })
}

// occupies reports whether a pool may have machines on a reservation that ends.
func (r *reconciler) occupies(ctx context.Context) bool {
	all, err := r.plan.site.observe(ctx)
	return err != nil || slices.ContainsFunc(r.plan.Pools, func(p *PoolPlan) bool {
		observed := pool.Find(all, p.Name)
		return p.desired.CapacityUnder(observed).Ends() && observed.PerZone+len(observed.Machines) > 0
	})
}

// vacateUntil takes only the drains that fall due, until it is the cluster's turn to be changed.
func (r *reconciler) vacateUntil(ctx context.Context, turn <-chan struct{}, sink progress.Sink) {
	arrived := func() bool {
		select {
		case <-turn:
			return true
		default:
			return false
		}
	}
	if r.hasEnds() && !arrived() {
		// The cluster's own turn meets any error again.
		_ = r.persist(ctx, sink, func(ctx context.Context, v *view.View) (Round, error) {
			if arrived() {
				return Round{Done: true}, nil
			}
			round, err := r.reconcileEnds(ctx, v)
			round.status = progress.Status{} // The display is the other cluster's.
			return round, err
		})
	}
	<-turn
}

// persist is run, but starts again after an error for as long as a drain could still be in time.
func (r *reconciler) persist(ctx context.Context, sink progress.Sink, next roundFunc) error {
	inTime := func(p *PoolPlan) bool {
		return slices.ContainsFunc([]*pool.Capacity{p.Capacity, p.Outgoing}, func(c *pool.Capacity) bool {
			return c.Ends() && r.Clock.Since(c.ReadAt) < c.Terminates.Sub(c.AsOf)
		})
	}
	for said := ""; ; {
		err := r.run(ctx, sink, next)
		if err == nil || !slices.ContainsFunc(r.plan.Pools, inTime) || r.sleep(ctx, 10*r.pollEvery()) != nil {
			return err
		}
		if said != err.Error() {
			said = err.Error()
			sink.Note("warning: trying again, so as not to miss the drain ahead of the reservation's end: " + said)
		}
		clear(r.drained)
		maps.DeleteFunc(r.calls, func(key callKey, _ *call) bool { return key.kind == pool.Vacate })
	}
}
