package fit

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/test/medley"
)

func verdicts(v *view.View, pod *view.Pod) []string {
	var all []string
	for _, n := range v.Nodes() {
		all = append(all, Fits(v, pod, n))
	}
	return all
}

// disturb makes one change of the kinds that a watch brings.
func disturb(v *view.View, dice medley.Dice) {
	pods := slices.SortedFunc(v.Pods(), view.ComparePods)
	switch throw := dice(6); {
	case throw == 0:
		v.SetNode(view.NodeOf(dice.Node(dice.NodeName())))
	case throw == 1:
		v.DeleteNode(dice.NodeName())
	case throw == 2 || len(pods) == 0:
		pod := view.PodOf(dice.Pod(fmt.Sprint("added-", dice(4))))
		pod.Node = dice.NodeName()
		v.SetPod(pod)
	case throw == 3:
		v.DeletePod(medley.Pick(dice, pods...).Key)
	default:
		twin := *medley.Pick(dice, pods...)
		twin.Name, twin.Node = medley.Pick(dice, twin.Name, "twin"), medley.Pick(dice, twin.Node, "", dice.NodeName())
		twin.StopBy = medley.Pick(dice, time.Time{}, time.Unix(1, 0))
		v.SetPod(&twin)
	}
}

func TestAnswersFollowEveryChangeOfTheView(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dice := medley.Rapid(t)
		v := dice.Cluster().View()
		s := NewScheduler(v, 0)
		for range 12 {
			disturb(v, dice)
			afresh := v.Clone()
			for _, pod := range append(slices.SortedFunc(v.Pods(), view.ComparePods), view.PodOf(dice.Pod("new"))) {
				got, want := verdicts(v, pod), verdicts(afresh, pod)
				if !slices.Equal(got, want) {
					t.Fatalf("%s: the changed View says %q, a new one %q", pod.Key, got, want)
				}
				if chosen := s.Place(pod); chosen == nil && slices.Contains(want, "") || chosen != nil && want[chosen.Index()] != "" {
					t.Fatalf("%s: Place chose %v, where the verdicts are %q", pod.Key, chosen, want)
				}
			}
		}
	})
}

// enact does to a View what closing a node does to a Planner, and returns the pods that it removes.
func enact(v *view.View, closed string) []*view.Pod {
	gone := slices.Clone(v.Node(closed).Pods())
	for _, pod := range gone {
		v.DeletePod(pod.Key)
	}
	v.SetNode(v.Node(closed).WithMarks(view.Cordon))
	return gone
}

// bookedNodes returns the open node on which each pod has been booked.
func bookedNodes(p *Planner) map[view.Key]string {
	booked := map[view.Key]string{}
	for i, n := range p.view.Nodes() {
		for _, pod := range p.bookedOn(i) {
			if !p.isClosed(i) {
				booked[pod.Key] = n.Name
			}
		}
	}
	return booked
}

func TestPlannerBooksWhatARealMoveWouldAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dice := medley.Rapid(t)
		v := dice.Cluster().View()
		p, enacted := NewPlanner(v), v.Clone()
		closed := medley.Pick(dice, v.Nodes()...)
		p.Close(closed.Name)
		enact(enacted, closed.Name)
		for _, n := range v.Nodes() {
			for _, original := range n.Pods() {
				// Unscheduled twins make the Planner meet like pods, and so its dead ends.
				twin, stranger := *original, view.PodOf(dice.Pod("beside-"+original.Name))
				twin.Name, twin.Node = "twin-of-"+original.Name, ""
				second := twin
				second.Name += "-again"
				for _, pod := range []*view.Pod{&twin, original, &second, stranger} {
					enacted.DeletePod(pod.Key)
					want := verdicts(enacted, pod)
					if got := p.Reserve(pod); got != slices.Contains(want, "") {
						t.Fatalf("%s: Reserve says %t, where the verdicts are %q", pod.Key, got, want)
					}
					moved := *pod
					if moved.Node = bookedNodes(p)[pod.Key]; moved.Node == "" {
						continue
					}
					if reason := want[v.Node(moved.Node).Index()]; reason != "" {
						t.Fatalf("%s was booked on %s, which %s", pod.Key, moved.Node, reason)
					}
					enacted.SetPod(&moved)
				}
			}
		}
	})
}

func TestEvacuationIsAllOrNothingAndLeavesTheViewAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dice := medley.Rapid(t)
		drawn := dice.Cluster()
		v, stranger := drawn.View(), view.PodOf(dice.Pod("new"))
		before := verdicts(v, stranger)
		slices.Reverse(drawn.Nodes)
		slices.Reverse(drawn.Pods)
		p, reversed := NewPlanner(v), NewPlanner(drawn.View())
		var moving []view.Key
		for _, n := range v.Nodes() {
			unschedulable, other := evacuate(p, n.Name), evacuate(reversed, n.Name)
			if (unschedulable == nil) != (other == nil) || unschedulable != nil && (unschedulable.Pod.Key != other.Pod.Key || unschedulable.Constraint != other.Constraint) {
				t.Fatalf("%s: the order of events changes %v to %v", n.Name, unschedulable, other)
			}
			if p.isClosed(n.Index()) != (unschedulable == nil) {
				t.Fatalf("%s: closed is %t after unschedulable %v", n.Name, p.isClosed(n.Index()), unschedulable)
			}
			for _, pod := range n.Pods() {
				if unschedulable == nil {
					moving = append(moving, pod.Key)
				}
			}
			booked := bookedNodes(p)
			if len(booked) != len(moving) || slices.ContainsFunc(moving, func(key view.Key) bool { return booked[key] == "" }) {
				t.Fatalf("after %s, %v must move, and %v are booked", n.Name, moving, booked)
			}
		}
		if after := verdicts(v, stranger); !slices.Equal(before, after) {
			t.Fatalf("planning changed the View's verdicts from %q to %q", before, after)
		}
	})
}
