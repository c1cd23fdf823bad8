package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/provider/hosts"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/report"
)

type removeFlags struct {
	changeFlags
	files     hosts.Files
	skipReset bool
}

func (a *app) hostsRemoveCommand() *cobra.Command {
	var f removeFlags
	cmd := &cobra.Command{
		Use:     "remove HOST...",
		Short:   "Drain and reset hosts, and take them out of the cluster and the inventory",
		Example: a.examples("hosts remove -i hosts.ini node3.example.com", "hosts remove -i hosts.ini master2.example.com --skip-reset"),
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
	addChangeFlags(cmd, &f.changeFlags)
	return cmd
}

// hostsRemoval is a removal with its drain, which is nil if none of the hosts has a Node.
type hostsRemoval struct {
	*hosts.Removal
	drain *engine.NodeDrain
}

func (a *app) removeHosts(ctx context.Context, f *removeFlags, roster *hosts.Roster, names []string) error {
	dialer := remote.NewDialer()
	defer dialer.Close()
	began := time.Now()
	m, err := within(ctx, f.timeout, func(ctx context.Context) (m hostsRemoval, _ error) {
		cluster, err := a.hostsCluster(ctx)
		if err == nil {
			m.Removal, err = roster.PlanRemoval(ctx, cluster, dialer, names, f.skipReset)
		}
		if err == nil && len(m.Nodes()) > 0 {
			m.drain, err = a.engine().PlanNodeDrain(ctx, cluster.Name, m.Nodes(), f.options())
		}
		return m, err
	})
	if err != nil {
		return err
	}
	left, summary := timeoutLeft(f.timeout, began), a.Out
	if f.output.IsData() {
		summary = a.Err
	}
	writeRemoval(summary, styleOf(summary), m.Removal)
	if m.drain != nil && len(m.drain.Forecast.Blockers) > 0 {
		writeBlockers(summary, styleOf(summary), m.drain.Forecast.Blockers, f.output == report.Wide)
		return exit(exitBlocked)
	} else if m.drain != nil {
		planText{summary, styleOf(summary), true}.losses("", m.drain.Forecast.Losses)
		fmt.Fprintln(summary, "Forecast:", m.drain.Forecast.Summary())
	}
	if f.dryRun || len(m.Departures) == 0 {
		return a.printRemoved(f.output, m.Removal)
	}
	if err := a.confirm(f.yes, report.Clean(fmt.Sprintf("Remove %s from cluster %s", report.Count(len(m.Departures), "host"), m.Cluster.Name))); err != nil {
		return err
	}
	err = a.work(ctx, left, func(ctx context.Context, sink progress.Sink) error {
		if m.drain != nil {
			if err := m.drain.Run(ctx, sink); err != nil {
				return err
			}
			if err := m.drain.CheckVolumes(m.Nodes()); err != nil {
				return err
			}
		}
		return m.Run(ctx, sink, m.drain.Confirm)
	})
	if stopped, ok := errors.AsType[*engine.DrainError](err); ok {
		return a.drainStopped(stopped)
	}
	return errors.Join(a.printRemoved(f.output, m.Removal), err)
}

func (a *app) printRemoved(output report.Format, m *hosts.Removal) (err error) {
	if output.IsData() {
		err = report.Data(a.Out, output, m)
	}
	for _, d := range m.Departures {
		if d.Error != "" {
			err = errors.Join(err, fmt.Errorf("%s was not removed: %s", d.Host, d.Error))
		} else if d.Removed && !output.IsData() {
			fmt.Fprintln(a.Out, styleOf(a.Out).Good(report.Clean(d.Host+" has left cluster "+m.Cluster.Name+".")))
		}
	}
	return err
}
