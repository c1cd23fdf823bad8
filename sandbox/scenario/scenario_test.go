package scenario_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/scenario"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVerdictNamesWhatACarelessDrainDestroys(t *testing.T) {
	plane, ctx := controlplane.Shared(t), t.Context()
	trial, err := scenario.Cluster{Nodes: 2, MaxUnavailable: 1, Parts: []scenario.Part{
		scenario.ClosedBudget("n-1"), scenario.Job("n-1", time.Hour, 0), scenario.BarePod("n-1"), scenario.EmptyDirData("n-1"),
		scenario.SingleReplica("n-1"), scenario.Sidecars("n-1", "n-2"),
	}}.Start(ctx, plane)
	must(t, err)
	_, err = plane.RunKubectl(ctx, "drain", "n-1", "--ignore-daemonsets", "--delete-emptydir-data", "--force", "--disable-eviction")
	must(t, err)
	verdict, err := trial.Stop(ctx)
	must(t, err)

	harm := []string{
		"PodDisruptionBudget default/closed-budget needs 1 healthy, but the loss of pod default/closed-budget-1 left 0",
		"Job batch lost its last attempt",
		"pod bare was deleted, and nothing brings back what it held",
		"pod emptydir-data-1 was deleted, and nothing brings back what it held",
	}
	if diff := cmp.Diff(harm, verdict.Harm); diff != "" {
		t.Errorf("harm (-want +got):\n%s", diff)
	}
	unfinished := []string{"node n-1 was left with a cordon", "node n-1 was not rebooted", "node n-2 was not rebooted"}
	if diff := cmp.Diff(unfinished, verdict.Unfinished); diff != "" {
		t.Errorf("unfinished (-want +got):\n%s", diff)
	}
}

func TestFiftySeedsDrawEveryPartAndEachTheSameTwice(t *testing.T) {
	var all strings.Builder
	for seed := uint64(1); seed <= 50; seed++ {
		cluster := scenario.Draw(seed).String()
		if again := scenario.Draw(seed).String(); again != cluster {
			t.Errorf("seed %d gave\n%s\nand then\n%s", seed, cluster, again)
		}
		all.WriteString(cluster + "\n")
	}
	for _, part := range []string{
		"Longhorn", "CloudNativePG", "Budgets:true", "Budgets:false", "Unmigratable:true", "Rook", "of which 2 may be down",
		"web", "sidecars", "single", "quorum", "tolerating", "local-volumes", "0 retries", "6 retries", "closed-budget", "bare", "emptydir-data",
	} {
		if !strings.Contains(all.String(), part) {
			t.Errorf("no seed draws %q", part)
		}
	}
}
