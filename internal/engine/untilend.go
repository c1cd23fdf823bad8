package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/view"
)

// applyUntilEnd changes the clusters in turn, and stops changing them at the first failure. Each
// attends to its reservations' ends from the start, and whatever has failed.
func applyUntilEnd(ctx context.Context, convergences []*Convergence, sink progress.Sink) error {
	errs := make([]error, len(convergences))
	var group sync.WaitGroup
	var halted atomic.Bool
	previous := make(chan struct{})
	close(previous)
	for i, c := range convergences {
		turn, changed := previous, make(chan struct{})
		previous = changed
		group.Go(func() {
			c.attendUntil(ctx, turn, sink)
			var err error
			skipped := halted.Load()
			if !skipped {
				err = c.run(ctx, sink, c.Advance)
				halted.Store(err != nil)
			}
			if close(changed); !skipped && err == nil {
				err = c.stayForStart(ctx, sink)
			}
			if errs[i] = err; !c.ends() || (skipped || err != nil) && (ctx.Err() != nil || !c.occupies(ctx)) {
				return
			}
			if err != nil {
				sink.Note("warning: staying only for the drain ahead of the reservation's end, after this failure: " + err.Error())
			}
			errs[i] = errors.Join(err, c.persist(ctx, sink, c.Attend))
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func (c *Convergence) ends() bool {
	return slices.ContainsFunc(c.plan.Pools, func(p *PoolPlan) bool { return p.Capacity.Ends() || p.Outgoing.Ends() })
}

// occupies reports whether a pool may have machines on a reservation that ends.
func (c *Convergence) occupies(ctx context.Context) bool {
	all, err := c.plan.site.observe(ctx)
	return err != nil || slices.ContainsFunc(c.plan.Pools, func(p *PoolPlan) bool {
		observed := pool.Find(all, p.Name)
		return p.desired.CapacityUnder(observed).Ends() && observed.PerZone+len(observed.Machines) > 0
	})
}

// attendUntil returns once it is the cluster's turn to be changed.
func (c *Convergence) attendUntil(ctx context.Context, turn <-chan struct{}, sink progress.Sink) {
	arrived := func() bool {
		select {
		case <-turn:
			return true
		default:
			return false
		}
	}
	if c.ends() && !arrived() {
		// The cluster's own turn meets any error again.
		_ = c.persist(ctx, sink, func(ctx context.Context, v *view.View) (Turn, error) {
			if arrived() {
				return Turn{Done: true}, nil
			}
			taken, err := c.Attend(ctx, v)
			taken.Status = progress.Status{} // The display is the other cluster's.
			return taken, err
		})
	}
	<-turn
}

// persist takes turns, and starts again after an error for as long as a drain could still be in time.
func (c *Convergence) persist(ctx context.Context, sink progress.Sink, advance func(context.Context, *view.View) (Turn, error)) error {
	inTime := func(p *PoolPlan) bool {
		return slices.ContainsFunc([]*pool.Capacity{p.Capacity, p.Outgoing}, func(r *pool.Capacity) bool {
			return r.Ends() && time.Since(p.reservedAt) < r.Terminates.Sub(r.AsOf)
		})
	}
	for said := ""; ; {
		err := c.run(ctx, sink, advance)
		if err == nil || !slices.ContainsFunc(c.plan.Pools, inTime) || pool.Sleep(ctx, 10*c.engine.pollEvery()) != nil {
			return err
		}
		if said != err.Error() {
			said = err.Error()
			sink.Note("warning: trying again, so as not to miss the drain ahead of the reservation's end: " + said)
		}
		clear(c.drained)
		maps.DeleteFunc(c.calls, func(key callKey, _ *call) bool { return key.kind == pool.Vacate })
	}
}
