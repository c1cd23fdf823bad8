package fit

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/view"
)

// choices returns the nodes that some seed gives the pod.
func choices(v *view.View, pod *view.Pod) []string {
	chosen := map[string]bool{}
	for seed := range uint64(50) {
		chosen[NewScheduler(v, seed).Place(pod).Name] = true
	}
	return slices.Sorted(maps.Keys(chosen))
}

func TestPlacePrefers(t *testing.T) {
	outdated := taintedBy(view.OutdatedTaint, corev1.TaintEffectPreferNoSchedule)
	job := func(p *view.Pod) { p.Workload.Kind = "Job" }
	member := func(p *view.Pod) {
		p.Workload.Kind, p.Labels["statefulset.kubernetes.io/pod-name"] = "StatefulSet", p.Name
	}
	boundIn := func(value string) func(*view.Pod) { return func(p *view.Pod) { p.Labels[zone] = value } }
	for name, c := range map[string]struct {
		view *view.View
		pod  *view.Pod
		want []string
	}{
		"any of equals": {cluster(threeNodes()), replica("web", 1, ""), []string{"a", "b", "c"}},
		"the emptiest": {
			cluster(threeNodes(), replica("db", 1, "a", cpu(2000)), replica("db", 2, "c", cpu(1000))), replica("web", 1, ""), []string{"b"},
		},
		"a busy node with a sibling to an outdated one": {
			cluster([]*view.Node{node("a", "east", outdated), node("b", "east")}, replica("web", 2, "b", cpu(3000))), replica("web", 1, ""), []string{"b"},
		},
		"a zone without siblings":  {cluster(threeNodes(), replica("web", 2, "a")), replica("web", 1, ""), []string{"c"}},
		"so too for a StatefulSet": {cluster(threeNodes(), replica("db", 0, "a", member)), replica("db", 1, "", member), []string{"c"}},
		"so too for pods that have their node's zone as a label": {
			cluster(threeNodes(), replica("web", 2, "a", boundIn("east"))), replica("web", 1, "", boundIn("west")), []string{"c"},
		},
		"any empty node for a Job":     {cluster(threeNodes(), replica("sum", 1, "a", job)), replica("sum", 2, "", job), []string{"b", "c"}},
		"a pod that requires it close": {cluster(threeNodes(), replica("db", 1, "b", near("web", host))), replica("web", 1, ""), []string{"b"}},
	} {
		if got := choices(c.view, c.pod); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// The expected scores follow balancedResourceScorer of Kubernetes 1.37: 50 + (50 + after - before) / 2.
func TestBalanceScoresTheChangeThatAPodMakes(t *testing.T) {
	// The node has 4 CPUs and 16 GiB. Half of its CPU and none of its memory is a balance of 75.
	v := cluster([]*view.Node{node("a", "east")}, replica("db", 1, "a", func(p *view.Pod) { p.Needs.Requests = view.Resources{MilliCPU: 2000} }))
	for name, c := range map[string]struct {
		requests         view.Resources
		change, absolute int64
	}{
		"evens it out":  {view.Resources{Memory: 8 << 30}, 87, 100},
		"keeps it":      {view.Resources{MilliCPU: 1000, Memory: 4 << 30}, 75, 75},
		"tilts it more": {view.Resources{MilliCPU: 2000}, 62, 50},
		"best effort":   {view.Resources{}, 0, 0},
	} {
		change := new(Scheduler).balancedAllocation(v.Node("a"), &c.requests)
		absolute := (&Scheduler{AbsoluteBalance: true}).balancedAllocation(v.Node("a"), &c.requests)
		if change != c.change || absolute != c.absolute {
			t.Errorf("%s: got %d, and %d before 1.36; want %d and %d", name, change, absolute, c.change, c.absolute)
		}
	}
}

func TestLargeClusterIsSampled(t *testing.T) {
	// The scheduler's share falls from 50% by a point for every 125 nodes, with a floor of 100 nodes.
	for nodes, want := range map[int]int{30: 100, 150: 100, 500: 230, 5000: 500} {
		if got := feasibleNodesToFind(nodes); got != want {
			t.Errorf("of %d nodes, %d are scored; want %d", nodes, got, want)
		}
	}
}

func TestSuccessiveSearchesReachEveryNode(t *testing.T) {
	v := view.New()
	for i := range 1000 {
		v.SetNode(node(fmt.Sprintf("n%03d", i), "east"))
	}
	s := NewScheduler(v, 1)
	for i := range 1000 {
		pod := replica("web", i, "", cpu(3000))
		chosen := s.Place(pod)
		if chosen == nil {
			t.Fatalf("pod %d found none of the free nodes", i)
		}
		pod.Node = chosen.Name
		v.SetPod(pod)
	}
	if extra := s.Place(replica("web", 1000, "", cpu(3000))); extra != nil {
		t.Errorf("a full cluster took a pod on %s", extra.Name)
	}
}
