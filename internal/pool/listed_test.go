package pool_test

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
		desired, observed := pool.Desired{Shape: pool.Shape{Labels: someLabels.Draw(t, "desired")}}, &pool.Observed{Listed: "edit the list"}
		want, rivals := map[pool.StepKind][]string{}, 0
		for i, state := range rapid.SliceOfN(rapid.SampledFrom([]string{"absent", "stray", "member", "rival"}), 0, 6).Draw(t, "machines") {
			m := pool.Machine{Machine: view.Machine{ID: fmt.Sprint("h", i)}}
			switch state {
			case "absent":
				m.Listing.Absent, want[pool.Join] = true, append(want[pool.Join], m.ID)
			case "rival":
				m.Listing.Rival, rivals = "other", rivals+1
			case "member":
				m.Listing.Marks = &pool.Shape{Labels: someLabels.Draw(t, "marks")}
			}
			if state == "stray" || state == "member" && !maps.Equal(m.Listing.Marks.Labels, desired.Labels) {
				want[pool.Enrol] = append(want[pool.Enrol], m.ID)
			}
			observed.Machines = append(observed.Machines, m)
		}
		changes, got := pool.Plan(desired, observed), map[pool.StepKind][]string{}
		for _, step := range changes.Steps {
			got[step.Kind] = append(got[step.Kind], step.Nodes...)
		}
		if !maps.EqualFunc(want, got, slices.Equal) || changes.Removes() || len(changes.Refusals) != rivals {
			t.Fatalf("got %+v, want %v and %d refusals", changes, want, rivals)
		}
		observed.Machines = observed.Machines[len(observed.Machines)/2:]
		if step := changes.Beyond(pool.Plan(desired, observed)); step != nil {
			t.Fatalf("what is left of the plan goes beyond it: %+v", step)
		}
	})
}
