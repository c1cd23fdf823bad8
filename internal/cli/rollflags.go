package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

var expectations = []string{string(rollout.ExpectReboot), string(rollout.ExpectReplace), string(rollout.ExpectExit)}

type rollFlags struct {
	source                            poolSource
	selector, exec, expect            string
	nodes                             []string
	pick, includeCurrent, reload      bool
	includeCordoned, again, resume    bool
	policyFile                        string
	maxUnavailable, maxSurge          *intstr.IntOrString
	drainTimeout, updateTimeout       *time.Duration
	allowPending, emptyDir, unmanaged bool
	localVolumes                      bool

	dryRun           bool
	snapshot, report string
	assumed          forecast.Assumptions
	output           report.Format
	yes              bool
	timeout          time.Duration

	// policy and pools are what the files hold, once read.
	pools  []v1alpha1.Pool
	policy *v1alpha1.RolloutPolicy
}

func (a *app) addRollFlags(cmd *cobra.Command, f *rollFlags) {
	flags := cmd.Flags()
	flags.SortFlags = false
	a.addPoolFlags(cmd, &f.source)
	flags.StringVarP(&f.selector, "selector", "l", "", "roll the nodes with these `LABELS`, on any cluster")
	flags.StringVar(&f.exec, "exec", "", "shell `COMMAND` that updates the drained node named in $POOLWRIGHT_NODE")
	flags.StringVar(&f.expect, "expect", "", "with --exec, the `EVENT` that ends an update: reboot, replace, or exit if the command itself waits (default: a reboot, or 75s without one)")
	completeFlag(cmd, "expect", expectations...)
	flags.StringSliceVar(&f.nodes, "node", nil, "roll only the node or worker of this `NAME`; repeatable")
	flags.BoolVar(&f.pick, "pick", false, "choose the nodes from a checklist")
	flags.BoolVar(&f.includeCurrent, "include-current", false, "also roll a pool's nodes that are up to date")
	flags.BoolVar(&f.includeCordoned, "include-cordoned", false, "also roll nodes that someone else cordoned; they stay cordoned")
	flags.BoolVar(&f.reload, "reload", false, "reload classic IBM workers instead of updating them")
	flags.BoolVar(&f.again, "again", false, "roll every node anew, though the same rollout is unfinished or has just finished")
	flags.BoolVar(&f.resume, "resume", false, "resume the unfinished rollout, though it stopped over 72 hours ago")

	flags.StringVar(&f.policyFile, "policy", "", "`FILE` of rollout settings, in place of a Pool's spec.rollout")
	flags.Var(limitFlag{&f.maxUnavailable}, "max-unavailable", "nodes that may be down at once, such as 2 or 25% (default 20%)")
	flags.Var(limitFlag{&f.maxSurge}, "max-surge", "extra nodes that the provider may add meanwhile")
	flags.Var(statedDuration{&f.drainTimeout}, "drain-timeout", "how long a drain may make no progress (default 10m)")
	flags.Var(statedDuration{&f.updateTimeout}, "update-timeout", "how long a node may take from drained to usable (default 1h)")
	flags.BoolVar(&f.allowPending, "allow-pending", false, "evict pods that fit nowhere else")
	flags.BoolVar(&f.emptyDir, "delete-emptydir-data", false, "evict pods that keep data in an emptyDir")
	flags.BoolVar(&f.unmanaged, "delete-unmanaged-pods", false, "evict pods that no controller will replace")
	flags.BoolVar(&f.localVolumes, "delete-local-volumes", false, "replace machines that hold local volumes, whose data is lost")

	flags.BoolVar(&f.dryRun, "dry-run", false, "forecast the rollout, and change nothing")
	flags.StringVar(&f.snapshot, "snapshot", "", "with --dry-run, read the cluster from a snapshot or kubectl's output in `FILE`, or - for stdin")
	flags.Var(statedDuration{&f.assumed.Update}, "assume-update", "time from a node's drain to its return, for the forecast")
	flags.Var(statedDuration{&f.assumed.PodStart}, "assume-pod-start", "time that a pod takes to become ready, for the forecast")
	flags.Var(statedDuration{&f.assumed.PodStop}, "assume-pod-stop", "time that a pod takes to stop, for the forecast")
	flags.StringVar(&f.report, "report", "", "write the forecast, and what happened, as an HTML page to `FILE`")
	addOutputFlag(cmd, &f.output)
	addYesFlag(cmd, &f.yes)
	addTimeoutFlag(cmd, &f.timeout)
}

