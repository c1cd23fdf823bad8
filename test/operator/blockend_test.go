package operator_test

import (
	"fmt"
	"testing"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// onBlock has an operator keep the pool "gpu", with a pod, on a running block.
func onBlock(t *testing.T) (*desk, *rig.HyperShift, *process) {
	t.Parallel()
	d := newDesk(t)
	aws := rig.NewHyperShift(t, controlplane.Private(t), rig.HyperShiftConfig{})
	d.secret(aws.EC2.Env(), aws.Kubeconfig)
	spec := aws.Spec(1)
	spec.HyperShift.InstanceType = "p4d.24xlarge"
	spec.HyperShift.CapacityReservation = &v1alpha1.CapacityReservation{ID: aws.EC2.AddReservation(ec2.Reservation{Block: true})}
	operator := d.start()
	d.apply("gpu", spec)
	d.ready("gpu", 1)
	aws.Occupy("training", workload.Pod{}, aws.Nodes("gpu")...)
	return d, aws, operator
}

func TestPausedPoolIsDrainedAheadOfItsBlocksEnd(t *testing.T) {
	d, aws, _ := onBlock(t)
	d.kubectl("annotate pool gpu", v1alpha1.PausedAnnotation+"=true")
	aws.EC2.AdvanceTo(d.await("gpu", "Synced", "Paused").Reservation.DrainAt.Time)
	d.Eventually("the drain", func() bool { return len(aws.Nodes("gpu")) == 0 })
	d.wantDrained(aws.Cluster.Undrained())
}

func TestOperatorThatRestartsWithoutEC2DrainsByItsRecord(t *testing.T) {
	d, aws, operator := onBlock(t)
	d.Check(operator.Process.Kill())
	aws.EC2.SetQuirks(ec2.Quirks{ExpiredCredentials: true})
	// Only EC2's clock can be moved, so the record is moved to ours.
	due := time.Now().UTC()
	d.kubectl("patch pool gpu --subresource status --type merge -p",
		fmt.Sprintf(`{"status":{"reservation":{"drainAt":%q,"end":%q}}}`, due.Format(time.RFC3339), due.Add(time.Hour).Format(time.RFC3339)))
	d.start()
	d.Eventually("the drain", func() bool { return len(aws.Nodes("gpu")) == 0 })
	d.wantDrained(aws.Cluster.Undrained())
}
