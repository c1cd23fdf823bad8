package fit

import (
	"cmp"
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

func isAntiAffinity(term *view.Term) bool { return term.Required() && term.Anti }
func isAffinity(term *view.Term) bool     { return term.Required() && !term.Anti }

// countAntiAffinity counts anti-affinity in both directions: the pod's to others, and theirs to it.
func (p *checker) countAntiAffinity() {
	p.antiAffinity = p.antiAffinity[:0]
	for i := range p.group.Terms {
		if term := &p.group.Terms[i]; isAntiAffinity(term) {
			for _, group := range p.groupsMatching(term.Selector) {
				p.addPods(p.countsFor(&p.antiAffinity, term.TopologyKey), group, 1)
			}
		}
	}
	for _, term := range p.termsOn {
		// The terms of the pod's own group have been counted above.
		if isAntiAffinity(term.Term) && term.Group != p.group {
			p.addPods(p.countsFor(&p.antiAffinity, term.TopologyKey), term.Group, 1)
		}
	}
}

// countAffinity counts the pods that match all the required affinity terms at once, as the
// scheduler does.
func (p *checker) countAffinity() {
	p.affinity = p.affinity[:0]
	var sample *view.Term
	for i := range p.group.Terms {
		if term := &p.group.Terms[i]; isAffinity(term) {
			sample = term
			p.countsFor(&p.affinity, term.TopologyKey)
		}
	}
	if sample == nil {
		return
	}
	for _, group := range p.groupsMatching(sample.Selector) {
		if matchesAffinity(p.group, group) {
			for _, t := range p.affinity {
				p.addPods(t, group, 1)
			}
		}
	}
	p.firstOfGroup = !slices.ContainsFunc(p.affinity, (*domainCounts).nonZero) && matchesAffinity(p.group, p.group)
}

func matchesAffinity(group, other *view.PodGroup) bool {
	return !slices.ContainsFunc(group.Terms, func(term view.Term) bool { return isAffinity(&term) && !other.SelectedBy(term.Selector) })
}

// countsFor finds the counts of a topology key in a list that is in order of key, or adds one.
func (p *checker) countsFor(list *[]*domainCounts, key string) *domainCounts {
	i, found := slices.BinarySearchFunc(*list, key, func(t *domainCounts, key string) int { return cmp.Compare(t.Key, key) })
	if !found {
		*list = slices.Insert(*list, i, p.countsPool.take(p.view.Topology(key)))
	}
	return (*list)[i]
}

// addPods adds weight for each pod of a group. Affinity counts a stopping pod until it is gone.
func (p *checker) addPods(t *domainCounts, group *view.PodGroup, weight int32) {
	for node, pods := range p.podCounts(group, true) {
		t.add(node, pods*weight)
	}
}
