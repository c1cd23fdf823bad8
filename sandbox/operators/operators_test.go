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

func start(t *testing.T, nodes int, standIns ...operators.Operator) (*controlplane.Plane, *scenario.Trial) {
	t.Parallel()
	plane := controlplane.Private(t)
	cluster := scenario.Cluster{Nodes: nodes, MaxUnavailable: 1, Reboot: machine.Reboot{NotReady: 300 * time.Millisecond}}
	for _, operator := range standIns {
		cluster.Parts = append(cluster.Parts, scenario.Operator(operator))
	}
	trial, err := cluster.Start(t.Context(), plane)
	must(t, err)
	return plane, trial
}

func stop(t *testing.T, trial *scenario.Trial) scenario.Verdict {
	t.Helper()
	verdict, err := trial.Stop(t.Context())
	must(t, err)
	return verdict
}

func TestKubectlDrainGetsThroughUnharmed(t *testing.T) {
	const pace = time.Second
	both, vms := scenario.NodeNames(2), []operators.VM{{Name: "guest", Node: "n-1"}}
	for name, test := range map[string]struct {
		operator operators.Operator
		// Each of the two nodes needs the action once, and kubectl is first refused like this.
		action  operators.Action
		refusal string
	}{
		"Longhorn": {
			operators.Longhorn{Nodes: both, Volumes: []operators.Volume{{Name: "files", User: "n-1", Replicas: both}}, Rebuild: pace},
			operators.BudgetRemoved, `pods/"instance-manager-n-2" -n "longhorn-system" (will retry after 5s): Cannot evict pod`,
		},
		"CloudNativePG": {
			operators.CloudNativePG{Nodes: both, Switchover: pace},
			operators.Switchover, `pods/"db-1" -n "databases" (will retry after 5s): Cannot evict pod`,
		},
		"KubeVirt": {
			operators.KubeVirt{VMs: vms, Migration: pace},
			operators.Migration, `denied the request: Eviction triggered evacuation of VMI "vms/guest"`,
		},
		"KubeVirt with budgets": {
			operators.KubeVirt{VMs: vms, Budgets: true, Migration: 6 * time.Second},
			operators.Migration, `pods/"virt-launcher-guest-0" -n "vms" (will retry after 5s): Cannot evict pod`,
		},
		"Rook": {
			operators.Rook{Hosts: []string{"n-1", "n-1", "n-2"}, Recovery: 3 * pace},
			operators.BudgetsSwap, `(will retry after 5s): Cannot evict pod`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, trial := start(t, 2, test.operator)
			run, err := trial.DrainLoop(t.Context(), time.Minute)
			must(t, err)
			verdict := stop(t, trial)
			if problems := slices.Concat(verdict.Harm, verdict.Unfinished); run.ExitCode != 0 || len(problems) > 0 {
				t.Errorf("exit code %d, and %q", run.ExitCode, problems)
			}
			if got := verdict.Actions[test.action]; got != 2 {
				t.Errorf("%s %d times, want 2", test.action, got)
			}
			if !strings.Contains(run.Output, test.refusal) {
				t.Errorf("kubectl never said %q", test.refusal)
			}
			if t.Failed() {
				t.Log(run.Output)
			}
		})
	}
}

// immovable holds something of each operator that must not leave n-1.
func immovable() []operators.Operator {
	return []operators.Operator{
		operators.Longhorn{Nodes: scenario.NodeNames(2), Volumes: []operators.Volume{{Name: "files", User: "n-2", Replicas: []string{"n-1"}}}},
		operators.CloudNativePG{Nodes: []string{"n-1"}},
		operators.KubeVirt{VMs: []operators.VM{{Name: "guest", Node: "n-1", Unmigratable: true}}},
		operators.Rook{Hosts: scenario.NodeNames(2), Recovery: time.Hour},
	}
}

func expectHarm(t *testing.T, verdict scenario.Verdict, sentences ...string) {
	t.Helper()
	for _, sentence := range sentences {
		if !slices.Contains(verdict.Harm, sentence) {
			t.Errorf("the harm lacks %q: %q", sentence, verdict.Harm)
		}
	}
}

func TestWhatCannotMoveHoldsADrainAndDiesOfADeletion(t *testing.T) {
	plane, trial := start(t, 2, immovable()...)
	drain := func(node, flag string) (string, error) {
		return plane.RunKubectl(t.Context(), "drain", node, "--ignore-daemonsets", "--delete-emptydir-data", flag)
	}
	out, err := drain("n-1", "--timeout=6s")
	for _, pod := range []string{"instance-manager-n-1", "db-1", "virt-launcher-guest-0"} {
		if refusals := strings.Count(out, `pods/"`+pod+`" -n`); err == nil || refusals < 2 {
			t.Errorf("the eviction of %s was refused %d times, want on each try:\n%s", pod, refusals, out)
		}
	}
	for _, node := range scenario.NodeNames(2) {
		_, err = drain(node, "--disable-eviction")
		must(t, err)
	}
	expectHarm(t, stop(t, trial),
		"Longhorn volume files lost its last healthy replica, on n-1",
		"the Postgres primary db-1 was stopped with no switchover",
		"VM guest was killed",
		"Ceph lost an OSD on n-2 before it had recovered from n-1")
}

func TestRebootWithNoDrainIsHarm(t *testing.T) {
	plane, trial := start(t, 2, immovable()...)
	for _, node := range scenario.NodeNames(2) {
		must(t, machine.Reboot{}.Run(t.Context(), plane.Client, node))
	}
	expectHarm(t, stop(t, trial),
		"Longhorn volume files lost its engine while attached to n-2",
		"the Postgres primary db-1 was stopped with no switchover",
		"VM guest was killed",
		"pod default/files-0 was still on node n-2 when that went down")
}

func TestDryRunStartsNoMigration(t *testing.T) {
	plane, trial := start(t, 2, operators.KubeVirt{VMs: []operators.VM{{Name: "guest", Node: "n-1"}}})
	// A second try that finds no evacuation in progress shows that the first started none.
	out, _ := plane.RunKubectl(t.Context(), "drain", "n-1", "--ignore-daemonsets", "--delete-emptydir-data", "--dry-run=server", "--timeout=6s")
	if refusals := strings.Count(out, "denied the request: Eviction triggered evacuation"); refusals != 2 {
		t.Errorf("%d refusals of a first eviction, want 2:\n%s", refusals, out)
	}
	if verdict := stop(t, trial); len(verdict.Actions)+len(verdict.Harm) > 0 {
		t.Errorf("a dry run led to %v and %q", verdict.Actions, verdict.Harm)
	}
}

func TestOSDIsUnderTwoBudgetsDuringTheSwap(t *testing.T) {
	plane, trial := start(t, 2, operators.Rook{Hosts: scenario.NodeNames(2), Overlap: time.Hour})
	_, err := plane.RunKubectl(t.Context(), "drain", "n-1", "--ignore-daemonsets")
	must(t, err)
	if out, _ := plane.RunKubectl(t.Context(), "drain", "n-2", "--ignore-daemonsets", "--timeout=20s"); !strings.Contains(out, "more than one PodDisruptionBudget") {
		t.Errorf("kubectl did not meet two budgets:\n%s", out)
	}
	stop(t, trial)
}
