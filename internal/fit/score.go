package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"poolwright.dev/poolwright/internal/view"
)

// Each plugin scores a node from 0 to maxScore, and has this weight in the default profile.
const (
	maxScore = 100

	taintWeight        = 3
	nodeAffinityWeight = 2
	spreadWeight       = 2
	podAffinityWeight  = 2
)

// What LeastAllocated charges a pod that requests nothing.
const (
	defaultMilliCPURequest = 100
	defaultMemoryRequest   = 200 << 20
)

// score fills totals. A plugin that would give every node the same score adds nothing.
func (s *Scheduler) score(pod *view.Pod) {
	n := len(s.feasible)
	s.totals, s.raw = slices.Grow(s.totals[:0], n)[:n], slices.Grow(s.raw[:0], n)[:n]
	requests := &pod.Needs.Requests
	for i, index := range s.feasible {
		node := s.view.Nodes()[index]
		s.totals[i] = leastAllocated(node, requests) + s.balancedAllocation(node, requests)
		s.raw[i] = intolerableSoftTaints(pod.Needs, node)
	}
	s.addNormalized(-taintWeight, 0)
	s.scoreNodeAffinity()
	s.scoreSpread(pod)
	s.scorePodAffinity()
}

// addNormalized adds the raw scores to the totals, scaled so that floor is 0 and the highest is maxScore.
func (s *Scheduler) addNormalized(weight, floor int64) {
	span := slices.Max(s.raw) - floor
	if span == 0 {
		return
	}
	for i, raw := range s.raw {
		s.totals[i] += weight * (maxScore * (raw - floor) / span)
	}
}

func intolerableSoftTaints(needs *view.Needs, node *view.Node) (count int64) {
	for i := range node.Taints {
		if taint := &node.Taints[i]; taint.Effect == corev1.TaintEffectPreferNoSchedule && !needs.Tolerates(taint) {
			count++
		}
	}
	return count
}

func leastAllocated(node *view.Node, requests *view.Resources) int64 {
	withoutCPU, withoutMemory := node.PodsWithoutRequests()
	if requests.MilliCPU == 0 {
		withoutCPU++
	}
	if requests.Memory == 0 {
		withoutMemory++
	}
	used := node.Requested()
	cpu := percentFree(node.Allocatable.MilliCPU, used.MilliCPU+requests.MilliCPU+withoutCPU*defaultMilliCPURequest)
	memory := percentFree(node.Allocatable.Memory, used.Memory+requests.Memory+withoutMemory*defaultMemoryRequest)
	return (cpu + memory) / 2
}

func percentFree(capacity, used int64) int64 {
	if used >= capacity {
		return 0
	}
	// Dividing floats is several times faster than dividing 64-bit integers, and exact enough.
	return int64(float64((capacity-used)*maxScore) / float64(capacity))
}

// balancedAllocation scores how much the pod would improve the balance between a node's CPU and memory.
func (s *Scheduler) balancedAllocation(node *view.Node, requests *view.Resources) int64 {
	if requests.MilliCPU == 0 && requests.Memory == 0 {
		return 0
	}
	used := node.Requested()
	after := balance(&node.Allocatable, used.MilliCPU+requests.MilliCPU, used.Memory+requests.Memory)
	if s.AbsoluteBalance {
		return after
	}
	return maxScore/2 + (maxScore/2+after-balance(&node.Allocatable, used.MilliCPU, used.Memory))/2
}

func balance(has *view.Resources, milliCPU, memory int64) int64 {
	if has.MilliCPU == 0 || has.Memory == 0 {
		return maxScore
	}
	cpuShare := float64(min(milliCPU, has.MilliCPU)) / float64(has.MilliCPU)
	memoryShare := float64(min(memory, has.Memory)) / float64(has.Memory)
	return int64((1 - math.Abs(cpuShare-memoryShare)/2) * maxScore)
}

func (s *Scheduler) scoreNodeAffinity() {
	preferred := s.group.Needs.NodeAffinity().PreferredDuringSchedulingIgnoredDuringExecution
	if len(preferred) == 0 {
		return
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(preferred)
	if err != nil {
		// A preference that cannot be read prefers no node.
		return
	}
	for i, index := range s.feasible {
		s.raw[i] = terms.Score(s.view.Nodes()[index].Stub())
	}
	s.addNormalized(nodeAffinityWeight, 0)
}

// scorePodAffinity weighs the pod's preferences, those of others for it, and their required affinity.
func (s *Scheduler) scorePodAffinity() {
	s.affinityScores = s.affinityScores[:0]
	for i := range s.group.Terms {
		if term := &s.group.Terms[i]; !term.Required() {
			for _, group := range s.groupsMatching(term.Selector) {
				s.addPods(s.countsFor(&s.affinityScores, term.TopologyKey), group, termWeight(term))
			}
		}
	}
	for _, term := range s.termsOn {
		if !isAntiAffinity(term.Term) {
			s.addPods(s.countsFor(&s.affinityScores, term.TopologyKey), term.Group, termWeight(term.Term))
		}
	}
	if len(s.affinityScores) == 0 {
		return
	}
	clear(s.raw)
	for _, t := range s.affinityScores {
		for i, node := range s.feasible {
			s.raw[i] += int64(t.at(node))
		}
	}
	s.addNormalized(podAffinityWeight, slices.Min(s.raw))
}

func termWeight(term *view.Term) int32 {
	const hardPodAffinityWeight = 1
	switch {
	case term.Required():
		return hardPodAffinityWeight
	case term.Anti:
		return -term.Weight
	}
	return term.Weight
}
