package fit

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/view"
)

func wantUnschedulable(t *testing.T, got *Unschedulable, pod, constraint string) {
	t.Helper()
	if got == nil {
		t.Fatalf("every pod fits; want %s to fit nowhere", pod)
	}
	if got.Pod.Name != pod || got.Constraint != constraint {
		t.Errorf("got %s: %s\nwant %s: %s", got.Pod.Name, got.Constraint, pod, constraint)
	}
}

func wantRoom(t *testing.T, got *Unschedulable) {
	t.Helper()
	if got != nil {
		t.Fatalf("%s fits on no other node: %s", got.Pod.Name, got.Constraint)
	}
}

func TestUnschedulableCountsTheOtherNodesByReason(t *testing.T) {
	nodes := append(threeNodes(), node("d", "west"), node("e", "west", taintedBy("gpu", corev1.TaintEffectNoSchedule)))
	v := cluster(nodes, replica("web", 1, "a", cpu(2000)),
		replica("db", 1, "b", cpu(3000)), replica("db", 2, "c", cpu(3000)), replica("db", 3, "d", cpu(3000)))
	wantUnschedulable(t, evacuate(NewPlanner(v), "a"), "web-1", "3 nodes lack 2 CPUs, 1 has taint gpu=true:NoSchedule")
}

func TestUnschedulableStaysShortAmongManyReasons(t *testing.T) {
	nodes := []*view.Node{node("a", "east")}
	for i := range 50 {
		nodes = append(nodes, node(fmt.Sprintf("n%02d", i), "east", taintedBy(fmt.Sprint("t", i), corev1.TaintEffectNoExecute)))
	}
	wantUnschedulable(t, evacuate(NewPlanner(cluster(nodes, replica("web", 1, "a"))), "a"), "web-1",
		"1 node has taint t0=true:NoExecute, 1 has taint t1=true:NoExecute, 1 has taint t2=true:NoExecute, 1 has taint t3=true:NoExecute, "+
			"46 cannot take it for other reasons")
}

func TestSoleNodeCannotBeEvacuated(t *testing.T) {
	wantUnschedulable(t, evacuate(NewPlanner(cluster(threeNodes()[:1], replica("web", 1, "a"))), "a"), "web-1", "the cluster has none")
}

func TestEmptyClusterHasNoRoom(t *testing.T) {
	if pod := replica("web", 1, ""); NewPlanner(view.New()).Reserve(pod) || NewScheduler(view.New(), 0).Place(pod) != nil {
		t.Error("a pod found a node where there is none")
	}
}

func TestRoomIsBookedOnce(t *testing.T) {
	p := NewPlanner(cluster(threeNodes(), replica("web", 1, "a", cpu(3000)), replica("web", 2, "b", cpu(3000))))
	wantRoom(t, evacuate(p, "a"))
	wantUnschedulable(t, evacuate(p, "b"), "web-2", "1 node is being drained, 1 lacks 3 CPUs")
}

func TestFailedEvacuationBooksNothingAndClosesNothing(t *testing.T) {
	p := NewPlanner(cluster(threeNodes()[:2], replica("web", 1, "a", cpu(1000)), replica("web", 2, "a", cpu(1000)), replica("db", 1, "b", cpu(2500))))
	if evacuate(p, "a") == nil {
		t.Fatal("2 CPUs fitted into 1.5")
	}
	if !p.Reserve(replica("new", 1, "", cpu(2000))) || !p.Reserve(replica("new", 2, "", cpu(1500))) {
		t.Error("the 2 CPUs of node a and the 1.5 of node b are no longer free")
	}
}

func TestEvacuationMovesWhatWasBookedOnTheNode(t *testing.T) {
	p := NewPlanner(cluster(threeNodes()[:2], replica("web", 1, "a")))
	wantRoom(t, evacuate(p, "a"))
	wantUnschedulable(t, evacuate(p, "b"), "web-1", "1 node is being drained")
}

func TestCloseBooksElsewhereWhatWasBookedThere(t *testing.T) {
	p := NewPlanner(cluster(threeNodes()[:2]))
	p.Reserve(replica("web", 1, "", cpu(3000)))
	p.Close("a")
	p.Close("gone")
	if p.Reserve(replica("web", 2, "", cpu(3000))) {
		t.Error("node b took two pods of 3 CPUs")
	}
}

