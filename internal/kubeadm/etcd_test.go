package kubeadm

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMemberMayLeaveExactlyWhenAMajorityOfTheRestIsHealthy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var members Members
		margin := 0
		for i, state := range rapid.SliceOfN(rapid.SampledFrom([]string{"up", "down", "learner"}), 1, 7).Draw(t, "members") {
			members = append(members, Member{Name: fmt.Sprint("m", i), Healthy: state != "down", IsLearner: state == "learner"})
			if i > 0 {
				margin += map[string]int{"up": 1, "down": -1}[state]
			}
		}
		rest, err := members.Without(MachineNames{"m0"})
		if (err == nil) != (margin > 0) || slices.ContainsFunc(rest, func(m Member) bool { return m.Name == "m0" }) {
			t.Fatalf("got %v, %v", rest, err)
		}
	})
}
