package cli

import (
	"context"
	"errors"
	"fmt"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
)

// applyFiles is apply -f. Run from a timer, it must drain a pool whose reservation ends though all else fails.
func (a *app) applyFiles(ctx context.Context, flags *changeFlags, files []string) error {
	var pools []v1alpha1.Pool
	err := a.change(ctx, flags, "Apply this", a.planFilesOf(&pools, files, flags.drainFlags))
	if err == nil || !flags.yes || flags.dryRun || ctx.Err() != nil {
		return err
	}
	var reservable []v1alpha1.Pool
	for _, p := range pools {
		if p.Spec.HyperShift != nil && !p.Paused() {
			reservable = append(reservable, p)
		}
	}
	// What keeps a reservation from being read is in err already.
	ends, _ := within(ctx, flags.timeout, func(ctx context.Context) (*engine.Plan, error) { return a.engine().PlanEnds(ctx, reservable, nil) })
	if ends.DropUndue(); !ends.Pending() {
		return err
	}
	fmt.Fprintln(a.Err, report.Clean("One step cannot wait for the rest: to empty the pool, as its reservation ends."))
	writePlan(a.Err, styleOf(a.Err), ends, false)
	drained := a.work(ctx, flags.timeout, func(ctx context.Context, sink progress.Sink) error { return a.engine().Vacate(ctx, ends, sink) })
	if drained != nil {
		return errors.Join(drained, err)
	}
	return err
}
