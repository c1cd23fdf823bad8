package hypershift_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/hypershift"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// AWS terminates 30 minutes before the end, and the drain is due 30 minutes before that.
const drainAhead = time.Hour

func moment(t time.Time) string { return t.UTC().Format("Mon 2 Jan 2006 15:04 MST") }

func on(id string) func(hypershift.Machine) bool {
	return func(m hypershift.Machine) bool { return m.Reservation == id }
}

// bought returns the id of the last block, having checked how many were bought.
func (w world) bought(count int) string {
	w.T.Helper()
	purchases := w.EC2.Purchases()
	if len(purchases) != count {
		w.T.Fatalf("EC2 sold %+v, want %d purchases", purchases, count)
	}
	return purchases[count-1].ReservationID
}

// wantNoneReclaimed checks that AWS finds nothing to terminate at a block's end.
func (w world) wantNoneReclaimed(end time.Time) {
	w.T.Helper()
	w.EC2.AdvanceTo(end)
	if instances := w.EC2.Reclaimed(); len(instances) > 0 {
		w.T.Errorf("AWS terminated %v", instances)
	}
}

// lapseJustBefore lets a waiting command read its block once more, just before a moment, and then expires its credentials.
func (w world) lapseJustBefore(moment time.Time) {
	var advanced atomic.Bool
	w.EC2.Inject(ec2.Fault{Kind: ec2.Delay, Times: 2, OnHit: func() {
		if !advanced.Swap(true) {
			w.EC2.AdvanceTo(moment.Add(-2 * time.Second))
			return
		}
		w.EC2.SetQuirks(ec2.Quirks{ExpiredCredentials: true})
	}})
}

// With Terraform's AWS provider, a clean plan failed at the purchase, and an apply failed while its
// block was still to start.
func TestBlockIsBoughtAwaitedFilledAndDrained(t *testing.T) {
	w := start(t)
	offering := w.EC2.AddOffering(ec2.Offering{Count: 2, Fee: "366.40"})
	spec, due := w.blockSpec(2), moment(offering.End.Add(-drainAhead))
	w.Must(2, w.on("plan --detailed-exitcode", spec), "fee: 366.40 USD", "start: "+moment(offering.Start), "end: "+moment(offering.End), "The drain is due on "+due)
	w.refuses(w.on("apply --yes", spec), "pass --buy")
	w.wantUntouched()

	w.Must(4, w.on("apply --yes --buy", spec), "starts on "+moment(offering.Start))
	w.Must(4, w.on("apply --yes", spec))
	id := w.bought(1)
	w.wantField("spec.replicas", "0")
	w.wantField("spec.platform.aws.placement", fmt.Sprintf("{capacityReservation: {id: %s, marketType: CapacityBlocks}}", id))
	w.Must(0, w.at("get pools"), "scheduled", due, "apply --until-end")

	staying := w.begin(w.on("apply --yes --until-end", spec))
	w.Await(staying, "to start on "+moment(offering.Start))
	w.EC2.AdvanceTo(offering.Start)
	w.Await(staying, due+", to drain pool gpu")
	w.wantMachines(2, on(id))
	w.Occupy("training", workload.Pod{}, w.Nodes(name)...)

	// Credentials that lapse meanwhile must not cost the drain.
	w.lapseJustBefore(offering.End.Add(-drainAhead))
	w.Finish(staying, "cannot be read", "is empty")
	w.EC2.SetQuirks(ec2.Quirks{})
	w.wantMachines(0, nil)
	w.wantNoneReclaimed(offering.End)

	w.Must(0, w.on("apply --yes --buy", spec), "ended on")
	w.Must(0, w.on("delete --yes", spec), id+" stays paid for")
	w.refuses(w.on("apply --yes --buy", spec), "has ended", "new request")
	w.bought(1)
	if refusals := w.Cluster.Refusals(); len(refusals) > 0 {
		t.Errorf("EC2 refused to launch: %v", refusals)
	}
}

