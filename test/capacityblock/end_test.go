package capacityblock_test

import (
	"strings"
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
	// The plan goes to stdout, and what the drain does to stderr.
	if result := s.Must(0, s.line("apply --yes"), "is empty"); !strings.Contains(result.Err, "local volume "+volume) {
		t.Errorf("the drain did not name the volume:\n%s", result)
	}
	if left := s.Nodes("gpu"); len(left) > 0 {
		t.Errorf("nodes %v are left", left)
	}
}
