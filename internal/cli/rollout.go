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

func (a *app) rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rollout",
		Short:   "Show or steer a rollout, whether or not its runner lives",
		Example: a.examples("rollout status", "rollout pause", "rollout skip node-7"),
	}
	requireSubcommand(cmd)
	cmd.AddCommand(a.rolloutStatusCommand(), a.pauseCommand(true), a.pauseCommand(false), a.skipCommand(), a.abortCommand())
	return cmd
}

// steered is the rollout that a subcommand is about.
type steered struct {
	*runner.Record
	connection *cluster.Cluster
	cluster    string
}

func (a *app) findRollout(ctx context.Context, id ...string) (*steered, error) {
	c, name, err := a.currentCluster()
	if err != nil {
		return nil, err
	}
	records, err := runner.Records(ctx, c)
	if err != nil {
		return nil, err
	}
	record, err := runner.Find(records, append(id, "")[0])
	return &steered{record, c, name}, err
}

func (a *app) pauseCommand(pause bool) *cobra.Command {
	cmd := &cobra.Command{Use: "resume [ID]", Short: "Let a paused rollout go on", Args: cobra.MaximumNArgs(1)}
	if pause {
		cmd.Use, cmd.Short = "pause [ID]", "Start no further node; those in flight finish"
	}
	cmd.RunE = func(cmd *cobra.Command, id []string) error {
		s, err := a.findRollout(cmd.Context(), id...)
		if err != nil {
			return err
		}
		record, err := runner.Steer(cmd.Context(), s.connection, s.ID, func(r *runner.Record) error {
			r.Steering.Paused = pause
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

func (a *app) printSteered(record *runner.Record, what string) {
	fmt.Fprintln(a.Out, report.Clean(fmt.Sprintf("Rollout %s (%s) %s.", record.ID, record.Title, what)))
}

func (a *app) skipCommand() *cobra.Command {
	var id string
	cmd := &cobra.Command{
		Use:   "skip NODE...",
		Short: "Leave nodes out of a rollout; a failed one stays cordoned",
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if len(nodes) == 0 {
				return errors.New("no node is named; rollout status lists them")
			}
			s, err := a.findRollout(cmd.Context(), id)
			if err != nil {
				return err
			}
			record, err := runner.Steer(cmd.Context(), s.connection, s.ID, func(r *runner.Record) error { return r.Skip(nodes) })
			if err == nil {
				a.printSteered(record, "skips "+report.Names(nodes))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&id, "id", "", "the rollout's `ID`, where several are unfinished")
	return cmd
}

func (a *app) abortCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "abort [ID]",
		Short: "End a rollout for good, and give back the nodes that are not updating yet",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, id []string) error {
			s, err := a.findRollout(cmd.Context(), id...)
			if err != nil {
				return err
			}
			var record *runner.Record
			err = a.work(cmd.Context(), timeout, func(ctx context.Context, sink progress.Sink) (err error) {
				record, err = runner.Abort(ctx, s.connection, s.ID, sink)
				return err
			})
			if err == nil {
				a.printAborted(record)
			}
			return err
		},
	}
	// Stopping needs no confirmation, but scripts pass the flag to everything that changes something.
	addYesFlag(cmd, new(bool))
	must(cmd.Flags().MarkHidden("yes"))
	addTimeoutFlag(cmd, &timeout)
	return cmd
}

func (a *app) printAborted(record *runner.Record) {
	a.printSteered(record, "is aborted")
	cordoned := slices.DeleteFunc(slices.Clone(record.Members), func(m rollout.Member) bool { return !m.Held && !m.Phase.InFlight() })
	for i := range cordoned {
		m := &cordoned[i]
		advice := "stays cordoned; check it, then kubectl uncordon it"
		if record.Open() && m.Phase.InFlight() {
			advice = "is seen through by its runner"
		}
		fmt.Fprintln(a.Out, report.Clean(fmt.Sprintf("  %s (%s) %s", m.Name, m.Phase, advice)))
	}
}
