package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/view"
)

// spread is a DoNotSchedule constraint, counted.
type spread struct {
	*domainCounts
	// limit is how many pods a domain may hold and still take this one.
	limit int32
}

// inclusion says which nodes a spread constraint looks at.
type inclusion struct {
	// topologies are those whose labels a node must all have.
	topologies           []*view.Topology
	byAffinity, byTaints bool
}

func (p *checker) countSpreads() {
	p.spreads = p.spreads[:0]
	topologies := p.spreadTopologies(corev1.DoNotSchedule)
	for i := range p.group.Needs.Spread {
		constraint := &p.group.Needs.Spread[i]
		if constraint.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		selector, included := p.group.SpreadSelector(i), inclusionOf(constraint, topologies)
		s := spread{domainCounts: p.countMatching(constraint.TopologyKey, selector, included)}
		s.limit = p.fewest(s.domainCounts, included, constraint.MinDomains) + constraint.MaxSkew
		if p.group.SelectedBy(selector) {
			s.limit--
		}
		p.spreads = append(p.spreads, s)
	}
}

func (p *checker) spreadTopologies(action corev1.UnsatisfiableConstraintAction) []*view.Topology {
	var topologies []*view.Topology
	for i := range p.group.Needs.Spread {
		if constraint := &p.group.Needs.Spread[i]; constraint.WhenUnsatisfiable == action {
			topologies = append(topologies, p.view.Topology(constraint.TopologyKey))
		}
	}
	return topologies
}

func inclusionOf(c *corev1.TopologySpreadConstraint, topologies []*view.Topology) inclusion {
	return inclusion{
		topologies: topologies,
		byAffinity: c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
		byTaints:   c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
	}
}

func inAll(topologies []*view.Topology, node int) bool {
	return !slices.ContainsFunc(topologies, func(t *view.Topology) bool { return t.Of(node) < 0 })
}

func (p *checker) includes(in inclusion, index int) bool {
	if !inAll(in.topologies, index) || in.byAffinity && !p.selection.Has(index) {
		return false
	}
	if !in.byTaints {
		return true
	}
	// A cordon brings a taint with it, which the View may not show yet.
	node := p.view.Nodes()[index]
	cordoned := node.Cordoned() || p.isClosed(index)
	return (!cordoned || p.group.Needs.ToleratesCordon()) && p.group.Needs.Untolerated(node.Taints, nil) == nil
}

func (p *checker) countMatching(key string, selector *view.PodSelector, included inclusion) *domainCounts {
	t := p.countsPool.take(p.view.Topology(key))
	// The scheduler counts no pod for an empty selector.
	if selector.Empty() {
		return t
	}
	for _, group := range p.groupsMatching(selector) {
		for node, pods := range p.podCounts(group, false) {
			if p.includes(included, node) {
				t.add(node, pods)
			}
		}
	}
	return t
}

// fewest returns the count of the emptiest domain with an included node; 0 if there are fewer
// such domains than minDomains.
func (p *checker) fewest(t *domainCounts, included inclusion, minDomains *int32) int32 {
	fewest, domains := int32(math.MaxInt32), int32(0)
	for domain := range t.Len() {
		if count := t.counts[domain]; count > 0 {
			fewest, domains = min(fewest, count), domains+1
		} else if slices.ContainsFunc(t.Members(domain), func(node int32) bool { return p.includes(included, int(node)) }) {
			return 0
		}
	}
	if domains == 0 || minDomains != nil && domains < *minDomains {
		return 0
	}
	return fewest
}
