package hypershift_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/machine"
)

func (w world) wantTakenBack(size, made int, instanceType string) {
	w.T.Helper()
	w.wantMachines(size, ofType(instanceType))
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
	w.wantTakenBack(2, 6, before[0].InstanceType)
}

func TestFailedCanaryIsUndoneAndTheOtherMachinesStay(t *testing.T) {
	w := start(t)
	policy := budget(1, 0)
	policy.OnFailure, policy.Canary = v1alpha1.FailureUndo, &v1alpha1.Canary{Nodes: 1, Soak: metav1.Duration{Duration: time.Hour}}
	spec := w.busyPool(3, policy)
	before, _ := w.Cluster.Machines(name)
	rolling := w.begin(w.on("apply --yes", spec))
	w.Await(rolling, "to soak")
	w.Check(machine.PowerOff(t.Context(), w.Plane.Client, w.Nodes(name)[2]))
	w.Eventually("the undo", func() bool { return rolling.Said("is undone") || rolling.Ended() })
	if undone, result := rolling.Said("is undone"), rolling.Wait(); !undone || result.Code != 1 {
		t.Fatalf("want exit 1 after an undo, got %d:\n%s", result.Code, result)
	}
	w.wantTakenBack(3, 5, before[0].InstanceType)
}
