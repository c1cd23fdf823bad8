package hypershift_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// busyBlock fills a block with the pool, and runs a pod on each node.
func (w world) busyBlock(size int) (v1alpha1.PoolSpec, ec2.Reservation) {
	spec, block := w.heldSpec(size, ec2.Reservation{Block: true, Count: size})
	w.Must(0, w.on("apply --yes", spec))
	w.Occupy("training", workload.Pod{}, w.Nodes(name)...)
	return spec, block
}

// onPaused returns a command line for a paused Pool that asks for a new label and a new taint.
func (w world) onPaused(command string, spec v1alpha1.PoolSpec) []string {
	changed := spec.DeepCopy()
	changed.Labels, changed.Taints = map[string]string{"team": "research"}, []v1alpha1.Taint{{Key: "reserved", Effect: "NoSchedule"}}
	text, err := yaml.Marshal(v1alpha1.Pool{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.PoolKind},
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.PausedAnnotation: "true"}}, Spec: *changed,
	})
	w.Check(err)
	return rig.Line(command+" -f", w.File(string(text)))
}

func (w world) nodePoolSpec() map[string]any {
	n, err := w.Cluster.NodePool(w.T.Context(), name)
	w.Check(err)
	return n.Object["spec"].(map[string]any)
}

// wantOnlyEmptied checks that the pool was drained in time, and that its NodePool has lost its replicas and nothing else.
func (w world) wantOnlyEmptied(before map[string]any, block ec2.Reservation) {
	w.T.Helper()
	w.wantMachines(0, nil)
	w.wantNoneReclaimed(block.End)
	before["replicas"] = int64(0)
	if diff := cmp.Diff(before, w.nodePoolSpec()); diff != "" {
		w.T.Errorf("the NodePool's spec (-want +got):\n%s", diff)
	}
}

func TestPausedPoolIsDrainedOnceItsEndIsDue(t *testing.T) {
	w := start(t)
	spec, block := w.busyBlock(1)
	before, writes := w.nodePoolSpec(), len(w.Writes())
	w.Must(0, w.onPaused("apply --yes", spec), "paused")
	if early := w.Writes()[writes:]; len(early) > 0 {
		t.Errorf("before the drain was due, the management cluster got %+v", early)
	}
	w.EC2.AdvanceTo(block.End.Add(-drainAhead))
	w.Must(0, w.onPaused("apply --yes", spec))
	w.wantOnlyEmptied(before, block)
}

func TestApplyUntilEndStaysForAPausedPool(t *testing.T) {
	w := start(t)
	spec, block := w.busyBlock(1)
	before := w.nodePoolSpec()
	staying := w.begin(w.onPaused("apply --yes --until-end", spec))
	w.Await(staying, "to drain pool gpu")
	w.wantMachines(1, nil)
	w.EC2.AdvanceTo(block.End.Add(-drainAhead))
	w.Finish(staying)
	w.wantOnlyEmptied(before, block)
}

func TestStuckClusterDoesNotDelayAnothersDrainInAPlainApply(t *testing.T) {
	w := start(t)
	spec, block := w.busyBlock(1)
	before := w.nodePoolSpec()
	other := rig.NewHyperShift(t, w.Plane, rig.HyperShiftConfig{EC2: w.EC2})
	stuck := other.Spec(1)
	stuck.HyperShift.Subnet = "subnet-0dead"
	w.EC2.AdvanceTo(block.End.Add(-drainAhead))

	ctx, cut := rig.CutOff(t.Context())
	defer cut()
	running := w.Begin(ctx, rig.Line("apply --yes --timeout 1m -f", w.PoolFile("stuck", stuck), "-f", w.PoolFile(name, spec))...)
	w.Await(running, "failed to run instance")
	// An apply that has given up on the first cluster drains too, but that may be hours late.
	gaveUp := func() bool { return running.Ended() || running.Said("One step cannot wait") }
	w.Eventually("the pool to be emptied", func() bool { return len(w.Nodes(name)) == 0 || gaveUp() })
	late := gaveUp()
	cut()
	if result := running.Wait(); late {
		t.Fatalf("the drain waited for the first cluster:\n%s", result)
	}
	w.wantOnlyEmptied(before, block)
}

// staysForTheDrain checks that an apply whose plan cannot be carried out empties the pool, and then exits with a code.
func (w world) staysForTheDrain(spec v1alpha1.PoolSpec, block ec2.Reservation, code int) {
	w.T.Helper()
	before, size := w.nodePoolSpec(), len(w.Nodes(name))
	staying := w.begin(w.on("apply --yes --buy --until-end", spec))
	w.Await(staying, "to drain pool gpu")
	w.wantMachines(size, nil)
	w.EC2.AdvanceTo(block.End.Add(-drainAhead))
	if result := staying.Wait(); result.Code != code {
		w.T.Errorf("want exit %d, got %d:\n%s", code, result.Code, result)
	}
	w.wantOnlyEmptied(before, block)
}

func TestApplyUntilEndStaysThoughItsFirstPlanFails(t *testing.T) {
	w := start(t)
	_, block := w.busyBlock(1)
	// The next request finds no offering.
	w.staysForTheDrain(w.blockSpec(1), block, 1)
}

func TestApplyUntilEndStaysThoughItsFirstPlanIsBlocked(t *testing.T) {
	w := start(t)
	spec, block := w.busyBlock(1)
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.BarePod("notebook", workload.Pod{Node: w.Nodes(name)[0]})))
	w.Check(workload.Settle(t.Context(), w.Plane.Client))
	spec.Size = new(int32(0))
	w.staysForTheDrain(spec, block, 3)
}