func TestPodThatOthersCrowdOutGoesFirst(t *testing.T) {
	memory := func(gib int64) func(*view.Pod) { return func(p *view.Pod) { p.Needs.Requests.Memory = gib << 30 } }
	// Only one of the two has room for cache, and web, with more CPU, is placed first.
	for _, busy := range []string{"b", "c"} {
		v := cluster(threeNodes(), replica("web", 1, "a", cpu(1000), memory(4)), replica("cache", 1, "a", memory(14)), replica("db", 1, busy, memory(8)))
		wantRoom(t, evacuate(NewPlanner(v), "a"))
	}
}

func TestPodFollowsItsCompanion(t *testing.T) {
	v := cluster(threeNodes(), replica("web", 1, "a", near("db", host)), replica("db", 1, "a"))
	wantRoom(t, evacuate(NewPlanner(v), "a"))
}

func TestClosedNodeFreesItsZoneButForDaemons(t *testing.T) {
	v := cluster(threeNodes(), replica("db", 1, "a", avoiding("db", zone)), replica("db", 2, "c", avoiding("db", zone)))
	wantRoom(t, evacuate(NewPlanner(v), "a"))

	v.SetPod(replica("agent", 1, "a", avoiding("db", zone), func(p *view.Pod) { p.Daemon = true }))
	wantUnschedulable(t, NewPlanner(v).Evacuate(v.Node("a"), v.Node("a").Pods()[1:], nil), "db-1", "2 nodes are ruled out by pod anti-affinity on "+zone)
}

func TestClosedNodeStillCountsAsAnEmptyDomain(t *testing.T) {
	v := cluster(threeNodes(), replica("web", 1, "a", spreadOver(zone)), replica("web", 2, "c", spreadOver(zone)))
	wantUnschedulable(t, evacuate(NewPlanner(v), "c"), "web-2", "2 nodes would break its topology spread over "+zone)

	honour := func(p *view.Pod) { p.Needs.Spread[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) }
	v.SetPod(replica("web", 2, "c", spreadOver(zone), honour))
	wantRoom(t, evacuate(NewPlanner(v), "c"))
}

func TestBookedPodsRepelAndHoldPorts(t *testing.T) {
	for name, exclusive := range map[string]func(*view.Pod){"anti-affinity": avoiding("web", host), "host port": onPort80} {
		p := NewPlanner(cluster(threeNodes()))
		for i := range 4 {
			if got := p.Reserve(replica("web", i, "", exclusive)); got != (i < 3) {
				t.Errorf("%s: replica %d on three nodes: got %t", name, i+1, got)
			}
		}
	}
}

func TestStoppingPodDoesNotBlockAPlan(t *testing.T) {
	v := cluster(threeNodes()[:2], replica("web", 1, "a", avoiding("web", host), onPort80), replica("web", 2, "b", avoiding("web", host), onPort80, stopping))
	wantRoom(t, evacuate(NewPlanner(v), "a"))
}

func TestAllowNarrowsTheNodesForOneEvacuation(t *testing.T) {
	v := cluster(threeNodes(), replica("web", 1, "a"))
	p := NewPlanner(v)
	wantUnschedulable(t, p.Evacuate(v.Node("a"), v.Node("a").Pods(), func(*view.Node) bool { return false }), "web-1", "2 nodes are not eligible")
	wantRoom(t, evacuate(p, "a"))
}

func TestLikePodMayGoWhereAUnschedulableCouldNotLeave(t *testing.T) {
	v := cluster(threeNodes()[:2], replica("web", 1, "a", cpu(2000)), replica("web", 2, "b", cpu(2000)), replica("db", 1, "b", cpu(1000)))
	p := NewPlanner(v)
	wantUnschedulable(t, evacuate(p, "a"), "web-1", "1 node lacks 2 CPUs")
	wantRoom(t, p.Evacuate(v.Node("b"), v.Node("b").Pods()[1:], nil))
}

func TestOnlyAVolumeOfTheNodeIsLocal(t *testing.T) {
	v := cluster(threeNodes(), replica("db", 1, "c", claiming))
	addVolume(v, host, "c")
	unschedulable := evacuate(NewPlanner(v), "c")
	if wantUnschedulable(t, unschedulable, "db-1", "volume disk lives on this node"); !unschedulable.LocalVolume {
		t.Error("a volume on the node's own disk is not called local")
	}

	addVolume(v, zone, "west")
	unschedulable = evacuate(NewPlanner(v), "c")
	if wantUnschedulable(t, unschedulable, "db-1", "2 nodes cannot reach volume disk"); unschedulable.LocalVolume {
		t.Error("the volume of a zone with one node is called local")
	}
}
