package cli

import (
	"context"
	"fmt"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
)

// applyFiles is apply -f. Run from a timer, it must drain a pool whose reservation ends though all else fails.
func (a *App) applyFiles(ctx context.Context, flags *ChangeFlags, files []string) error {
	var pools []v1alpha1.Pool
	err := a.change(ctx, flags, "Apply this", a.planFiles(&pools, files, flags.Drain))
	if err == nil || !flags.Yes || flags.DryRun || ctx.Err() != nil {
		return err
	}
	// What keeps a reservation from being read is in err already.
	ends, _ := Within(ctx, flags.Timeout, func(ctx context.Context) (*engine.Plan, error) { return a.engine().PlanEnds(ctx, pools, nil) })
	if ends.DropUndue(flags.stay == engine.UntilEnd && !flags.applied && !a.interrupted.Load()); len(ends.Clusters) == 0 {
		return err
	}
	if ends.Pending() {
		fmt.Fprintln(a.Err, "One step cannot wait for the rest: to empty the pool, as its reservation ends.")
		writePlan(a.Err, StyleOf(a.Err), ends, false)
	} else {
		err = Exit(a.Finish(err))
		a.Warn("staying only for the drain ahead of the reservation's end")
	}
	drained := a.Work(ctx, flags.Timeout, func(ctx context.Context, sink progress.Sink) error { return a.engine().Vacate(ctx, ends, sink) })
	if drained != nil {
		a.Finish(drained)
	}
	return err
}
