package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/fleet"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/snapshot"
)

// findRolloutFile returns the Rollout that the source's files hold, or that names picks among several. It returns
// nil if they hold none, or if the names are of Pools.
func (a *App) findRolloutFile(ctx context.Context, source *PoolSource, names []string) (*v1alpha1.Rollout, error) {
	if len(source.files) == 0 || source.Provider != "" {
		return nil, nil
	}
	set, err := a.readSource(ctx, source)
	if err != nil {
		return nil, err
	}
	var all []string
	for i := range set.Rollouts {
		r := &set.Rollouts[i]
		if all = append(all, r.Name); len(names) == 0 && len(set.Rollouts) == 1 || slices.Equal(names, []string{r.Name}) {
			return r, nil
		}
	}
	if len(all) > 0 && (len(names) == 0 || len(set.Pools) == 0) {
		return nil, fmt.Errorf("name one Rollout of the files: %s", report.Names(all))
	}
	return nil, nil
}

// openFleet connects to a Rollout's clusters, and reads their records unless a snapshot stands in for them.
func (a *App) openFleet(ctx context.Context, stated *v1alpha1.Rollout, flags *rollFlags) (*fleet.Fleet, error) {
	if o := &a.Connection.overrides; len(stated.Spec.Waves) > 0 && (o.CurrentContext != "" || o.ClusterInfo.Server != "" || o.Context.Cluster != "") {
		return nil, errors.New("the Rollout's waves name its clusters; leave out --context, --cluster and --server")
	}
	flags.Caller = a.caller()
	e := a.engine()
	f, err := fleet.New(ctx, fleet.Config{
		Rollout: stated, Pools: flags.source.set.Pools, Options: flags.Options, Assumed: flags.assumed, Clock: clock.RealClock{}, ReadOnly: flags.dryRun,
		Engine: func(context.Context, []v1alpha1.Pool) (*engine.Engine, error) { return e, nil },
	})
	if err != nil {
		return nil, fmt.Errorf("the Rollout %s: %w", stated.Name, err)
	}
	if flags.snapshot != "" {
		return f, nil
	}
	if err := f.Read(ctx); err != nil {
		return nil, err
	}
	if namespace, _, found := strings.Cut(f.Namesake(ctx), "/"); found {
		advice := fmt.Sprintf("the operator runs a Rollout %s in namespace %s; to act on that one, give the file that metadata.namespace, and otherwise another name", stated.Name, namespace)
		if !flags.dryRun {
			return nil, errors.New(advice)
		}
		a.Warn("%s", advice)
	}
	return f, nil
}

// checkForFleet refuses the flags that a Rollout's file has fields for.
func (f *rollFlags) checkForFleet(cmd *cobra.Command, stated *v1alpha1.Rollout) error {
	own := []string{"selector", "reboot", "packages", "kubernetes", "run", "exec", "expect", "when", "prepare", "undo", "node", "pick", "include-current"}
	for name := range f.operations {
		own = append(own, name)
	}
	if i := slices.IndexFunc(own, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("the Rollout says which nodes get which update; leave out --%s", own[i])
	}
	return f.checkRules(cmd, []flagRule{
		{f.snapshot != "" && !f.dryRun, errRolledSnapshot},
		{f.snapshot != "" && len(stated.Spec.Pools) > 0, "a snapshot does not know pools; choose its nodes with spec.selector"},
		{f.ifDue && (f.Again || f.resume), "--if-due decides by itself whether to begin or to resume; leave out --again and --resume"},
	})
}

func (a *App) rollFleet(cmd *cobra.Command, flags *rollFlags, stated *v1alpha1.Rollout) error {
	if err := flags.checkForFleet(cmd, stated); err != nil {
		return err
	}
	began, ctx := time.Now(), cmd.Context()
	var f *fleet.Fleet
	var choice *fleet.Choice
	survey, err := Within(ctx, flags.timeout, func(ctx context.Context) (_ *fleet.Survey, err error) {
		if f, err = a.openFleet(ctx, stated, flags); err != nil {
			return nil, err
		}
		if choice, err = a.chooseRun(f, flags); err != nil || choice.Idle {
			return nil, err
		}
		return a.surveyFleet(ctx, f, choice, flags)
	})
	if err != nil {
		return err
	}
	if flags.dryRun && survey != nil {
		return a.printFleetForecast(flags, f, survey)
	}
	left, end := TimeoutLeft(flags.timeout, began), time.Time{}
	if err := a.approveFleet(flags, f, choice, survey); err != nil {
		return err
	}
	if survey != nil {
		end = survey.End
	}
	var result *fleet.Result
	err = a.Work(ctx, left, func(ctx context.Context, sink progress.Sink) (err error) {
		result, err = f.Run(ctx, choice, end, sink)
		return err
	})
	if err != nil {
		return err
	}
	if err := cmp.Or(a.printFleetResult(flags.output, result, choice), a.writeFleetReport(flags.report, f, survey, result)); err != nil {
		return err
	}
	return fleetExit(result, choice, flags.ifDue)
}

