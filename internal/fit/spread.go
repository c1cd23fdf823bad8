package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/view"
)

// spread is a DoNotSchedule constraint, counted.
type spread struct {
	*tally
	// most is how many pods a domain may hold and still take this one.
	most int32
}

// inclusion says which nodes a spread constraint looks at.
type inclusion struct {
	// topologies are those whose labels a node must all have.
	topologies           []*view.Topology
	byAffinity, byTaints bool
}

func (p *probe) countSpreads() {
	p.spreads = p.spreads[:0]
	topologies := p.spreadTopologies(corev1.DoNotSchedule)
	for i := range p.flock.Needs.Spread {
		constraint := &p.flock.Needs.Spread[i]
		if constraint.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		peers, included := p.flock.SpreadSelector(i), inclusionOf(constraint, topologies)
		s := spread{tally: p.countPeers(constraint.TopologyKey, peers, included)}
		s.most = p.fewest(s.tally, included, constraint.MinDomains) + constraint.MaxSkew
		if p.flock.SelectedBy(peers) {
			s.most--
		}
		p.spreads = append(p.spreads, s)
	}
}

func (p *probe) spreadTopologies(action corev1.UnsatisfiableConstraintAction) []*view.Topology {
	var topologies []*view.Topology
	for i := range p.flock.Needs.Spread {
		if constraint := &p.flock.Needs.Spread[i]; constraint.WhenUnsatisfiable == action {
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

func (p *probe) includes(in inclusion, index int) bool {
	if !inAll(in.topologies, index) || in.byAffinity && !p.selection.Has(index) {
		return false
	}
	if !in.byTaints {
		return true
	}
	// A cordon brings a taint with it, which the View may not show yet.
	node := p.view.Nodes()[index]
	cordoned := node.Cordoned() || p.isClosed(index)
	return (!cordoned || p.flock.Needs.ToleratesCordon()) && p.flock.Needs.Untolerated(node.Taints, nil) == nil
}

func (p *probe) countPeers(key string, peers *view.PodSelector, included inclusion) *tally {
	t := p.tallies.take(p.view.Topology(key))
	// The scheduler counts no pod for an empty selector.
	if peers.Empty() {
		return t
	}
	for _, flock := range p.flocksAmong(peers) {
		for node, pods := range p.census(flock, false) {
			if p.includes(included, node) {
				t.add(node, pods)
			}
		}
	}
	return t
}

// fewest returns the count of the emptiest domain with an included node; 0 if there are fewer
// such domains than minDomains.
func (p *probe) fewest(t *tally, included inclusion, minDomains *int32) int32 {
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
