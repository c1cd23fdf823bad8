package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

func (a *App) rollCommand() *cobra.Command {
	var flags rollFlags
	cmd := &cobra.Command{
		Use:   "roll [POOL... | ROLLOUT]",
		Short: "Drain and update nodes within their budgets, or forecast that",
		Long: "Drain and update nodes within their budgets: patch, reboot or upgrade any cluster's nodes, update a\n" +
			"pool's outdated nodes through its provider, or run your own command. A file with a Rollout takes\n" +
			"many clusters through their waves. The same command resumes a rollout that was stopped or killed.\n" +
			"With --dry-run it forecasts the whole rollout, and needs only the right to read.",
		Example: a.Examples(
			"roll --dry-run",
			"roll --packages",
			"roll --kubernetes 1.34.3",
			"roll -f pool.yaml",
			"roll -f monthly-patch.yaml",
			`roll --selector pool=workers --exec './reimage "$POOLWRIGHT_NODE"' --expect reboot`),
		RunE: func(cmd *cobra.Command, pools []string) error {
			flags.Caller = a.caller()
			stated, unread := a.findRolloutFile(cmd.Context(), &flags.source, pools)
			if stated != nil {
				return a.rollFleet(cmd, &flags, stated)
			}
			if err := cmp.Or(flags.check(cmd, pools), unread); err != nil {
				return err
			}
			return a.roll(cmd.Context(), &flags, pools)
		},
	}
	a.addRollFlags(cmd, &flags)
	return cmd
}

// previewedRollout is the rollout of one cluster, with where it begins and its forecast.
type previewedRollout struct {
	*roll.Rollout
	start    *runner.StartState
	probes   runner.Probes
	forecast *forecast.Result
}

func (a *App) roll(ctx context.Context, flags *rollFlags, pools []string) error {
	if flags.pick {
		if err := a.pickNodes(ctx, flags, pools); err != nil {
			return err
		}
	}
	rollouts, err := a.forecastRollouts(ctx, flags, pools)
	if err != nil {
		return err
	}
	if flags.dryRun {
		return a.printForecasts(ctx, flags, rollouts)
	}
	for _, r := range rollouts {
		if err := a.approve(flags, r); err != nil {
			return err
		}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	began := time.Now()
	outcome, err := roll.InOrder(ctx, rollouts, func(r *previewedRollout) (rollout.Outcome, error) {
		outcome, err := a.rollCluster(ctx, flags, r, TimeoutLeft(flags.timeout, began))
		if a.interrupted.Load() {
			stop()
		}
		return outcome, err
	})
	if err != nil || outcome == rollout.Complete {
		return err
	}
	return exitCodeOf(outcome)
}

// forecastRollouts finds the rollouts that the flags ask for, and forecasts each.
func (a *App) forecastRollouts(ctx context.Context, flags *rollFlags, pools []string) ([]*previewedRollout, error) {
	ctx, cancel := withTimeout(ctx, flags.timeout)
	defer cancel()
	rollouts, err := a.findRollouts(ctx, flags, pools)
	if err != nil {
		return nil, err
	}
	for _, r := range rollouts {
		for i := range r.Spec.Targets {
			if target := &r.Spec.Targets[i]; target.Policy.MaxSurge.Amount > 0 && !target.CanSurge {
				a.Warn("maxSurge has no effect on %s, where no node can be added ahead of an update", target.Name)
			}
		}
		if covered := len(r.start.Covered); covered > 0 && r.start.State != nil {
			a.Warn("leaving out %s that this command has just rolled; --again rolls every node", report.Count(covered, "node"))
		}
		// The run checks every node again, so the answers are needed here only for a person to read.
		if flags.dryRun || !flags.yes {
			r.probes = r.Probe(ctx, r.start, a.noteTo())
		}
		if r.forecast, err = r.start.Forecast(ctx, flags.assumed, flags.dryRun || flags.report != ""); err != nil {
			return nil, fmt.Errorf("forecasting %s: %w", r.Title, err)
		}
	}
	return rollouts, nil
}

// approve shows what a rollout will do, and asks.
func (a *App) approve(flags *rollFlags, r *previewedRollout) error {
	if r.start.Refusal != nil || r.start.State == nil {
		return r.start.Refusal
	}
	if err := r.CheckSecrets(); err != nil {
		return err
	}
	members, _ := r.start.State.Stored(nil)
	names := (&runner.Record{Body: runner.Body{Members: members}}).Named(
		rollout.Pending, rollout.Draining, rollout.Updating, rollout.Verifying, rollout.Failed)
	where := ""
	if r.Request.Operation.Conditional() && (flags.yes || len(r.probes.Unprobed) > 0) {
		where = ", where the node needs it"
	}
	fmt.Fprintf(a.Err, "To drain and %s%s: %s\n", r.Request.Operation.Name, where, report.Clean(report.Names(names)))
	writeRemarks(a.Err, r.remarks())
	fmt.Fprintln(a.Err, "Forecast:", r.forecast.Summary())
	for _, blocker := range r.forecast.Blockers[:min(len(r.forecast.Blockers), 5)] {
		a.Warn("%s will be left: %s", report.Names(blocker.Nodes), blocker.Message)
	}
	r.Approve(r.start)
	return a.Confirm(flags.yes, report.Clean(fmt.Sprintf("%s %s on cluster %s", map[rollout.Kind]string{rollout.Update: "Roll", rollout.Drain: "Take out"}[r.Spec.Kind], report.Count(len(names), "node"), r.Cluster())))
}

// noteTo returns a function that writes a note, for concurrent callers.
func (a *App) noteTo() func(string) {
	var mu sync.Mutex
	return func(text string) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintln(a.Err, report.Clean(text))
	}
}

func (a *App) rollCluster(ctx context.Context, flags *rollFlags, r *previewedRollout, timeout time.Duration) (rollout.Outcome, error) {
	result := &runner.Result{EndState: rollout.EndState{Outcome: rollout.Complete}, Earlier: r.start.Earlier, Actual: new(forecast.Recorder).Result()}
	began := time.Now()
	if r.start.Earlier {
		result.Record = r.start.Record
	}
	if r.start.State != nil {
		r.Assumed, r.start = flags.assumed, nil // The run reads a view of its own.
		err := a.Work(ctx, timeout, func(ctx context.Context, sink progress.Sink) (err error) {
			result, err = r.Run(ctx, sink)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	timedOut := timeout > 0 && time.Since(began) >= timeout-time.Second
	outcome := outcomeOf(r.Cluster(), result, result.Actual, timedOut)
	outcome.kind, outcome.Unneeded = r.Spec.Kind, append(outcome.Unneeded, r.probes.Unneeded...)
	slices.Sort(outcome.Unneeded)
	outcome.Unneeded = slices.Compact(outcome.Unneeded)
	outcome.undoes = result.Outcome == rollout.Halted && r.Undo.Possible && roll.UndoesOnFailure(&r.Request) && !a.interrupted.Load()
	if err := cmp.Or(a.printOutcome(flags.output, outcome), a.writeReport(flags.report, r, result.Actual)); err != nil || !outcome.undoes {
		return result.Outcome, err
	}
	return result.Outcome, a.undoFailure(ctx, r.Runner, r.Cluster(), result.Record, flags.pools, flags.Options, TimeoutLeft(timeout, began))
}

func exitCodeOf(outcome rollout.Outcome) Exit {
	switch outcome {
	case rollout.Complete:
		return 0
	case rollout.Blocked:
		return ExitBlocked
	case rollout.Postponed:
		return ExitWaiting
	case rollout.Halted, rollout.Interrupted, rollout.Aborted:
	}
	return ExitFailed
}
