package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

func (a *App) rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rollout",
		Short:   "Show or steer a rollout, whether or not its runner lives",
		Example: a.Examples("rollout status", "rollout history", "rollout pause", "rollout skip node-7", "rollout retry node-3"),
	}
	RequireSubcommand(cmd)
	cmd.AddCommand(a.rolloutStatusCommand(), a.historyCommand(false), a.historyCommand(true), a.approveCommand(), a.undoCommand(), a.pauseCommand(true), a.pauseCommand(false), a.skipCommand(), a.retryCommand(), a.abortCommand())
	return cmd
}

// steered is the rollout that a subcommand is about.
type steered struct {
	*runner.Record
	connection *cluster.Cluster
}

// addClusterFlags lets pools name the cluster, as they do for roll.
func (a *App) addClusterFlags(cmd *cobra.Command, source *PoolSource) {
	a.AddPoolFlags(cmd, source)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
}

// listRollouts returns the records of the pools' cluster, or else of the one that the connection flags choose.
func (a *App) listRollouts(ctx context.Context, source *PoolSource) (on runner.Runner, _ []*runner.Record, err error) {
	if source.Given() {
		on, err = a.runnerOfPools(ctx, source)
	} else {
		on, _, err = a.Connection.connect()
	}
	if err != nil {
		return on, nil, err
	}
	records, err := runner.Records(ctx, on.Cluster)
	return on, records, err
}

func (a *App) runnerOfPools(ctx context.Context, source *PoolSource) (runner.Runner, error) {
	pools, err := a.gatherPools(ctx, source, nil)
	if err != nil {
		return runner.Runner{}, err
	}
	c, err := a.engine().Connect(ctx, pools...)
	if err != nil {
		return runner.Runner{}, err
	}
	return c.Runner, nil
}

// findRollout returns a rollout that can be shown and steered. A damaged one does not get in the way of another.
func (a *App) findRollout(ctx context.Context, source *PoolSource, id ...string) (*steered, error) {
	on, records, err := a.listRollouts(ctx, source)
	if err != nil {
		return nil, err
	}
	prefix := append(id, "")[0]
	sound := slices.DeleteFunc(slices.Clone(records), func(r *runner.Record) bool { return r.Damaged() != nil })
	if prefix == "" && slices.ContainsFunc(sound, (*runner.Record).Open) {
		records = sound
	}
	record, err := runner.Find(records, prefix)
	if err != nil {
		return nil, err
	}
	return &steered{record, on.Cluster}, record.Damaged()
}

func (a *App) pauseCommand(pause bool) *cobra.Command {
	cmd := &cobra.Command{Use: "resume [ID | ROLLOUT]", Short: "Let a paused rollout, or a Rollout's failed run, go on", Args: cobra.MaximumNArgs(1)}
	if pause {
		cmd.Use, cmd.Short = "pause [ID | ROLLOUT]", "Start no further node; those in flight finish"
	}
	var source PoolSource
	a.addClusterFlags(cmd, &source)
	cmd.RunE = func(cmd *cobra.Command, id []string) error {
		if run, err := a.findRun(cmd.Context(), &source, id); err != nil {
			return err
		} else if run != nil {
			return a.pauseRun(cmd.Context(), run, pause)
		}
		s, err := a.findRollout(cmd.Context(), &source, id...)
		if err != nil {
			return err
		}
		record, err := runner.Steer(cmd.Context(), s.connection, s.ID, func(r *runner.Record) error {
			r.Pause(pause, time.Now())
			return nil
		})
		switch {
		case err != nil:
			return err
		case pause:
			a.printSteered(record, "is paused; nodes in flight finish, and no other starts until rollout resume")
		case record.Attended(time.Now()):
			a.printSteered(record, "goes on")
		default:
			a.printSteered(record, "is no longer paused, but has no runner; run its command again")
		}
		return nil
	}
	return cmd
}

