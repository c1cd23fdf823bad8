package hostscmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/cli"
	"poolwright.dev/poolwright/internal/provider/hosts"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/roll"
)

type removeFlags struct {
	cli.ChangeFlags
	files     hosts.Files
	skipReset bool
}

func (a commands) removeCommand() *cobra.Command {
	var f removeFlags
	cmd := &cobra.Command{
		Use:     "remove HOST...",
		Short:   "Drain and reset hosts, and take them out of the cluster and the inventory",
		Example: a.Examples("hosts remove -i hosts.ini node3.example.com", "hosts remove -i hosts.ini master2.example.com --skip-reset"),
		RunE: func(cmd *cobra.Command, args []string) error {
			roster, names, err := a.readRoster(cmd.Context(), f.files, args)
			if err != nil {
				return err
			}
			if len(names) == 0 {
				return errors.New("no host is named; name those to remove, as hosts list shows them")
			}
			return a.removeHosts(cmd.Context(), &f, roster, names)
		},
	}
	addRosterFlags(cmd, &f.files)
	cmd.Flags().BoolVar(&f.skipReset, "skip-reset", false, "do not log in to the hosts: for machines that are gone")
	cli.AddChangeFlags(cmd, &f.ChangeFlags)
	return cmd
}

func (a commands) removeHosts(ctx context.Context, f *removeFlags, roster *hosts.Roster, names []string) error {
	dialer := remote.NewDialer()
	defer dialer.Close()
	began := time.Now()
	m, err := cli.Within(ctx, f.Timeout, func(ctx context.Context) (*hosts.Removal, error) {
		cluster, err := a.hostsCluster(ctx)
		if err != nil {
			return nil, err
		}
		return roster.PlanRemoval(ctx, cluster, dialer, names, f.skipReset, f.Drain)
	})
	if err != nil {
		return err
	}
	left, summary := cli.TimeoutLeft(f.Timeout, began), a.Out
	if f.Output.IsData() {
		summary = a.Err
	}
	writeRemoval(summary, cli.StyleOf(summary), m)
	if m.Drain != nil {
		if err := cli.WriteDrain(summary, m.Drain.Forecast, f.Output == report.Wide); err != nil {
			return err
		}
	}
	if f.DryRun || len(m.Departures) == 0 {
		return a.printRemoved(f.Output, m)
	}
	if err := a.Confirm(f.Yes, report.Clean(fmt.Sprintf("Remove %s from cluster %s", report.Count(len(m.Departures), "host"), m.Cluster.Name))); err != nil {
		return err
	}
	err = a.Work(ctx, left, m.Run)
	if stopped, ok := errors.AsType[*roll.IncompleteError](err); ok {
		return a.DrainStopped(stopped)
	}
	return errors.Join(a.printRemoved(f.Output, m), err)
}

func (a commands) printRemoved(output report.Format, m *hosts.Removal) (err error) {
	if output.IsData() {
		err = report.Data(a.Out, output, m)
	}
	for _, d := range m.Departures {
		if d.Error != "" {
			err = errors.Join(err, fmt.Errorf("%s was not removed: %s", d.Host, d.Error))
		} else if d.Removed && !output.IsData() {
			fmt.Fprintln(a.Out, cli.StyleOf(a.Out).Good(report.Clean(d.Host+" has left cluster "+m.Cluster.Name+".")))
		}
	}
	return err
}
