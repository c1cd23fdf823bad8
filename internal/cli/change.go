package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/roll"
)

// addDrainFlags adds those that say how the nodes which a change removes are drained.
func addEvictionFlags(cmd *cobra.Command, o *roll.Options) {
	f := &o.Policy.Flags
	cmd.Flags().BoolVar(&f.AllowPending, "allow-pending", false, "evict pods though they fit nowhere else")
	cmd.Flags().BoolVar(&f.DeleteEmptyDirData, "delete-emptydir-data", false, "evict pods though they keep data in an emptyDir")
	cmd.Flags().BoolVar(&f.DeleteUnmanagedPods, "delete-unmanaged-pods", false, "evict pods though no controller will replace them")
}

func addDrainFlags(cmd *cobra.Command, o *roll.Options) {
	addEvictionFlags(cmd, o)
	cmd.Flags().BoolVar(&o.Policy.Flags.DeleteLocalVolumes, "delete-local-volumes", false, "destroy machines though they hold bound local PersistentVolumes, whose data is lost")
	cmd.Flags().BoolVar(&o.IncludeCordoned, "include-cordoned", false, "also take nodes that someone else cordoned; they stay cordoned")
}

func planOptions(drain roll.Options) engine.PlanOptions {
	return engine.PlanOptions{IncludeCordoned: drain.IncludeCordoned, Policy: drain.Policy}
}

// ChangeFlags are those of every command that changes pools.
type ChangeFlags struct {
	Drain       roll.Options
	Output      report.Format
	Yes, DryRun bool
	Timeout     time.Duration
	// Only apply buys, and stays with a reservation. Applied is set once the plan is being carried out.
	buy, applied bool
	stay         engine.Stay
}

// AddChangeFlags adds the ChangeFlags to cmd.
func AddChangeFlags(cmd *cobra.Command, f *ChangeFlags) {
	addDrainFlags(cmd, &f.Drain)
	cmd.Flags().BoolVar(&f.DryRun, "dry-run", false, "show the plan, and change nothing")
	AddOutputFlag(cmd, &f.Output)
	AddYesFlag(cmd, &f.Yes)
	AddTimeoutFlag(cmd, &f.Timeout)
}

// planner makes a command's plan. With a sink, it first settles a purchase that an earlier run left open.
type planner func(context.Context, progress.Sink) (*engine.Plan, error)

// Within runs a planner or a reading under --timeout.
func Within[T any](ctx context.Context, timeout time.Duration, run func(context.Context) (T, error)) (T, error) {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	result, err := run(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %s, and nothing was changed; raise --timeout", timeout)
	}
	return result, err
}

// TimeoutLeft is what planning has left of a timeout, where 0 is never. A person's time to answer does not count.
func TimeoutLeft(timeout time.Duration, began time.Time) time.Duration {
	if timeout == 0 {
		return 0
	}
	return max(timeout-time.Since(began), time.Nanosecond)
}

// change shows a plan, asks, and carries it out. The question begins with verb.
func (a *App) change(ctx context.Context, flags *ChangeFlags, verb string, makePlan planner) error {
	began := time.Now()
	plan, err := Within(ctx, flags.Timeout, func(ctx context.Context) (*engine.Plan, error) { return makePlan(ctx, nil) })
	if _, open := errors.AsType[engine.OpenPurchase](err); open && !flags.DryRun {
		err = a.Work(ctx, flags.Timeout, func(ctx context.Context, sink progress.Sink) (err error) {
			plan, err = makePlan(ctx, sink)
			return err
		})
	}
	if err != nil {
		return err
	}
	left := TimeoutLeft(flags.Timeout, began)
	if !flags.Output.IsData() || flags.DryRun || plan.Refusal() != nil || plan.Blocked() {
		if err := a.printPlan(flags.Output, plan); err != nil || flags.DryRun {
			return err
		}
	} else {
		// Stdout is kept for the result, and nothing changes unseen.
		writePlan(a.Err, StyleOf(a.Err), plan, false)
	}
	if err := plan.Conflict(); err != nil {
		return err
	}
	if err := a.agree(flags, verb, plan); err != nil {
		return err
	}
	flags.applied = true
	err = a.Work(ctx, left, func(ctx context.Context, sink progress.Sink) error {
		return a.engine().Apply(ctx, plan, engine.ApplyOptions{Buy: true, Stay: flags.stay}, sink)
	})
	if stopped, ok := errors.AsType[*roll.IncompleteError](err); ok {
		return a.applyStopped(ctx, flags, plan, stopped)
	}
	_, early := errors.AsType[*engine.NotStartedError](err)
	if err != nil && !early {
		return err
	}
	if err := a.printApplied(flags.Output, plan); err != nil || !early {
		return err
	}
	return Exit(ExitWaiting)
}

