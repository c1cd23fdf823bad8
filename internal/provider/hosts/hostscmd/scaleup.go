package hostscmd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/cli"
	"poolwright.dev/poolwright/internal/provider/hosts"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/report"
)

type scaleupFlags struct {
	files hosts.Files
	hosts.Options
	output      report.Format
	yes, dryRun bool
	timeout     time.Duration
}

func (a commands) scaleupCommand() *cobra.Command {
	var f scaleupFlags
	methods := []string{string(hosts.ByKubeadm), string(hosts.ByPlaybook), string(hosts.ByApproval)}
	cmd := &cobra.Command{
		Use:   "scaleup [HOST...]",
		Short: "Check and join the hosts of new_nodes, new_masters and new_workers",
		Long: "Check the inventory and every new host, join the hosts, wait until they are Ready, and move them\n" +
			"into their lasting groups. The same command finishes a scale-up that was stopped or killed.",
		Example: a.Examples("hosts scaleup -i hosts.ini --dry-run", "hosts scaleup -i hosts.ini", "hosts scaleup -u -c installer.cfg.yml"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.Method != "" && !slices.Contains(methods, string(f.Method)) {
				return fmt.Errorf("there is no method %q; use kubeadm, playbook or approve", f.Method)
			}
			return a.scaleup(cmd.Context(), &f, args)
		},
	}
	addRosterFlags(cmd, &f.files)
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.Method), "method", "", "join by `WAY`: kubeadm, playbook or approve; the default suits the cluster")
	flags.StringVar(&f.Playbooks, "playbooks", "", "openshift-ansible's `FOLDER` (default /usr/share/ansible/openshift-ansible)")
	flags.StringVar(&f.PlaybookRelease, "playbook-release", "", "the playbooks' `RELEASE`, such as 3.11, where it cannot be found out")
	flags.BoolVar(&f.SkipFailed, "skip-failed", false, "add the hosts that pass their checks, though others fail")
	flags.BoolVar((*bool)(&f.Gains), "adopt-group-vars", false, "move a host though its lasting group gives it more variables")
	flags.BoolVar(&f.dryRun, "dry-run", false, "stop after the checks")
	flags.BoolVarP(&f.yes, "unattended", "u", false, "the same as --yes")
	cli.CompleteFlag(cmd, "method", methods...)
	cli.AddYesFlag(cmd, &f.yes)
	cli.AddOutputFlag(cmd, &f.output)
	cli.AddTimeoutFlag(cmd, &f.timeout)
	return cmd
}

func (a commands) scaleup(ctx context.Context, f *scaleupFlags, args []string) error {
	roster, only, err := a.readRoster(ctx, f.files, args)
	if err != nil {
		return err
	}
	cluster, err := cli.Within(ctx, f.timeout, a.hostsCluster)
	if err != nil {
		return err
	}
	if found, err := roster.FindNew(ctx, cluster); err != nil {
		return err
	} else if !found && roster.IsInstaller() && !f.yes && a.Interactive() {
		if err := a.promptForNodes(roster, cluster); err != nil {
			return err
		}
	}
	dialer := remote.NewDialer()
	defer dialer.Close()
	began := time.Now()
	f.Only = only
	s, err := cli.Within(ctx, f.timeout, func(ctx context.Context) (*hosts.Scaleup, error) {
		return roster.PlanScaleup(ctx, cluster, dialer, f.Options)
	})
	if err != nil {
		return err
	}
	left := cli.TimeoutLeft(f.timeout, began)
	// Stdout is kept for the result, and nothing changes unseen.
	summary := a.Out
	if f.output.IsData() {
		summary = a.Err
	}
	writeScaleup(summary, cli.StyleOf(summary), s, roster)
	if s.Refused() || f.dryRun || len(s.Additions) == 0 {
		return a.endScaleup(f.output, s, false)
	}
	if err := a.Confirm(f.yes, report.Clean(fmt.Sprintf("Add %s to cluster %s", report.Count(len(s.Pending()), "host"), cluster.Name))); err != nil {
		return err
	}
	if err := a.Work(ctx, left, s.Run); err != nil {
		return err
	}
	return a.endScaleup(f.output, s, true)
}

func (a commands) endScaleup(output report.Format, s *hosts.Scaleup, ran bool) error {
	if output.IsData() {
		if err := report.Data(a.Out, output, s); err != nil {
			return err
		}
	} else if ran {
		writeScaledUp(a.Out, cli.StyleOf(a.Out), s)
	}
	missing := len(slices.DeleteFunc(slices.Clone(s.Additions), func(h *hosts.Addition) bool { return h.Stage == hosts.Ready }))
	switch {
	case s.Refused():
		return fmt.Errorf("checks failed, so nothing was changed on cluster %s; mend what they name, or pass --skip-failed to add the hosts that pass", s.Cluster.Name)
	case ran && missing > 0:
		return fmt.Errorf("%d of %s did not join; the same command goes on with those", missing, report.Count(len(s.Additions), "host"))
	case len(s.Unmoved) > 0:
		return cli.Exit(cli.ExitBlocked)
	}
	return nil
}