func (a *App) printSteered(record *runner.Record, what string) {
	fmt.Fprintln(a.Out, report.Clean(fmt.Sprintf("Rollout %s (%s) %s.", record.ID, record.Title, what)))
}

func (a *App) skipCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "skip NODE...", Short: "Leave nodes out of a rollout; a failed one stays cordoned"}
	return a.steerNodes(cmd, (*runner.Record).Skip, func(_ *runner.Record, nodes string) string { return "skips " + nodes })
}

func (a *App) retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry NODE...",
		Short: "Let a command whose outcome is unknown run again",
		Long: "Let a command whose outcome is unknown run again. That happens when a runner dies during the command, and the\n" +
			"next is on another machine. Make sure first that the command no longer runs.",
	}
	return a.steerNodes(cmd, (*runner.Record).Retry, func(record *runner.Record, nodes string) string {
		if record.Attended(time.Now()) {
			return "tries " + nodes + " again"
		}
		return "will try " + nodes + " again; run its command again"
	})
}

// steerNodes completes a subcommand that asks something of some of a rollout's nodes.
func (a *App) steerNodes(cmd *cobra.Command, ask func(*runner.Record, []string) error, answer func(*runner.Record, string) string) *cobra.Command {
	var id string
	var source PoolSource
	cmd.RunE = func(cmd *cobra.Command, nodes []string) error {
		if len(nodes) == 0 {
			return errors.New("no node is named; rollout status lists them")
		}
		s, err := a.findRollout(cmd.Context(), &source, id)
		if err != nil {
			return err
		}
		record, err := runner.Steer(cmd.Context(), s.connection, s.ID, func(r *runner.Record) error { return ask(r, nodes) })
		if err == nil {
			a.printSteered(record, answer(record, report.Names(nodes)))
		}
		return err
	}
	cmd.Flags().StringVar(&id, "id", "", "the rollout's `ID`, where several are unfinished")
	a.addClusterFlags(cmd, &source)
	return cmd
}

func (a *App) abortCommand() *cobra.Command {
	var timeout time.Duration
	var source PoolSource
	cmd := &cobra.Command{
		Use:   "abort [ID | ROLLOUT]",
		Short: "End a rollout for good, and give back the nodes that are not updating yet",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, id []string) error {
			if run, err := a.findRun(cmd.Context(), &source, id); err != nil {
				return err
			} else if run != nil {
				return a.abortRun(cmd.Context(), run, timeout)
			}
			on, records, err := a.listRollouts(cmd.Context(), &source)
			if err != nil {
				return err
			}
			found, err := runner.Find(records, append(id, "")[0])
			if err != nil {
				return err
			}
			var record *runner.Record
			err = a.Work(cmd.Context(), timeout, func(ctx context.Context, sink progress.Sink) (err error) {
				record, err = on.Abort(ctx, found.ID, sink)
				return err
			})
			if err == nil {
				a.printAborted(record)
			}
			return err
		},
	}
	// Stopping needs no confirmation, but scripts pass the flag to everything that changes something.
	AddYesFlag(cmd, new(bool))
	must(cmd.Flags().MarkHidden("yes"))
	a.addClusterFlags(cmd, &source)
	AddTimeoutFlag(cmd, &timeout)
	return cmd
}

func (a *App) printAborted(record *runner.Record) {
	a.printSteered(record, "is aborted")
	cordoned := slices.DeleteFunc(slices.Clone(record.Members), func(m rollout.Member) bool { return !m.KeepCordon && !m.Phase.InFlight() })
	for i := range cordoned {
		m := &cordoned[i]
		advice := "stays cordoned; check it, then kubectl uncordon it"
		if record.Open() && m.Phase.InFlight() {
			advice = "is seen through by its runner"
		}
		fmt.Fprintln(a.Out, report.Clean(fmt.Sprintf("  %s (%s) %s", m.Name, runner.PhaseOf(m), advice)))
	}
}