// agree asks for the change, and for each purchase on its own.
func (a *App) agree(flags *ChangeFlags, verb string, plan *engine.Plan) error {
	if targets := plan.Targets(); len(targets) > 0 {
		noun := map[bool]string{false: "cluster", true: "clusters"}[len(targets) > 1]
		if err := a.Confirm(flags.Yes, report.Clean(fmt.Sprintf("%s on %s %s", verb, noun, strings.Join(targets, ", ")))); err != nil {
			return err
		}
	}
	for _, p := range plan.Purchases() {
		question := fmt.Sprintf("Buy %d × %s for %s, which cannot be cancelled", p.Count, p.MachineType, p.Price())
		if err := a.ConfirmPurchase(flags.buy, report.Clean(question)); err != nil {
			return err
		}
	}
	return nil
}

// DrainStopped prints why a drain did not finish, and returns the exit code for that.
func (a *App) DrainStopped(stopped *roll.IncompleteError) error {
	result := stopped.Result
	if len(result.Blockers) > 0 {
		writeBlockers(a.Err, StyleOf(a.Err), result.Blockers, false)
	}
	next := "the same command resumes"
	if !result.Until.IsZero() {
		next = "the next window opens " + report.Moment(result.Until)
	}
	if result.Record != nil {
		for _, row := range result.Record.Status().Rows {
			if row.State == progress.Troubled {
				fmt.Fprintln(a.Err, StyleOf(a.Err).Bad("Failed:"), report.Clean(row.Name+": "+row.Waiting))
			}
		}
	}
	a.Finish(fmt.Errorf("%w; %s", stopped, next))
	return exitCodeOf(result.Outcome)
}

func (a *App) printApplied(output report.Format, plan *engine.Plan) error {
	if output.IsData() {
		return report.Data(a.Out, output, plan)
	}
	style := StyleOf(a.Out)
	for _, c := range plan.Clusters {
		for _, p := range c.Pools {
			subject := report.Clean(fmt.Sprintf("Pool %s on cluster %s", p.Name, c.Name))
			switch {
			case p.Left != "":
				fmt.Fprintf(a.Out, "\n%s\n", style.Notice(subject+" is left as it is."))
			case p.Delete:
				fmt.Fprintf(a.Out, "\n%s\n", style.Good(subject+" is gone."))
			case p.Capacity.Awaited():
				fmt.Fprintf(a.Out, "\n%s\n", style.Notice(subject+" waits for its reservation."))
			case p.Capacity.Ending():
				fmt.Fprintf(a.Out, "\n%s\n", style.Good(subject+" is empty."))
			default:
				fmt.Fprintf(a.Out, "\n%s\n", style.Good(fmt.Sprintf("%s is ready, with %s.", subject, report.Count(p.SizeAfter, "node"))))
				if p.SizeAfter > 0 {
					writePlacement(a.Out, p.Placement)
				}
			}
			for _, sentence := range plannedCapacityText(p) {
				fmt.Fprintln(a.Out, report.Clean(sentence))
			}
		}
	}
	return nil
}
