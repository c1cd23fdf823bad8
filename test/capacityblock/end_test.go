package capacityblock_test

import (
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
)

func TestEndGoesAheadAndNamesTheLocalVolumesThatAreLost(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, controlplane.Private(t), ec2.Config{})
	block := s.hold(ec2.Reservation{Block: true})
	s.Must(0, s.line("apply --yes"))
	volume := s.BindLocal(s.Nodes("gpu")[0])
	s.Must(0, s.line("plan --detailed-exitcode"), "local volume "+volume, "is lost when the pool is emptied")

	s.EC2.AdvanceTo(block.End.Add(-50 * time.Minute))
	s.Must(0, s.line("plan"), "! local volume "+volume+", of claim default/"+volume+", is lost")
	s.Must(0, s.line("apply --yes"), volume, "is empty")
	if left := s.Nodes("gpu"); len(left) > 0 {
		t.Errorf("nodes %v are left", left)
	}
}