func (a *App) chooseRun(f *fleet.Fleet, flags *rollFlags) (*fleet.Choice, error) {
	choice, err := f.Choose(fleet.Intent{Again: flags.Again, Resume: flags.resume, IfDue: flags.ifDue})
	if _, refused := errors.AsType[fleet.RefusedError](err); flags.dryRun && (refused || err == nil && choice.Idle && !flags.ifDue) {
		// A pull request is owed a forecast, whatever the last run did.
		a.Warn("%v", cmp.Or(err, errors.New("the last run has only just finished, so the command would do nothing without --again")))
		return f.Choose(fleet.Intent{Again: true})
	}
	switch {
	case err != nil:
		return nil, err
	case flags.resume && choice.Run == nil:
		return nil, fmt.Errorf("no cluster has a run of Rollout %s to resume; leave out --resume to begin one", f.Name())
	case flags.dryRun && choice.Idle:
		choice.Replaces = nil
	}
	if len(choice.Unlisted) > 0 {
		a.Warn("run %d began without cluster %s, which waits for the next run; --again begins one", choice.Run.Number, report.Names(choice.Unlisted))
	}
	return choice, nil
}

func (a *App) surveyFleet(ctx context.Context, f *fleet.Fleet, choice *fleet.Choice, flags *rollFlags) (*fleet.Survey, error) {
	options := fleet.SurveyOptions{Forecast: true, Probe: flags.dryRun || !flags.yes, Note: a.noteTo()}
	if flags.snapshot != "" {
		options.Snapshot = func(cluster string) (*snapshot.Snapshot, error) { return a.readSnapshotOf(flags.snapshot, cluster) }
	}
	_, unset := f.Webhooks()
	if unset != nil && !flags.dryRun {
		return nil, unset
	}
	survey, err := f.Survey(ctx, choice, options)
	if err == nil && unset != nil {
		survey.Warnings = append(survey.Warnings, "the run could not begin from here: "+unset.Error())
	}
	if err == nil && choice.Replaces != nil {
		survey.Warnings = append(survey.Warnings, fmt.Sprintf("run %d is unfinished, and is ended; this one begins with the first wave", choice.Replaces.Number))
	}
	return survey, err
}

// readSnapshotOf reads a cluster's file in a folder. The cluster "" is the file itself.
func (a *App) readSnapshotOf(path, cluster string) (*snapshot.Snapshot, error) {
	if cluster == "" {
		return a.readSnapshot(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fmt.Errorf("%w; for waves, --snapshot names a folder with a file for each cluster", err)
	}
	// Contexts often hold slashes and colons.
	base := strings.NewReplacer("/", "_", ":", "_").Replace(cluster)
	for _, entry := range entries {
		if slices.Contains([]string{base + ".json", base + ".yaml", base + ".yml"}, entry.Name()) {
			return a.readSnapshot(filepath.Join(path, entry.Name()))
		}
	}
	return nil, fmt.Errorf("there is no %s; save it with %s snapshot", filepath.Join(path, base+".json"), a.name)
}

// approveFleet shows what a run will do, and asks. The survey is nil if there is nothing to run.
func (a *App) approveFleet(flags *rollFlags, f *fleet.Fleet, choice *fleet.Choice, survey *fleet.Survey) error {
	switch {
	case survey != nil:
		writeFleetForecast(a.Err, StyleOf(a.Err), f, survey, false)
		verb := map[bool]string{true: "Begin", false: "Go on with"}[choice.New]
		return a.Confirm(flags.yes, report.Clean(fmt.Sprintf("%s run %d of Rollout %s, on %s", verb, survey.Run, survey.Rollout, report.Count(len(survey.Clusters()), "cluster"))))
	case choice.Replaces != nil:
		return a.Confirm(flags.yes, report.Clean(fmt.Sprintf("End run %d of Rollout %s, whose update has changed", choice.Replaces.Number, f.Name())))
	}
	return nil
}

func fleetExit(result *fleet.Result, choice *fleet.Choice, ifDue bool) error {
	switch result.Outcome {
	case fleet.Complete, fleet.Idle:
		if len(choice.Unlisted) > 0 && !ifDue {
			return Exit(ExitBlocked)
		}
		return nil
	case fleet.Postponed:
		return Exit(ExitWaiting)
	case fleet.Blocked, fleet.AwaitingApproval, fleet.Paused:
		return Exit(ExitBlocked)
	default:
		// A schedule that is not due has not failed, whatever its last run did.
		if choice.Idle && ifDue && !choice.Next.IsZero() {
			return nil
		}
		return Exit(ExitFailed)
	}
}
