package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

func (a *app) rollCommand() *cobra.Command {
	var flags rollFlags
	cmd := &cobra.Command{
		Use:   "roll [POOL...]",
		Short: "Drain and update nodes within their budgets, or forecast that",
		Long: "Drain and update nodes within their budgets: a pool's outdated nodes through its provider, or any\n" +
			"nodes through your own command. The same command resumes a rollout that was stopped or killed.\n" +
			"With --dry-run it forecasts the whole rollout, and needs only the right to read.",
		Example: a.examples(
			"roll --dry-run",
			"roll -f pool.yaml",
			`roll --selector pool=workers --exec 'ssh "$POOLWRIGHT_NODE" sudo reboot' --expect reboot`),
		RunE: func(cmd *cobra.Command, pools []string) error {
			if err := flags.check(cmd, pools); err != nil {
				return err
			}
			return a.roll(cmd.Context(), &flags, pools)
		},
	}
	a.addRollFlags(cmd, &flags)
	return cmd
}

// rolling is the rollout of one cluster.
type rolling struct {
	// cluster names it for people, and operation says what is done to each node.
	cluster, operation string
	// connection is nil for a snapshot.
	connection *cluster.Cluster
	job        runner.Job
	*engine.Prospect
	forecast *forecast.Result
	// interrupted is set once a signal has reached its run, which may have ended well all the same.
	interrupted bool
}

func (a *app) roll(ctx context.Context, flags *rollFlags, pools []string) error {
	if flags.pick {
		if err := a.pickNodes(ctx, flags, pools); err != nil {
			return err
		}
	}
	rollings, err := a.foresee(ctx, flags, pools)
	if err != nil {
		return err
	}
	if flags.dryRun {
		return a.printForecasts(flags, rollings)
	}
	for _, r := range rollings {
		if err := a.approve(flags, r); err != nil {
			return err
		}
	}
	var code exit
	began := time.Now()
	for i, r := range rollings {
		if i > 0 && rollings[i-1].interrupted {
			return fmt.Errorf("interrupted before cluster %s, where nothing was changed; the same command goes on there", r.cluster)
		}
		left := flags.timeout
		if left > 0 {
			left = max(left-time.Since(began), time.Nanosecond)
		}
		ended, err := a.rollCluster(ctx, flags, r, left)
		if err != nil {
			return err
		}
		// What failed on one cluster would fail on the next.
		if ended == exitFailed {
			return ended
		}
		if code != exitBlocked && ended != 0 {
			code = ended
		}
	}
	if code != 0 {
		return code
	}
	return nil
}

// foresee finds the rollouts that the flags ask for, and forecasts each.
func (a *app) foresee(ctx context.Context, flags *rollFlags, pools []string) ([]*rolling, error) {
	ctx, cancel := withTimeout(ctx, flags.timeout)
	defer cancel()
	rollings, err := a.findRollouts(ctx, flags, pools)
	if err != nil {
		return nil, err
	}
	for _, r := range rollings {
		for i := range r.job.Spec.Targets {
			if target := &r.job.Spec.Targets[i]; target.Policy.MaxSurge.Amount > 0 && !target.CanSurge {
				a.warn("maxSurge has no effect on %s, where no node can be added ahead of an update", target.Name)
			}
		}
		if covered := len(r.Covered); covered > 0 && r.State != nil {
			a.warn("leaving out %s that this command has just rolled; --again rolls every node", report.Count(covered, "node"))
		}
		if r.forecast, err = r.Forecast(ctx, flags.assumed, flags.dryRun || flags.report != ""); err != nil {
			return nil, fmt.Errorf("forecasting %s: %w", r.job.Title, err)
		}
	}
	return rollings, nil
}

// approve shows what a rollout will do, and asks.
func (a *app) approve(flags *rollFlags, r *rolling) error {
	if r.Refusal != nil || r.State == nil {
		return r.Refusal
	}
	members, _ := r.State.Stored(nil)
	names := (&runner.Record{Roster: runner.Roster{Members: members}}).Named(
		rollout.Pending, rollout.Draining, rollout.Updating, rollout.Verifying, rollout.Failed)
	fmt.Fprintf(a.Err, "To drain and %s: %s\n", r.operation, report.Clean(report.Names(names)))
	fmt.Fprintln(a.Err, "Forecast:", r.forecast.Summary())
	for _, blocker := range r.forecast.Blockers[:min(len(r.forecast.Blockers), 5)] {
		a.warn("%s will be left: %s", report.Names(blocker.Nodes), blocker.Message)
	}
	r.Confine(&r.job, r.At)
	return a.confirm(flags.yes, report.Clean(fmt.Sprintf("Roll %s on cluster %s", report.Count(len(names), "node"), r.cluster)))
}

func (a *app) rollCluster(ctx context.Context, flags *rollFlags, r *rolling, timeout time.Duration) (exit, error) {
	var recorder forecast.Recorder
	result := &runner.Result{EndState: rollout.EndState{Outcome: rollout.Complete}, Earlier: r.Earlier}
	timedOut := false
	if r.Earlier {
		result.Record = r.Record
	}
	if r.State != nil {
		assumed := flags.assumed
		assumed.PastUpdate = r.UpdateTime
		r.job.Observe, r.job.Estimate, r.Prospect = recorder.Observe, engine.Estimator(assumed), nil
		err := a.work(ctx, timeout, func(ctx context.Context, sink progress.Sink) (err error) {
			began := time.Now()
			result, err = engine.RunJob(ctx, r.connection, r.job, sink)
			r.interrupted = errors.Is(ctx.Err(), context.Canceled)
			timedOut = timeout > 0 && time.Since(began) >= timeout-time.Second
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	actual := recorder.Result()
	actual.Blockers = append(actual.Blockers, result.Blockers...)
	if err := a.printOutcome(flags.output, outcomeOf(r.cluster, result, actual, timedOut)); err != nil {
		return 0, err
	}
	if err := a.writeReport(flags.report, r, actual); err != nil {
		return 0, err
	}
	return exitCodeOf(result.Outcome), nil
}

func exitCodeOf(outcome rollout.Outcome) exit {
	switch outcome {
	case rollout.Complete:
		return 0
	case rollout.Blocked:
		return exitBlocked
	case rollout.Postponed:
		return exitWaiting
	case rollout.Halted, rollout.Interrupted, rollout.Aborted:
	}
	return exitFailed
}