// check refuses flags that contradict each other, before anything is read.
func (f *rollFlags) check(cmd *cobra.Command, pools []string) error {
	ofPools, selects := f.source.given(), cmd.Flags().Changed("selector")
	readers := slices.DeleteFunc(append([]string{f.policyFile, f.snapshot}, f.source.files...), func(name string) bool { return name != "-" })
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{ofPools && (selects || f.exec != "" || f.expect != ""), "a pool's provider updates its nodes; leave out --selector, --exec and --expect, or the pools"},
		{ofPools && f.snapshot != "", "a snapshot does not know pools; choose its nodes with --selector, and settings with --policy"},
		{!ofPools && len(pools) > 0, "pools are found through -f FILE, or --provider and --cluster; for single nodes, use --node"},
		{!ofPools && (f.reload || f.includeCurrent), "--reload and --include-current are for pools; pass -f FILE, or --provider and --cluster"},
		{f.snapshot != "" && !f.dryRun, "a snapshot cannot be rolled; add --dry-run"},
		{!ofPools && !f.dryRun && strings.TrimSpace(f.exec) == "", "nothing says how to update a node; pass -f FILE, or --selector with --exec, or forecast with --dry-run"},
		{!ofPools && !f.dryRun && f.selector == "" && len(f.nodes) == 0 && !f.pick, "no nodes are chosen; pass --selector, --node or --pick (--selector kubernetes.io/hostname is all of them)"},
		{f.expect != "" && !slices.Contains(expectations, f.expect), fmt.Sprintf("--expect %q is unknown; use reboot, replace or exit", f.expect)},
		{f.again && f.resume, "--again starts anew, and --resume goes on; use one"},
		{f.resume && f.snapshot != "", "a snapshot holds no rollout to resume; leave out --resume"},
		{f.pick && len(f.nodes) > 0, "--pick and --node are two ways to choose nodes; use one"},
		{cmd.Flags().Changed("node") && (len(f.nodes) == 0 || slices.Contains(f.nodes, "")), "--node is empty; name a node, or leave it out"},
		{len(readers) > 1, "stdin can be read only once; name a file for all but one of -f, --policy and --snapshot"},
		{f.drainTimeout != nil && *f.drainTimeout == 0 || f.updateTimeout != nil && *f.updateTimeout == 0, "a timeout of 0 would end at once; give a longer one"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	if folder, err := os.Stat(filepath.Dir(f.report)); f.report != "" && (err != nil || !folder.IsDir()) {
		return fmt.Errorf("--report %s: there is no folder %s; make it first", f.report, filepath.Dir(f.report))
	}
	if f.policyFile == "" {
		return nil
	}
	var err error
	f.policy, err = manifest.ReadPolicy(f.policyFile, cmd.InOrStdin())
	return err
}

// override lays the policy file, and then the flags, over a policy.
func (f *rollFlags) override(policy *v1alpha1.RolloutPolicy) {
	if f.policy != nil {
		f.policy.DeepCopyInto(policy)
	}
	if f.maxUnavailable != nil {
		policy.MaxUnavailable = f.maxUnavailable
	}
	if f.maxSurge != nil {
		policy.MaxSurge = f.maxSurge
	}
	if f.drainTimeout != nil {
		policy.DrainTimeout = &metav1.Duration{Duration: *f.drainTimeout}
	}
	if f.updateTimeout != nil {
		policy.UpdateTimeout = &metav1.Duration{Duration: *f.updateTimeout}
	}
	policy.AllowPending = policy.AllowPending || f.allowPending
	policy.DeleteEmptyDirData = policy.DeleteEmptyDirData || f.emptyDir
	policy.DeleteUnmanagedPods = policy.DeleteUnmanagedPods || f.unmanaged
	policy.DeleteLocalVolumes = policy.DeleteLocalVolumes || f.localVolumes
}

func (f *rollFlags) resumption() runner.Resumption {
	switch {
	case f.again:
		return runner.ResumeNever
	case f.resume:
		return runner.ResumeOnly
	}
	return runner.ResumeRecent
}

// limitFlag is a number or a percentage of nodes, which stays nil unless it is given.
type limitFlag struct{ value **intstr.IntOrString }

func (f limitFlag) Set(text string) error {
	*f.value = new(intstr.Parse(text))
	_, err := budget.ParseLimit(**f.value)
	return err
}

func (limitFlag) String() string { return "" }
func (limitFlag) Type() string   { return "N" }

// statedDuration is a duration that stays nil unless it is given.
type statedDuration struct{ value **time.Duration }

func (f statedDuration) Set(text string) error {
	*f.value = new(time.Duration)
	return (*positiveDuration)(*f.value).Set(text)
}

func (statedDuration) String() string { return "" }
func (statedDuration) Type() string   { return "DURATION" }
