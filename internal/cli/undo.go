package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/fleet"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

func (a *App) undoCommand() *cobra.Command {
	var flags rollFlags
	cmd := &cobra.Command{
		Use:   "undo [ID | ROLLOUT]",
		Short: "Take the updated nodes back, as a rollout of its own",
		Long: "Take back the nodes that the latest update has changed: by a Rollout's undo command, by --command, or by\n" +
			"giving a pool the settings that its machines had. An unfinished rollout is ended first. The same command\n" +
			"resumes an undo that was stopped.",
		Example: a.Examples("rollout undo -f monthly-patch.yaml", "rollout undo -f pool.yaml --dry-run", "rollout undo --command 'snapper rollback'"),
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, id []string) error {
			flags.Undo, flags.Caller = strings.TrimSuffix(asSaved.Replace(flags.Undo), "\r"), a.caller()
			blank := cmd.Flags().Changed("command") && strings.TrimSpace(flags.Undo) == ""
			if err := flags.checkRules(cmd, []flagRule{{blank, "--command is empty; give a command, or leave it out"}}); err != nil {
				return err
			}
			stated, err := a.findRolloutFile(cmd.Context(), &flags.source, id)
			switch {
			case err != nil:
				return err
			case stated == nil:
				return a.undoCluster(cmd.Context(), &flags, append(id, "")[0])
			case flags.Undo != "" && stated.Spec.Update != nil:
				stated.Spec.Update.Undo = flags.Undo
			}
			return a.undoFleet(cmd.Context(), &flags, stated)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	a.addClusterFlags(cmd, &flags.source)
	set.StringVar(&flags.Undo, "command", "", "`COMMAND` that takes a drained node back; it runs where the update did")
	addReasonFlag(cmd, &flags.Reason)
	set.StringVar(&flags.policyFile, "policy", "", "`FILE` of rollout settings, in place of the update's own")
	set.Var(limitFlag{&flags.Policy.Flags.MaxUnavailable}, "max-unavailable", "nodes that may be down at once, such as 2 or 25%")
	addDrainFlags(cmd, &flags.Options)
	set.BoolVar(&flags.dryRun, "dry-run", false, "forecast the undo, and change nothing")
	addMarkdownOutputFlag(cmd, &flags.output)
	AddYesFlag(cmd, &flags.yes)
	AddTimeoutFlag(cmd, &flags.timeout)
	return cmd
}

func (a *App) undoCluster(ctx context.Context, flags *rollFlags, id string) (err error) {
	on, records, err := a.listRollouts(ctx, &flags.source)
	if err != nil {
		return err
	}
	if flags.source.Given() {
		if flags.pools, err = a.gatherPools(ctx, &flags.source, nil); err != nil {
			return err
		}
	}
	// Without an id, it is the latest update of what the flags name.
	records = slices.DeleteFunc(records, func(r *runner.Record) bool {
		ofPools := slices.ContainsFunc(flags.pools, func(p v1alpha1.Pool) bool { return slices.Contains(r.Targets, p.ProviderPoolName()) })
		return id == "" && (r.Kind != rollout.Update || flags.pools != nil && !ofPools)
	})
	record, err := runner.Find(records, id)
	if err != nil {
		return err
	}
	if name := record.Origin().Rollout; name != "" {
		return fmt.Errorf("rollout %s is part of Rollout %s; pass that one's file with -f, which kubectl get -o yaml prints for a resource", record.ID, name)
	}
	if err := record.Damaged(); err != nil {
		return err
	}
	name := cmp.Or(a.Connection.ClusterName(), on.Cluster.Host)
	u, err := a.engine().PlanUndo(ctx, on, name, record, flags.pools, flags.Options)
	if _, irreversible := errors.AsType[*engine.IrreversibleError](err); irreversible {
		return fmt.Errorf("%w; pass a command that takes a node back in --command", err)
	}
	if err != nil {
		return err
	}
	if err := a.approveUndo(ctx, flags, []fleet.ClusterUndo{{Cluster: name, Undo: u}}); err != nil || flags.dryRun {
		return err
	}
	if err := a.runUndo(ctx, u, flags.timeout); err != nil {
		return err
	}
	if flags.output.IsData() {
		return report.Data(a.Out, flags.output, map[string]string{"id": u.Of.ID, "outcome": string(fleet.Undone)})
	}
	a.printSteered(u.Of, "is undone")
	return nil
}

func (a *App) runUndo(ctx context.Context, u *engine.Undo, timeout time.Duration) error {
	err := a.Work(ctx, timeout, func(ctx context.Context, sink progress.Sink) error { return a.engine().Undo(ctx, u, sink) })
	if stopped, ok := errors.AsType[*roll.IncompleteError](err); ok {
		return a.DrainStopped(stopped)
	}
	return err
}

// approveUndo shows each cluster's way back and, unless that is all that is wanted, asks.
func (a *App) approveUndo(ctx context.Context, flags *rollFlags, undos []fleet.ClusterUndo) error {
	var rollouts []*previewedRollout
	var clusters []string
	var blocked error
	for _, u := range undos {
		switch {
		case u.Rollout != nil:
			start, result, err := u.Rollout.Forecast(ctx)
			if err = cmp.Or(err, refusalOf(start)); err != nil {
				return err
			}
			rollouts = append(rollouts, &previewedRollout{Rollout: u.Rollout, start: start, forecast: result})
		case u.Plan != nil && flags.dryRun:
			blocked = cmp.Or(a.printPlan(flags.output, u.Plan), blocked)
		case u.Plan != nil:
			writePlan(a.Err, StyleOf(a.Err), u.Plan, false)
		case u.Done != nil:
			fmt.Fprintf(a.Err, "Rollout %s was undone at %s.\n", u.Of.ID, report.Moment(u.Done.Finished.Local()))
			continue
		default:
			fmt.Fprintf(a.Err, "Rollout %s has changed no node.\n", u.Of.ID)
		}
		clusters = append(clusters, u.Cluster)
	}
	if flags.dryRun {
		return cmp.Or(a.printForecasts(ctx, flags, rollouts), blocked)
	}
	for _, r := range rollouts {
		fmt.Fprintln(a.Err, report.Clean(fmt.Sprintf("To drain and take back on cluster %s: %s", r.Cluster(), report.Names(r.Request.Nodes))))
		writeRemarks(a.Err, r.remarks())
		fmt.Fprintln(a.Err, "Forecast:", r.forecast.Summary())
	}
	if len(clusters) == 0 {
		return nil
	}
	return a.Confirm(flags.yes, "Undo the update on cluster "+report.Names(clusters))
}

func refusalOf(start *runner.StartState) error {
	if start == nil {
		return nil
	}
	return start.Refusal
}

func (a *App) undoFleet(ctx context.Context, flags *rollFlags, stated *v1alpha1.Rollout) error {
	f, err := a.openFleet(ctx, stated, flags)
	if err != nil {
		return err
	}
	a.warnOfUnreachable(f)
	run, undos, err := f.PlanUndo(ctx)
	if _, irreversible := errors.AsType[*engine.IrreversibleError](err); irreversible && stated.Spec.Update != nil {
		return fmt.Errorf("%w; add spec.update.undo, or pass --command", err)
	}
	if err != nil {
		return err
	}
	if len(undos) == 0 && (flags.dryRun || !run.Open()) {
		return a.printFleetResult(flags.output, f.Status(run), nil)
	}
	if len(undos) == 0 {
		err = a.Confirm(flags.yes, fmt.Sprintf("End run %d, which has nothing left to undo", run.Number))
	} else {
		err = a.approveUndo(ctx, flags, undos)
	}
	if err != nil || flags.dryRun {
		return err
	}
	var result *fleet.Result
	err = a.Work(ctx, flags.timeout, func(ctx context.Context, sink progress.Sink) (err error) {
		result, err = f.Undo(ctx, run, sink)
		return err
	})
	if err != nil {
		return err
	}
	if err := a.printFleetResult(flags.output, result, nil); err != nil || result.Outcome == fleet.Undone {
		return err
	}
	return fleetExit(result, &fleet.Choice{}, false)
}

// undoFailure takes a failed rollout back, as its policy asks. The person has agreed to that with the rollout.
func (a *App) undoFailure(ctx context.Context, on runner.Runner, cluster string, record *runner.Record, pools []v1alpha1.Pool, options roll.Options, timeout time.Duration) error {
	fmt.Fprintln(a.Err, "Undoing the update, as onFailure is Undo.")
	options.Reason = "onFailure is Undo"
	u, err := a.engine().PlanUndo(ctx, on, cluster, record, pools, options)
	if err == nil {
		err = a.runUndo(ctx, u, timeout)
	}
	if err == nil {
		fmt.Fprintln(a.Err, report.Clean(fmt.Sprintf("Rollout %s (%s) is undone.", record.ID, record.Title)))
	} else if _, said := errors.AsType[Exit](err); said {
		fmt.Fprintf(a.Err, "The undo is unfinished; go on with %s rollout undo.\n", a.name)
	}
	return err
}

// applyStopped ends an apply whose drain or rollout did not finish.
func (a *App) applyStopped(ctx context.Context, flags *ChangeFlags, plan *engine.Plan, stopped *roll.IncompleteError) error {
	code, record := a.DrainStopped(stopped), stopped.Result.Record
	if stopped.Result.Outcome != rollout.Halted || !roll.UndoesOnFailure(record.Request) || a.interrupted.Load() {
		return code
	}
	for _, c := range plan.Clusters {
		if c.ID != record.Request.ClusterID {
			continue
		}
		var pools []v1alpha1.Pool
		for _, p := range c.Pools {
			pools = append(pools, *p.Pool)
		}
		on, err := a.engine().Connect(ctx, pools...)
		if err == nil {
			err = a.undoFailure(ctx, on.Runner, c.Name, record, pools, flags.Drain, flags.Timeout)
		}
		return cmp.Or(err, code)
	}
	return code
}
