package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

const (
	maxReason = 1000
	// undrainTimeout is short, as a person waits for the answer.
	undrainTimeout = 5 * time.Minute
)

func (a *App) drainCommand() *cobra.Command {
	var flags rollFlags
	var reason string
	var list bool
	cmd := &cobra.Command{
		Use:   "drain NODE...",
		Short: "Take nodes out, within every budget, until undrain gives them back",
		Long: "Take nodes out, within every budget, until undrain gives them back. They count against the budgets of\n" +
			"every rollout meanwhile. During a rollout, a drain takes its next free slot.",
		Example: a.Examples(`drain node-7 --reason "replacing a disk"`, "drain --list"),
		RunE: func(cmd *cobra.Command, nodes []string) error {
			switch {
			case list && len(nodes) > 0:
				return errors.New("--list shows every node that is out; leave out the names")
			case list:
				return a.listMaintenance(cmd.Context(), flags.output)
			case len(reason) > maxReason:
				return fmt.Errorf("--reason has %d bytes; shorten it to %d", len(reason), maxReason)
			}
			r, err := a.previewMaintenance(cmd, &flags, nodes, func(on runner.Runner, name string) (*roll.Rollout, error) {
				by := "you"
				if !flags.dryRun {
					by = new(a.caller()).NameOn(cmd.Context(), on.Cluster)
				}
				return roll.Drain(on, name, by, reason, flags.Options)
			})
			if err != nil {
				return err
			}
			return a.drain(cmd.Context(), &flags, r)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&reason, "reason", "", "`TEXT` that tells others why the nodes are out")
	set.BoolVar(&list, "list", false, "show the nodes that are out, with who took them and why")
	set.StringVar(&flags.policyFile, "policy", "", "`FILE` of rollout settings")
	set.Var(limitFlag{&flags.Policy.Flags.MaxUnavailable}, "max-unavailable", "nodes that may be down at once, such as 2 or 25% (default 20%)")
	set.Var(timeoutFlag{&flags.Policy.Flags.DrainTimeout}, "drain-timeout", "how long a drain may make no progress (default 10m)")
	addEvictionFlags(cmd, &flags.Options)
	set.BoolVar(&flags.dryRun, "dry-run", false, "forecast the drain, and change nothing")
	addMaintenanceFlags(cmd, &flags)
	return cmd
}

func addMaintenanceFlags(cmd *cobra.Command, flags *rollFlags) {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	AddOutputFlag(cmd, &flags.output)
	AddYesFlag(cmd, &flags.yes)
	AddTimeoutFlag(cmd, &flags.timeout)
}

func (a *App) previewMaintenance(cmd *cobra.Command, flags *rollFlags, nodes []string, job func(runner.Runner, string) (*roll.Rollout, error)) (*previewedRollout, error) {
	if flags.Nodes = slices.Compact(slices.Sorted(slices.Values(nodes))); len(nodes) == 0 {
		return nil, errors.New("no node is named; kubectl get nodes lists them, and drain --list those that are out")
	}
	if isZero(flags.Policy.Flags.DrainTimeout) || isZero(flags.Policy.Flags.UpdateTimeout) {
		return nil, errZeroTimeout
	}
	if err := flags.readPolicy(cmd); err != nil {
		return nil, err
	}
	on, name, err := a.Connection.connect()
	if err != nil {
		return nil, err
	}
	var r previewedRollout
	if r.Rollout, err = job(on, name); err != nil {
		return nil, err
	}
	ctx, cancel := withTimeout(cmd.Context(), flags.timeout)
	defer cancel()
	r.start, err = r.Preview(ctx)
	return &r, err
}

func (a *App) drain(ctx context.Context, flags *rollFlags, r *previewedRollout) (err error) {
	busy := r.start.AssumeSlots()
	if r.forecast, err = r.start.Forecast(ctx, forecast.Assumptions{}, false); err != nil {
		return err
	}
	if busy != nil {
		a.Warn("rollout %s (%s) is running; each node takes its next free slot, and counts against its budgets from then on", busy.ID, busy.Title)
	}
	if len(r.start.View.HealthChecks) > 0 {
		a.Warn("MachineHealthChecks stay paused until every node is given back, as they would delete a machine that is under repair")
	}
	if flags.dryRun {
		return a.printForecasts(ctx, flags, []*previewedRollout{r})
	}
	if err := a.approve(flags, r); err != nil {
		return err
	}
	return a.runMaintenance(ctx, flags, r)
}

func (a *App) runMaintenance(ctx context.Context, flags *rollFlags, r *previewedRollout) error {
	outcome, err := a.rollCluster(ctx, flags, r, flags.timeout)
	if err != nil || outcome == rollout.Complete {
		return err
	}
	return exitCodeOf(outcome)
}

func (a *App) undrainCommand() *cobra.Command {
	var flags rollFlags
	var expectChanges bool
	cmd := &cobra.Command{
		Use:     "undrain NODE...",
		Short:   "Verify nodes that drain took out, and give them back",
		Example: a.Examples("undrain node-7"),
		RunE: func(cmd *cobra.Command, nodes []string) error {
			r, err := a.previewMaintenance(cmd, &flags, nodes, func(on runner.Runner, name string) (*roll.Rollout, error) {
				policy := cmp.Or(flags.Policy.File, &v1alpha1.RolloutPolicy{})
				policy.UpdateTimeout, policy.ExpectChanges = cmp.Or(policy.UpdateTimeout, &metav1.Duration{Duration: undrainTimeout}), policy.ExpectChanges || expectChanges
				flags.Policy.File = policy
				return roll.Undrain(on, name, flags.Options)
			})
			if err != nil {
				return err
			}
			return a.undrain(cmd.Context(), &flags, r)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.BoolVar(&expectChanges, "expect-changes", false, "accept a node that has other resources, labels or taints than it had")
	set.StringVar(&flags.policyFile, "policy", "", "`FILE` of rollout settings, for its afterUpdate hooks")
	set.Var(timeoutFlag{&flags.Policy.Flags.UpdateTimeout}, "update-timeout", "how long a node may take to be usable (default 5m)")
	addMaintenanceFlags(cmd, &flags)
	return cmd
}

func (a *App) undrain(ctx context.Context, flags *rollFlags, r *previewedRollout) error {
	if r.start.Refusal != nil {
		return r.start.Refusal
	}
	var out, stillCordoned []string
	for _, name := range flags.Nodes {
		if node := r.start.View.Node(name); node != nil && node.Maintenance != nil {
			out = append(out, name)
			fmt.Fprintln(a.Err, report.Clean(fmt.Sprintf("To verify and give back: %s, %s", name, node.Maintenance)))
			if node.Cordoned() && !node.Maintenance.Uncordons() {
				stillCordoned = append(stillCordoned, name)
			}
		}
	}
	if err := a.Confirm(flags.yes || len(out) == 0, report.Clean(fmt.Sprintf("Give back %s on cluster %s", report.Count(len(out), "node"), r.Cluster()))); err != nil {
		return err
	}
	if err := a.runMaintenance(ctx, flags, r); err != nil || len(stillCordoned) == 0 {
		return err
	}
	a.Warn("%s had a cordon before the drain, and keeps it; check why, then kubectl uncordon it", report.Names(stillCordoned))
	return Exit(ExitBlocked)
}

func (o rollOutcome) maintenanceSentence() string {
	done, all := len(o.record.Named(rollout.Done)), report.Count(len(o.Nodes)-len(o.Unneeded), "node")
	switch {
	case o.kind == rollout.Undrain && len(o.Nodes) == len(o.Unneeded) && o.Outcome == rollout.Complete:
		return "Nothing to give back: no such node is out."
	case o.kind == rollout.Undrain && o.Outcome == rollout.Complete:
		return fmt.Sprintf("Gave back %d of %s on cluster %s.", done, all, o.Cluster)
	case o.kind == rollout.Undrain:
		return fmt.Sprintf("Gave back %d of %s on cluster %s. The others stay out; mend them, or pass --expect-changes if they are meant to differ.", done, all, o.Cluster)
	case o.Outcome == rollout.Complete:
		return fmt.Sprintf("Took out %d of %s on cluster %s, with %s. Give a node back with undrain.", done, all, o.Cluster, report.Count(o.Evictions, "eviction"))
	}
	return fmt.Sprintf("Took out %d of %s on cluster %s, and the drain ended %s. The same command goes on.", done, all, o.Cluster, o.Outcome)
}
