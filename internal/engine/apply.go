package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"

	"poolwright.dev/poolwright/internal/progress"
)

// ApplyOptions says what an apply may do, and how long it waits.
type ApplyOptions struct {
	// Buy is the user's consent to the plan's purchases.
	Buy  bool
	Stay Stay
}

// Apply carries a plan out, and returns once its pools are usable or gone. It waits for that even
// if the plan has no steps, since an earlier run may have been cut short.
//
// Clusters are changed in turn, up to the first failure. Each drains ahead of its reservations' ends
// from the start, so that no other can make it miss one.
func (e *Engine) Apply(ctx context.Context, plan *Plan, options ApplyOptions, sink progress.Sink) error {
	if err := plan.checkApplicable(options.Buy); err != nil {
		return err
	}
	// The ConfigMap comes first, so that its budgets hold for the drains.
	if config := plan.UpdateConfig; config.pending() {
		if err := config.apply(ctx); err != nil {
			return err
		}
		sink.Note("wrote ConfigMap " + UpdateConfigName + " on " + config.Cluster)
	}
	// A cluster's turn comes when its channel is closed, and the last is closed once all are changed.
	turns, errs := make([]chan struct{}, len(plan.Clusters)+1), make([]error, len(plan.Clusters))
	for i := range turns {
		turns[i] = make(chan struct{})
	}
	close(turns[0])
	var group sync.WaitGroup
	var halted atomic.Bool
	for i, cluster := range plan.Clusters {
		group.Go(func() {
			r := e.newReconciler(cluster)
			r.vacateUntil(ctx, turns[i], sink)
			skipped := halted.Load()
			if !skipped {
				errs[i] = r.run(ctx, sink, r.reconcile)
				halted.Store(errs[i] != nil)
			}
			if close(turns[i+1]); options.Stay == UntilEnd {
				errs[i] = r.stayUntilEnd(ctx, sink, skipped, errs[i])
			} else if <-turns[len(errs)]; options.Stay == UntilStart && !halted.Load() {
				errs[i] = r.stayUntilStart(ctx, sink)
			}
		})
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil || options.Stay != Leave {
		return err
	}
	return plan.notStarted()
}

// Rounds is Apply for a caller that decides itself how long to wait for nodes. The plan is of one
// cluster, and its purchases are agreed to. The rounds end with one that is Done, or with an error.
func (e *Engine) Rounds(ctx context.Context, plan *Plan, sink progress.Sink) iter.Seq2[Round, error] {
	if err := plan.checkApplicable(true); err != nil {
		return func(yield func(Round, error) bool) { yield(Round{}, err) }
	}
	r := e.newReconciler(plan.Clusters[0])
	return e.runRounds(ctx, r.plan.site, sink, r.reconcile)
}

func (p *Plan) checkApplicable(buy bool) error {
	switch err := cmp.Or(p.Refusal(), p.Conflict()); {
	case err != nil:
		return err
	case p.Blocked():
		return errors.New("the plan has blockers, so nothing was changed")
	case len(p.Purchases()) > 0 && !buy:
		return errors.New("the plan makes a purchase that nobody has agreed to, so nothing was changed")
	}
	return nil
}
