package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/fleet"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/runner"
)

// steeredRun is the run of a Rollout that a subcommand is about.
type steeredRun struct {
	*fleet.Run
	// fleet is set if the Rollout's file was given. Otherwise the run is known from one cluster's copy.
	fleet *fleet.Fleet
	copy  fleet.Copy
	// runners holds the clusters that can be reached.
	runners []runner.Runner
}

// findRun returns the run that -f or a name means, or else the one that is unfinished while no rollout of the
// cluster is. It returns nil if a rollout of the cluster is meant.
func (a *App) findRun(ctx context.Context, source *PoolSource, names []string) (*steeredRun, error) {
	stated, err := a.findRolloutFile(ctx, source, names)
	if err != nil {
		return nil, err
	}
	if stated != nil {
		return a.runOfFile(ctx, source, stated)
	}
	on, records, err := a.listRollouts(ctx, source)
	if err != nil {
		return nil, err
	}
	copies, err := fleet.Copies(ctx, on.Cluster)
	other := slices.ContainsFunc(records, func(r *runner.Record) bool { return r.Open() && r.Origin().Rollout == "" })
	copies = slices.DeleteFunc(copies, func(c fleet.Copy) bool {
		if len(names) == 0 {
			return other || !c.Open()
		}
		return c.Rollout != names[0] && path.Base(c.Rollout) != names[0]
	})
	switch {
	case len(copies) == 0 && other:
		return nil, nil // A damaged run must not get in the way of another rollout.
	case len(copies) == 0:
		return nil, err
	case len(copies) > 1:
		return nil, fmt.Errorf("more than one Rollout could be meant; name %s or %s", copies[0].Rollout, copies[1].Rollout)
	}
	return &steeredRun{Run: copies[0].Run, copy: copies[0], runners: []runner.Runner{on}}, nil
}

func (a *App) runOfFile(ctx context.Context, source *PoolSource, stated *v1alpha1.Rollout) (*steeredRun, error) {
	f, err := a.openFleet(ctx, stated, &rollFlags{source: *source})
	if err != nil {
		return nil, err
	}
	a.warnOfUnreachable(f)
	s := &steeredRun{Run: f.Latest(), fleet: f}
	if s.Run == nil {
		return nil, fmt.Errorf("no cluster has a run of Rollout %s; begin one with roll -f", f.Name())
	}
	for _, site := range f.Sites() {
		if site.Unreachable == nil {
			s.runners = append(s.runners, site.Runner)
		}
	}
	return s, nil
}

func (a *App) warnOfUnreachable(f *fleet.Fleet) {
	for _, site := range f.Sites() {
		if site.Unreachable != nil {
			a.Warn("cluster %s: %v", site.Name, site.Unreachable)
		}
	}
}

// steer changes an unfinished run wherever it is known from.
func (s *steeredRun) steer(ctx context.Context, edit func(*fleet.Run) error) (err error) {
	if !s.Open() {
		return fmt.Errorf("run %d of Rollout %s ended at %s, so there is nothing to steer", s.Number, s.Rollout, report.Moment(s.Ended.Local()))
	}
	if s.fleet != nil {
		_, err = s.fleet.Steer(ctx, edit)
	} else if err = edit(s.Run); err == nil {
		s.Seen = time.Now()
		_, err = s.copy.Store(ctx, s.runners[0].Cluster)
	}
	return err
}

// eachRollout calls do for the Rollout's unfinished rollouts.
func (s *steeredRun) eachRollout(ctx context.Context, do func(runner.Runner, *runner.Record) error) error {
	for _, on := range s.runners {
		records, err := runner.Records(ctx, on.Cluster)
		for i := 0; err == nil && i < len(records); i++ {
			if r := records[i]; r.Open() && r.Origin().Rollout == s.Rollout {
				err = do(on, r)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *steeredRun) spansClusters() bool { return len(s.Waves) > 1 || len(s.Waves[0].Clusters) > 1 }

func (s *steeredRun) cluster() *cluster.Cluster { return s.runners[0].Cluster }

func (a *App) printRun(s *steeredRun, what string) {
	fmt.Fprintln(a.Out, report.Clean(fmt.Sprintf("Run %d of Rollout %s %s.", s.Number, s.Rollout, what)))
}

func (a *App) pauseRun(ctx context.Context, s *steeredRun, pause bool) error {
	by := new(a.caller()).NameOn(ctx, s.cluster())
	err := s.steer(ctx, func(run *fleet.Run) error {
		if pause {
			run.Pause(by)
		} else {
			run.Resume()
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = s.eachRollout(ctx, func(on runner.Runner, record *runner.Record) error {
		_, err := runner.Steer(ctx, on.Cluster, record.ID, func(r *runner.Record) error {
			r.Pause(pause, time.Now())
			return nil
		})
		return err
	})
	switch {
	case err != nil:
	case !pause:
		a.printRun(s, "may go on; the operator or the next roll -f takes it up")
	case s.fleet == nil && s.spansClusters():
		a.printRun(s, "is paused here, and no other cluster starts; pass its file with -f to pause those that are being rolled too")
	default:
		a.printRun(s, "is paused; nodes in flight finish, and no other starts until rollout resume")
	}
	return err
}

func (a *App) abortRun(ctx context.Context, s *steeredRun, timeout time.Duration) error {
	var aborted []*runner.Record
	err := a.Work(ctx, timeout, func(ctx context.Context, sink progress.Sink) error {
		var ended error
		if s.Open() {
			ended = s.steer(ctx, func(run *fleet.Run) error {
				run.End(fleet.Aborted, time.Now())
				return nil
			})
		}
		// An earlier abort may have been cut short, or have missed a cluster.
		return cmp.Or(ended, s.eachRollout(ctx, func(on runner.Runner, record *runner.Record) error {
			record, err := on.Abort(ctx, record.ID, sink)
			aborted = append(aborted, record)
			return err
		}))
	})
	if err != nil {
		return err
	}
	for _, record := range aborted {
		a.printAborted(record)
	}
	if s.fleet == nil && s.spansClusters() {
		a.printRun(s, "has ended here, and its runner stops the other clusters; if it has none, run this again with its file in -f")
	} else {
		a.printRun(s, "has ended")
	}
	return nil
}

func (a *App) approveCommand() *cobra.Command {
	var source PoolSource
	var wave string
	cmd := &cobra.Command{
		Use:   "approve [ROLLOUT]",
		Short: "Let a wave of a Rollout's run begin",
		Long: "Let the next wave of a Rollout's run begin, once the wave before it has soaked. The approval holds for this\n" +
			"run alone. Without -f, the current cluster must be one that the run has reached.",
		Example: a.Examples("rollout approve -f monthly-patch.yaml", "rollout approve monthly-patch --context staging --wave production"),
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			s, err := a.findRun(cmd.Context(), &source, names)
			if err != nil || s == nil {
				return cmp.Or(err, errors.New("this cluster has no such run of a Rollout; pass its file with -f, or choose a cluster of its first wave with --context"))
			}
			by := new(a.caller()).NameOn(cmd.Context(), s.cluster())
			err = s.steer(cmd.Context(), func(run *fleet.Run) (err error) {
				wave, err = run.Approve(wave, by, time.Now())
				return err
			})
			if err == nil {
				a.printRun(s, "may roll wave "+wave+"; the operator or the next roll -f takes it up")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&wave, "wave", "", "the wave's `NAME`; the default is the next that needs an approval")
	AddYesFlag(cmd, new(bool))
	must(cmd.Flags().MarkHidden("yes"))
	a.addClusterFlags(cmd, &source)
	return cmd
}