func TestDrainAtTheEndYieldsToNothing(t *testing.T) {
	w := start(t)
	spec, block := w.heldSpec(2, ec2.Reservation{Block: true, Count: 2})
	spec.HyperShift.CapacityReservation.DrainLead = &metav1.Duration{Duration: 2 * time.Hour}
	spec.Rollout = budget(0, 0)
	brief := &metav1.Duration{Duration: 200 * time.Millisecond}
	spec.Rollout.DrainTimeout, spec.Rollout.WaitFor = brief, &v1alpha1.WaitFor{Deadline: brief}
	spec.Rollout.Windows = []v1alpha1.Window{{Start: time.Now().UTC().Add(12 * time.Hour).Format("15:04"), Duration: metav1.Duration{Duration: time.Minute}}}
	w.Must(0, w.on("apply --yes", spec))
	w.Must(0, w.at("get pools"), "The drain is due on "+moment(block.End.Add(-150*time.Minute)))
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("training", "0")))
	w.Occupy("training", workload.Pod{Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "true"}}, w.Nodes(name)...)
	_, err := w.Plane.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "poolwright"}, Spec: coordinationv1.LeaseSpec{HolderIdentity: new("elsewhere/1/a")},
	}, metav1.CreateOptions{})
	w.Check(err)

	w.EC2.AdvanceTo(block.End.Add(-149 * time.Minute))
	result := w.Must(0, w.on("apply --yes", spec), "past any budget")
	w.wantMachines(0, nil)
	if text := "holds the cluster's Lease"; strings.Contains(result.String(), text) {
		t.Errorf("the drain waited for the Lease:\n%s", result)
	}
}

func TestPoolWhoseDrainWasMissedIsEmptied(t *testing.T) {
	w := start(t)
	spec, block := w.heldSpec(1, ec2.Reservation{Block: true})
	w.Must(0, w.on("apply --yes", spec))
	w.EC2.AdvanceTo(block.End)
	w.Must(0, w.on("apply --yes", spec), "is empty")
	w.wantMachines(0, nil)
	w.Must(0, w.at("get pools"), "ended")
}

func TestNewRequestLetsTheOldBlockRunOutFirst(t *testing.T) {
	w := start(t)
	spec, old := w.heldSpec(1, ec2.Reservation{Block: true})
	w.Must(0, w.on("apply --yes", spec))
	next := w.EC2.AddOffering(ec2.Offering{Start: old.End})
	w.Must(4, w.on("apply --yes --buy", w.blockSpec(1)), "once the reservation has started")
	w.wantMachines(1, on(old.ID))

	waiting := w.begin(w.on("apply --yes --wait", w.blockSpec(1)))
	w.Await(waiting, "to start on")
	w.EC2.AdvanceTo(old.End.Add(-drainAhead))
	w.Eventually("the pool to be emptied", func() bool { return len(w.Nodes(name)) == 0 || waiting.Ended() })
	w.wantNoneReclaimed(next.Start)
	w.Finish(waiting, "is ready, with 1 node")
	w.wantMachines(1, on(w.bought(1)))
}

func TestWaitOutlivesItsAWSCredentials(t *testing.T) {
	w := start(t)
	spec, block := w.heldSpec(1, ec2.Reservation{Block: true, Start: w.EC2.Now().Add(time.Hour).Truncate(time.Second)})
	waiting := w.begin(w.on("apply --yes --wait", spec))
	w.Await(waiting, "to start on")
	w.lapseJustBefore(block.Start)
	w.Finish(waiting, "cannot be read", "is ready, with 1 node")
	w.wantMachines(1, on(block.ID))

	w.refuses(w.on("apply --yes", spec), "credentials have expired")
	w.Must(0, w.on("scale --yes --size 0", spec), "was not checked")
	w.wantMachines(0, nil)
}

func TestTwoPoolsWithOneRequestBuyNothing(t *testing.T) {
	w := start(t)
	w.EC2.AddOffering(ec2.Offering{})
	w.refuses(append(w.on("apply --yes --buy", w.blockSpec(1)), "-f", w.PoolFile("twin", w.blockSpec(1))), `two pools have the request "first"`)
	w.wantUntouched()
}

func TestFailedPaymentEndsTheWait(t *testing.T) {
	w := start(t)
	w.EC2.AddOffering(ec2.Offering{Start: w.EC2.Now().Add(48 * time.Hour).Truncate(time.Minute)})
	w.EC2.SetQuirks(ec2.Quirks{FailPayments: true})
	waiting := w.begin(w.on("apply --yes --buy --wait", w.blockSpec(1)))
	w.Await(waiting, "which is payment-pending")
	w.EC2.Advance(12 * time.Hour)
	if result := waiting.Wait(); result.Code != 1 || !strings.Contains(result.String(), "is payment-failed") {
		t.Errorf("want exit 1 for the failed payment, got %d:\n%s", result.Code, result)
	}
	w.refuses(w.on("apply --yes --buy", w.blockSpec(1)), "payment-failed")
	w.bought(1)
}

