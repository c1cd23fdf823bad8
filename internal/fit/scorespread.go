package fit

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/view"
)

// The skews of the constraints that the scheduler gives replicas that state none.
const (
	defaultHostSkew = 3
	defaultZoneSkew = 5
)

// preference is a ScheduleAnyway constraint, counted.
type preference struct {
	*domainCounts
	maxSkew int32
	// perPod is the cost of each pod in a domain; it grows with the number of domains.
	perPod float64
}

func (s *Scheduler) scoreSpread(pod *view.Pod) {
	// A node that lacks a label of a stated constraint scores 0. The defaults ask for no label.
	required := s.spreadTopologies(corev1.ScheduleAnyway)
	preferences := s.preferences(pod, required)
	if len(preferences) == 0 {
		return
	}
	for i := range preferences {
		preferences[i].perPod = math.Log(float64(s.feasibleDomains(preferences[i].Topology, required) + 2))
	}
	lowest, highest := int64(math.MaxInt64), int64(0)
	for i, node := range s.feasible {
		if s.raw[i] = -1; inAll(required, node) {
			s.raw[i] = spreadCost(preferences, node)
			lowest, highest = min(lowest, s.raw[i]), max(highest, s.raw[i])
		}
	}
	for i, raw := range s.raw {
		switch {
		case raw == lowest:
			s.totals[i] += spreadWeight * maxScore
		case raw > lowest:
			s.totals[i] += spreadWeight * (maxScore * (highest + lowest - raw) / highest)
		}
	}
}

func (s *Scheduler) preferences(pod *view.Pod, required []*view.Topology) []preference {
	if len(pod.Needs.Spread) == 0 && spreadByDefault(pod.Workload.Kind) && !s.group.SiblingSelector().Empty() {
		included := inclusion{byAffinity: true}
		return []preference{
			{domainCounts: s.countMatching(corev1.LabelHostname, s.group.SiblingSelector(), included), maxSkew: defaultHostSkew},
			{domainCounts: s.countMatching(corev1.LabelTopologyZone, s.group.SiblingSelector(), included), maxSkew: defaultZoneSkew},
		}
	}
	var preferences []preference
	for i := range pod.Needs.Spread {
		if c := &pod.Needs.Spread[i]; c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			counted := s.countMatching(c.TopologyKey, s.group.SpreadSelector(i), inclusionOf(c, required))
			preferences = append(preferences, preference{domainCounts: counted, maxSkew: c.MaxSkew})
		}
	}
	return preferences
}

func spreadByDefault(kind string) bool {
	return kind == "Deployment" || kind == "ReplicaSet" || kind == "StatefulSet" || kind == "ReplicationController"
}

// feasibleDomains counts the domains of the feasible nodes. Nodes without the label make one more.
func (s *Scheduler) feasibleDomains(topology *view.Topology, required []*view.Topology) int {
	if topology.Key == corev1.LabelHostname && len(required) == 0 {
		return len(s.feasible)
	}
	seen, unlabelled := s.countsPool.take(topology), 0
	for _, node := range s.feasible {
		if !inAll(required, node) {
			continue
		}
		if seen.add(node, 1); topology.Of(node) < 0 {
			unlabelled = 1
		}
	}
	return len(seen.touched) + unlabelled
}

func spreadCost(preferences []preference, node int) int64 {
	var cost float64
	for i := range preferences {
		p := &preferences[i]
		if domain := p.Of(node); domain >= 0 {
			cost += float64(p.counts[domain])*p.perPod + float64(p.maxSkew-1)
		}
	}
	return int64(cost + 0.5)
}
