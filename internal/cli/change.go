package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
)

// drainFlags say how the nodes that a change removes are drained.
type drainFlags struct{ allowPending, emptyDir, unmanaged, localVolumes, includeCordoned bool }

func addDrainFlags(cmd *cobra.Command, f *drainFlags) {
	cmd.Flags().BoolVar(&f.allowPending, "allow-pending", false, "remove nodes though their pods fit nowhere else")
	cmd.Flags().BoolVar(&f.emptyDir, "delete-emptydir-data", false, "remove nodes though pods keep data in an emptyDir there")
	cmd.Flags().BoolVar(&f.unmanaged, "delete-unmanaged-pods", false, "remove nodes though no controller will replace their pods")
	cmd.Flags().BoolVar(&f.localVolumes, "delete-local-volumes", false, "destroy machines though they hold bound local PersistentVolumes, whose data is lost")
	cmd.Flags().BoolVar(&f.includeCordoned, "include-cordoned", false, "remove nodes though someone else cordoned them")
}

func (f drainFlags) options() engine.PlanOptions {
	options := engine.PlanOptions{IncludeCordoned: f.includeCordoned}
	if f.allowPending || f.emptyDir || f.unmanaged || f.localVolumes {
		options.Override = func(policy *v1alpha1.RolloutPolicy) {
			policy.AllowPending = policy.AllowPending || f.allowPending
			policy.DeleteEmptyDirData = policy.DeleteEmptyDirData || f.emptyDir
			policy.DeleteUnmanagedPods = policy.DeleteUnmanagedPods || f.unmanaged
			policy.DeleteLocalVolumes = policy.DeleteLocalVolumes || f.localVolumes
		}
	}
	return options
}

// changeFlags are those of every command that changes pools.
type changeFlags struct {
	drainFlags
	output      report.Format
	yes, dryRun bool
	timeout     time.Duration
	// Only apply buys, stays with a reservation, and settles a purchase that an earlier run left open.
	buy, settles bool
	stay         engine.Stay
}

func addChangeFlags(cmd *cobra.Command, f *changeFlags) {
	addDrainFlags(cmd, &f.drainFlags)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the plan, and change nothing")
	addOutputFlag(cmd, &f.output)
	addYesFlag(cmd, &f.yes)
	addTimeoutFlag(cmd, &f.timeout)
}

// planner makes a command's plan.
type planner func(context.Context) (*engine.Plan, error)

// within runs a planner or a reading under --timeout.
func within[T any](ctx context.Context, timeout time.Duration, run func(context.Context) (T, error)) (T, error) {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	result, err := run(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %s, and nothing was changed; raise --timeout", timeout)
	}
	return result, err
}

// timeoutLeft is what planning has left of a timeout, where 0 is never. A person's time to answer does not count.
func timeoutLeft(timeout time.Duration, began time.Time) time.Duration {
	if timeout == 0 {
		return 0
	}
	return max(timeout-time.Since(began), time.Nanosecond)
}

// change shows a plan, asks, and carries it out. The question begins with verb.
func (a *app) change(ctx context.Context, flags *changeFlags, verb string, makePlan planner) error {
	began := time.Now()
	plan, err := within(ctx, flags.timeout, makePlan)
	if open, ok := errors.AsType[engine.OpenPurchase](err); ok && flags.settles && !flags.dryRun {
		if err = a.work(ctx, flags.timeout, open.Settle); err == nil {
			plan, err = within(ctx, flags.timeout, makePlan)
		}
	}
	if err != nil {
		return err
	}
	left := timeoutLeft(flags.timeout, began)
	if !flags.output.IsData() || flags.dryRun || plan.Refusal() != nil || plan.Blocked() {
		if err := a.printPlan(flags.output, plan); err != nil || flags.dryRun {
			return err
		}
	} else {
		// Stdout is kept for the result, and nothing changes unseen.
		writePlan(a.Err, styleOf(a.Err), plan, false)
	}
	if err := plan.Contest(); err != nil {
		return err
	}
	if err := a.agree(flags, verb, plan); err != nil {
		return err
	}
	err = a.work(ctx, left, func(ctx context.Context, sink progress.Sink) error {
		return a.engine().Apply(ctx, plan, engine.ApplyOptions{Buy: true, Stay: flags.stay}, sink)
	})
	if stopped, ok := errors.AsType[*engine.DrainError](err); ok {
		return a.drainStopped(stopped)
	}
	_, early := errors.AsType[*engine.NotStartedError](err)
	if err != nil && !early {
		return err
	}
	if err := a.printApplied(flags.output, plan); err != nil || !early {
		return err
	}
	return exit(exitWaiting)
}

// agree asks for the change, and for each purchase on its own.
func (a *app) agree(flags *changeFlags, verb string, plan *engine.Plan) error {
	if targets := plan.Targets(); len(targets) > 0 {
		noun := map[bool]string{false: "cluster", true: "clusters"}[len(targets) > 1]
		if err := a.confirm(flags.yes, report.Clean(fmt.Sprintf("%s on %s %s", verb, noun, strings.Join(targets, ", ")))); err != nil {
			return err
		}
	}
	for _, p := range plan.Purchases() {
		question := fmt.Sprintf("Buy %d × %s for %s, which cannot be cancelled", p.Count, p.MachineType, p.Price())
		if err := a.confirmPurchase(flags.buy, report.Clean(question)); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) drainStopped(stopped *engine.DrainError) error {
	result := stopped.Result
	if len(result.Blockers) > 0 {
		writeBlockers(a.Err, styleOf(a.Err), result.Blockers, false)
	}
	next := "the same command resumes"
	if !result.Until.IsZero() {
		next = "the next window opens " + report.Moment(result.Until)
	}
	if result.Record != nil {
		for _, row := range result.Record.Status().Rows {
			if row.State == progress.Troubled {
				fmt.Fprintln(a.Err, styleOf(a.Err).Bad("Failed:"), report.Clean(row.Name+": "+row.Waiting))
			}
		}
	}
	a.finish(fmt.Errorf("%w; %s", stopped, next))
	return exitCodeOf(result.Outcome)
}

func (a *app) printApplied(output report.Format, plan *engine.Plan) error {
	if output.IsData() {
		return report.Data(a.Out, output, plan)
	}
	style := styleOf(a.Out)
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
