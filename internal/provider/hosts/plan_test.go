package hosts

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

func TestListedPoolGivesEachMachineAtMostOneStepAndRemovesNone(t *testing.T) {
	someLabels := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"1", "2"}), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		members := memberships{}
		desired, observed := pool.Desired{Shape: pool.Shape{Labels: someLabels.Draw(t, "desired")}}, &pool.Observed{Details: members}
		want, rivals := map[pool.StepKind][]string{}, 0
		for i, state := range rapid.SliceOfN(rapid.SampledFrom([]string{"absent", "stray", "member", "rival"}), 0, 6).Draw(t, "machines") {
			m := pool.Machine{Machine: view.Machine{ID: fmt.Sprint("h", i)}}
			var member membership
			switch state {
			case "absent":
				member.absent, want[joinHosts] = true, append(want[joinHosts], m.ID)
			case "rival":
				member.rival, rivals = "other", rivals+1
			case "member":
				member.applied = &pool.NodeMetadata{Labels: someLabels.Draw(t, "applied")}
			}
			if state == "stray" || state == "member" && !maps.Equal(member.applied.Labels, desired.Labels) {
				want[enrolHosts] = append(want[enrolHosts], m.ID)
			}
			observed.Machines, members[m.ID] = append(observed.Machines, m), member
		}
		changes, got := planHosts(desired, observed), map[pool.StepKind][]string{}
		for _, step := range changes.Steps {
			got[step.Kind] = append(got[step.Kind], step.Nodes...)
		}
		if !maps.EqualFunc(want, got, slices.Equal) || changes.Removes() || len(changes.Refusals) != rivals {
			t.Fatalf("got %+v, want %v and %d refusals", changes, want, rivals)
		}
		observed.Machines = observed.Machines[len(observed.Machines)/2:]
		if step := changes.FirstUnreviewed(planHosts(desired, observed)); step != nil {
			t.Fatalf("what is left of the plan goes beyond it: %+v", step)
		}
	})
}
