package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// ApplyOptions says what an apply may do, and how long it stays.
type ApplyOptions struct {
	// Buy is the user's consent to the plan's purchases.
	Buy  bool
	Stay Stay
	// Patience, if set, ends an apply with ErrSettling once it has only waited for nodes that long.
	Patience time.Duration
	// Observe, if set, sees a cluster's pools at every turn, in the plan's order.
	Observe func([]Sighting)
}

// Sighting is a pool during an apply. Due is set while it has steps left that need not wait for a reservation.
type Sighting struct {
	PoolStatus
	Due bool
	// Created is set once this apply has made the call to create the pool.
	Created bool
}

// ErrSettling ends an apply that has made every change, and whose nodes are not all usable yet.
var ErrSettling = errors.New("the nodes are not all usable yet")

// Apply carries a plan out, and returns once its pools are usable or gone. It waits for that even
// if the plan has no steps, since an earlier run may have been cut short.
func (e *Engine) Apply(ctx context.Context, plan *Plan, options ApplyOptions, sink progress.Sink) error {
	if err := cmp.Or(plan.Refusal(), plan.Contest()); err != nil {
		return err
	}
	if plan.Blocked() {
		return errors.New("the plan has blockers, so nothing was changed")
	}
	if len(plan.Purchases()) > 0 && !options.Buy {
		return errors.New("the plan makes a purchase that nobody has agreed to, so nothing was changed")
	}
	// The ConfigMap comes first, so that its budgets hold for the drains.
	if config := plan.UpdateConfig; config.pending() {
		if err := config.apply(ctx); err != nil {
			return err
		}
		sink.Note("wrote ConfigMap " + UpdateConfigName + " on " + config.Cluster)
	}
	var convergences []*Convergence
	for _, c := range plan.Clusters {
		convergence := e.Converge(c)
		convergence.patience, convergence.observe = options.Patience, options.Observe
		convergences = append(convergences, convergence)
	}
	if options.Stay == UntilEnd {
		return applyUntilEnd(ctx, convergences, sink)
	}
	for _, convergence := range convergences {
		if err := convergence.run(ctx, sink, convergence.Advance); err != nil {
			return err
		}
	}
	if options.Stay == Leave {
		return plan.notStarted()
	}
	// Side by side, so that one cluster's wait does not make another miss its reservation's end.
	errs := make([]error, len(convergences))
	var group sync.WaitGroup
	for i, convergence := range convergences {
		group.Go(func() { errs[i] = convergence.stayForStart(ctx, sink) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// run takes turns until one is done, and carries out what they hand over.
func (c *Convergence) run(ctx context.Context, sink progress.Sink, advance func(context.Context, *view.View) (Turn, error)) error {
	board := newBoard(sink)
	for {
		turn, err := c.engine.follow(ctx, c.plan.site, board, advance)
		switch {
		case err != nil || turn.Done:
			return err
		case turn.Buy != nil:
			// Its errors say whether money was spent, which an interrupt must not hide.
			err = turn.Buy(ctx, sink)
		case turn.Join != nil:
			err = turn.Join(ctx, sink)
		default:
			board.waiting = "the drain"
			err = board.stopped(ctx, c.runDrain(ctx, turn, sink))
		}
		if err != nil {
			return err
		}
	}
}

func (c *Convergence) runDrain(ctx context.Context, turn Turn, sink progress.Sink) error {
	limited := ctx
	if !turn.GiveWay.IsZero() && !turn.Drain.Urgent {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, turn.GiveWay)
		defer cancel()
	}
	result, err := RunJob(limited, c.plan.site.kube, *turn.Drain, sink)
	switch {
	case limited.Err() != nil:
		clear(c.drained)
		clear(c.rolled)
		return nil
	case err != nil:
		return err
	case result.Outcome != rollout.Complete:
		return &DrainError{result}
	}
	return nil
}