func TestReplacedPoolStaysUntilItsSuccessorsBlockHasStarted(t *testing.T) {
	w := start(t)
	w.seed("old", 1)
	w.Occupy("training", workload.Pod{}, w.Nodes("old")...)
	offering, spec := w.EC2.AddOffering(ec2.Offering{}), w.blockSpec(1)
	spec.Replaces = "old"
	w.Must(4, w.on("apply --yes --buy", spec), "the reservation of its successor is not running")
	if nodes := w.Nodes("old"); len(nodes) != 1 || w.Node(nodes[0]).Spec.Unschedulable {
		t.Fatalf("the old pool has nodes %v, or its node is cordoned", nodes)
	}
	w.EC2.AdvanceTo(offering.Start)
	w.Must(0, w.on("apply --yes", spec), "Pool old on cluster ml is gone")
	w.wantMachines(1, on(w.bought(1)))
}

// Cluster API waits for a Node's volumes to detach, unless the Machine says not to.
func TestEmptyingDoesNotWaitForVolumes(t *testing.T) {
	w := start(t)
	spec, block := w.heldSpec(1, ec2.Reservation{Block: true})
	w.Must(0, w.on("apply --yes", spec))
	w.Check(machine.Report(t.Context(), w.Plane.Client, w.Nodes(name)[0], func(node *corev1.Node) {
		node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "kubernetes.io/csi/ebs.csi.aws.com^vol-1", DevicePath: "/dev/xvdb"}}
	}))
	w.EC2.AdvanceTo(block.End.Add(-drainAhead))
	w.Must(0, w.on("apply --yes --timeout 1m", spec), "is empty")
	w.wantNoneReclaimed(block.End)
}

func TestFailedMachineDoesNotCostTheDrain(t *testing.T) {
	w := start(t)
	spec, block := w.heldSpec(1, ec2.Reservation{Block: true, Count: 2})
	w.Must(0, w.on("apply --yes", spec))
	w.Occupy("training", workload.Pod{}, w.Nodes(name)...)
	w.Cluster.Doom()
	spec.Size = new(int32(2))
	staying := w.begin(w.on("apply --yes --until-end", spec))
	w.Await(staying, "to drain pool gpu")
	w.EC2.AdvanceTo(block.End.Add(-drainAhead))
	if result := staying.Wait(); result.Code != 1 || !strings.Contains(result.String(), "is failed") {
		t.Errorf("want exit 1 for the failed machine, got %d:\n%s", result.Code, result)
	}
	w.wantMachines(0, nil)
	w.wantNoneReclaimed(block.End)
}

func TestSlowClusterDoesNotDelayAnothersDrain(t *testing.T) {
	w := start(t)
	spec, block := w.heldSpec(1, ec2.Reservation{Block: true})
	w.Must(0, w.on("apply --yes", spec))
	other := rig.NewHyperShift(t, w.Plane, rig.HyperShiftConfig{EC2: w.EC2})
	stuck := other.Spec(1)
	stuck.HyperShift.Subnet = "subnet-0dead"
	ctx, cut := rig.CutOff(t.Context())
	staying := w.Begin(ctx, rig.Line("apply --yes --until-end -f", w.PoolFile("stuck", stuck), "-f", w.PoolFile(name, spec))...)
	w.Await(staying, "failed to run instance")
	w.EC2.AdvanceTo(block.End.Add(-drainAhead))
	w.Eventually("the pool to be emptied", func() bool { return len(w.Nodes(name)) == 0 || staying.Ended() })
	cut()
	staying.Wait()
	w.wantNoneReclaimed(block.End)
}

func TestTimersApplyDrainsThoughItsPlanFails(t *testing.T) {
	w := start(t)
	spec, block := w.heldSpec(1, ec2.Reservation{Block: true})
	w.Must(0, w.on("apply --yes", spec))
	w.Occupy("training", workload.Pod{}, w.Nodes(name)...)
	w.EC2.AdvanceTo(block.End.Add(-drainAhead))
	// The next request finds no offering.
	w.Must(1, w.on("apply --dry-run", w.blockSpec(1)))
	w.Must(1, w.on("apply", w.blockSpec(1)))
	w.wantMachines(1, nil)
	w.Must(1, w.on("apply --yes --buy", w.blockSpec(1)), "empty the pool")
	w.wantMachines(0, nil)
	w.wantNoneReclaimed(block.End)
}

// AWS's guide has the instances of a P6e-GB200 UltraServer terminated 60 minutes before the end.
func TestUltraServerIsDrainedHalfAnHourEarlier(t *testing.T) {
	w := start(t)
	spec, block := w.heldSpec(1, ec2.Reservation{Block: true, InstanceType: "p6e-gb200.36xlarge"})
	spec.HyperShift.InstanceType, spec.HyperShift.Arch = block.InstanceType, "arm64"
	w.Must(0, w.on("plan", spec), "The drain is due on "+moment(block.End.Add(-90*time.Minute)))
}
