package hypershift_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

func (w world) wantTakenBack(size, made, stuck int, instanceType string) {
	w.T.Helper()
	machines, _ := w.Cluster.Machines(name)
	if len(slices.DeleteFunc(slices.Clone(machines), ofType(instanceType))) > 0 || len(machines) != size || len(w.Cluster.Undrained()) != stuck {
		w.T.Errorf("the pool has %+v, and pods %v went with their machine", machines, w.Cluster.Undrained())
	}
	w.wantField("spec.platform.aws.instanceType", instanceType)
	w.wantField("spec.management.replace", defaultStrategy)
	if created := w.Cluster.Counts().Created; created != made {
		w.T.Errorf("%d machines were made in all, want %d", created, made)
	}
}

func TestUndoGivesThePoolItsEarlierInstanceType(t *testing.T) {
	w := start(t)
	spec := w.busyPool(2, budget(1, 0))
	before, _ := w.Cluster.Machines(name)
	w.Must(0, w.on("apply --yes", spec))
	writes := len(w.Writes())
	w.Must(0, w.on("rollout undo --dry-run", spec), largerType+" → "+before[0].InstanceType, "Forecast for the rollout")
	if more := w.Writes()[writes:]; len(more) > 0 {
		t.Errorf("the dry run wrote %+v", more)
	}
	judge := w.witness(1)
	w.Must(0, w.on("rollout undo --yes", spec), "is undone")
	judge()
	w.Must(0, w.at("rollout undo --yes"), "is undone")
	w.wantTakenBack(2, 6, 0, before[0].InstanceType)
}

func TestFailedCanaryIsUndoneAndTheOtherMachinesStay(t *testing.T) {
	w := start(t)
	policy := budget(1, 0)
	policy.OnFailure, policy.Canary = v1alpha1.FailureUndo, &v1alpha1.Canary{Nodes: 1, Soak: metav1.Duration{Duration: time.Hour}}
	w.seed(name, 3)
	// One of these moves to the canary, and never stops once that has died.
	w.Occupy("web", workload.Pod{Stop: time.Second}, w.Nodes(name)...)
	spec := w.Spec(3)
	spec.HyperShift.InstanceType, spec.Rollout = largerType, policy
	before, _ := w.Cluster.Machines(name)
	rolling := w.begin(w.on("apply --yes", spec))
	w.Await(rolling, "to soak")
	w.Check(machine.PowerOff(t.Context(), w.Plane.Client, w.Nodes(name)[2]))
	w.Eventually("the undo", func() bool { return rolling.Said("is undone") || rolling.Ended() })
	if undone, result := rolling.Said("is undone"), rolling.Wait(); !undone || result.Code != 1 {
		t.Fatalf("want exit 1 after an undo, got %d:\n%s", result.Code, result)
	}
	w.wantTakenBack(3, 5, 1, before[0].InstanceType)
}
