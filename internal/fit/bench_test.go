package fit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/view"
)

// largeCluster has 30 pods a node, in Deployments of 3 to 24 replicas. A fifth of them have
// anti-affinity, a fifth a zone spread and a fifth a node selector. Half of the nodes are outdated.
func largeCluster(nodes int) *view.View {
	random, v := rand.New(rand.NewPCG(1, 0)), view.New()
	for i := range nodes {
		n := node(fmt.Sprintf("node-%04d", i), fmt.Sprint("zone-", i*3/nodes), labelled("pool", fmt.Sprint(i%10)))
		n.Allocatable = view.Resources{MilliCPU: 16000, Memory: 64 << 30, Pods: 110}
		if random.IntN(2) == 0 {
			taintedBy(view.OutdatedTaint, corev1.TaintEffectPreferNoSchedule)(n)
		}
		v.SetNode(n)
	}
	for app, pods := 0, 0; pods < 30*nodes; app++ {
		name := fmt.Sprint("app-", app)
		edits := []func(*view.Pod){cpu(int64(100 + random.IntN(400)))}
		constraints := []func(*view.Pod){avoiding(name, host), spreadOver(zone), selecting(map[string]string{"pool": fmt.Sprint(random.IntN(10))})}
		if app%5 < len(constraints) {
			edits = append(edits, constraints[app%5])
		}
		for i := range 3 + random.IntN(22) {
			v.SetPod(replica(name, i, v.Nodes()[random.IntN(nodes)].Name, edits...))
			pods++
		}
	}
	return v
}

func atEachSize(b *testing.B, run func(*testing.B, *view.View)) {
	for _, nodes := range []int{500, 5000} {
		v := largeCluster(nodes)
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			b.ReportAllocs()
			run(b, v)
		})
	}
}

// BenchmarkPlace moves a pod as the forecast does, so it includes the changes to the View.
func BenchmarkPlace(b *testing.B) {
	atEachSize(b, func(b *testing.B, v *view.View) {
		s, pods := NewScheduler(v, 1), slices.Collect(v.Pods())
		for i := 0; b.Loop(); i++ {
			pod := *pods[i%len(pods)]
			v.DeletePod(pod.Key)
			if chosen := s.Place(&pod); chosen != nil {
				pod.Node = chosen.Name
			}
			v.SetPod(&pod)
		}
	})
}

// BenchmarkDecision reserves about 2,000 pods of 66 closed nodes, and evacuates 30 nodes more.
func BenchmarkDecision(b *testing.B) {
	atEachSize(b, func(b *testing.B, v *view.View) {
		for b.Loop() {
			p, inFlight := NewPlanner(v), v.Nodes()[:66]
			for _, n := range inFlight {
				p.Close(n.Name)
			}
			for _, n := range inFlight {
				for _, pod := range n.Pods() {
					p.Reserve(pod)
				}
			}
			for _, n := range v.Nodes()[66:96] {
				p.Evacuate(n, n.Pods(), nil)
			}
		}
	})
}

// BenchmarkLikeUnschedulables tries 100 nodes that each hold a pod too large for any other.
func BenchmarkLikeUnschedulables(b *testing.B) {
	atEachSize(b, func(b *testing.B, v *view.View) {
		for i, n := range v.Nodes()[:100] {
			v.SetPod(replica("giant", i, n.Name, cpu(20000), avoiding("giant", host)))
		}
		for b.Loop() {
			p := NewPlanner(v)
			for _, n := range v.Nodes()[:100] {
				p.Evacuate(n, n.Pods(), nil)
			}
		}
	})
}

// BenchmarkPlaceOnDevices moves pods that each claim a GPU, in a cluster that has few to spare.
func BenchmarkPlaceOnDevices(b *testing.B) {
	const nodes, gpus = 500, 8
	v := view.New()
	claiming := wanting(v, "large", gpuOf("l"))
	for i := range nodes {
		name := fmt.Sprintf("node-%04d", i)
		v.SetNode(node(name, "east"))
		equip(v, name, slices.Repeat([]string{"l"}, gpus)...)
		for j := range gpus * min(i%50, 1) {
			v.SetPod(replica(fmt.Sprint("train-", i), j, name, claiming))
		}
	}
	s, pods := NewScheduler(v, 1), slices.Collect(v.Pods())
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		pod := *pods[i%len(pods)]
		v.DeletePod(pod.Key)
		pod.Node = s.Place(&pod).Name
		v.SetPod(&pod)
	}
}
