// Package operators_test has the built program roll, with default settings, clusters that operators run.
package operators_test

import (
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/operators"
	"poolwright.dev/poolwright/sandbox/scenario"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so planes limit them and not cores.
	_ = flag.Set("test.parallel", strconv.Itoa(controlplane.PrivatePlanes))
	controlplane.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var nodes = scenario.NodeNames(3)

// expectRoll forecasts and rolls an operator's cluster. The forecast must name what it takes on trust,
// and the operator must have had to act at least so many times.
func expectRoll(t *testing.T, operator operators.Operator, assumed string, action operators.Action, times int) {
	t.Parallel()
	ctx, program := t.Context(), controlplane.Poolwright(t)
	trial, err := scenario.Cluster{
		Nodes: len(nodes), MaxUnavailable: 1, Parts: []scenario.Part{scenario.Operator(operator)},
		Reboot: machine.Reboot{Delay: 300 * time.Millisecond, Silent: 200 * time.Millisecond, NotReady: 200 * time.Millisecond},
	}.Start(ctx, controlplane.Private(t))
	must(t, err)

	forecast, err := trial.Roll(ctx, program, "--dry-run")
	must(t, err)
	if forecast.ExitCode != 0 || !strings.Contains(forecast.Output, assumed) {
		t.Errorf("the forecast exited with %d; want 0, and an assumption about %s:\n%s", forecast.ExitCode, assumed, forecast.Output)
	}
	// The timeout only ends a test that would hang.
	run, err := trial.Roll(ctx, program, "--exec", trial.Rebooter.Command(), "--yes", "--timeout", "5m")
	must(t, err)
	verdict, err := trial.Stop(ctx)
	must(t, err)
	if problems := slices.Concat(verdict.Harm, verdict.Unfinished); run.ExitCode != 0 || len(problems) > 0 {
		t.Errorf("the roll exited with %d, and %q:\n%s", run.ExitCode, problems, run.Output)
	}
	if got := verdict.Actions[action]; got < times {
		t.Errorf("%s %d times, want at least %d", action, got, times)
	}
}

func TestRollWaitsForLonghornToRemoveEachBudget(t *testing.T) {
	expectRoll(t, operators.Longhorn{Nodes: nodes, Rebuild: 2 * time.Second, Volumes: []operators.Volume{
		{Name: "files", User: "n-1", Replicas: nodes[:2]}, {Name: "logs", User: "n-3", Replicas: nodes[1:]},
	}}, "longhorn-system/instance-manager-", operators.BudgetRemoved, len(nodes))
}

func TestRollWaitsForAPostgresSwitchover(t *testing.T) {
	// The replica beside the primary has to leave before the operator does anything.
	expectRoll(t, operators.CloudNativePG{Nodes: []string{"n-1", "n-1", "n-2"}, Switchover: time.Second, ReleaseScratch: true},
		"databases/db-primary", operators.Switchover, 1)
}

const webhook = "virt-launcher-eviction-interceptor.kubevirt.io"

var vms = []operators.VM{{Name: "erp", Node: "n-1"}, {Name: "mail", Node: "n-3"}}

func TestRollHasKubeVirtMigrateItsVMs(t *testing.T) {
	expectRoll(t, operators.KubeVirt{VMs: vms, Migration: time.Second},
		webhook, operators.Migration, len(vms))
}

func TestRollSendsEvictionsThatAVMsBudgetForbids(t *testing.T) {
	expectRoll(t, operators.KubeVirt{VMs: vms, Budgets: true, Migration: time.Second},
		webhook, operators.Migration, len(vms))
}

func TestRollWaitsForCephToRecoverBetweenHosts(t *testing.T) {
	expectRoll(t, operators.Rook{Hosts: append([]string{"n-1"}, nodes...), Recovery: 3 * time.Second, Overlap: 500 * time.Millisecond},
		"rook-ceph/rook-ceph-osd", operators.BudgetsSwap, len(nodes))
}
