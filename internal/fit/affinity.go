package fit

import (
	"cmp"
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

func repels(term *view.Term) bool   { return term.Required() && term.Anti }
func attracts(term *view.Term) bool { return term.Required() && !term.Anti }

// countRepulsions counts anti-affinity in both directions: the pod's to others, and theirs to it.
func (p *probe) countRepulsions() {
	p.repulsions = p.repulsions[:0]
	for i := range p.flock.Terms {
		if term := &p.flock.Terms[i]; repels(term) {
			for _, flock := range p.flocksAmong(term.Selector) {
				p.weigh(p.tallyFor(&p.repulsions, term.TopologyKey), flock, 1)
			}
		}
	}
	for _, term := range p.termsOn {
		// What the pod's own flock holds against it has been counted above.
		if repels(term.Term) && term.Group != p.flock {
			p.weigh(p.tallyFor(&p.repulsions, term.TopologyKey), term.Group, 1)
		}
	}
}

// countAttractions counts the pods that match all the required affinity terms at once, as the
// scheduler does.
func (p *probe) countAttractions() {
	p.attractions = p.attractions[:0]
	var sample *view.Term
	for i := range p.flock.Terms {
		if term := &p.flock.Terms[i]; attracts(term) {
			sample = term
			p.tallyFor(&p.attractions, term.TopologyKey)
		}
	}
	if sample == nil {
		return
	}
	for _, flock := range p.flocksAmong(sample.Selector) {
		if attractedBy(p.flock, flock) {
			for _, t := range p.attractions {
				p.weigh(t, flock, 1)
			}
		}
	}
	p.pioneer = !slices.ContainsFunc(p.attractions, (*tally).nonZero) && attractedBy(p.flock, p.flock)
}

func attractedBy(flock, other *view.PodGroup) bool {
	return !slices.ContainsFunc(flock.Terms, func(term view.Term) bool { return attracts(&term) && !other.SelectedBy(term.Selector) })
}

// tallyFor finds the tally of a topology key in a list that is in order of key, or adds one.
func (p *probe) tallyFor(list *[]*tally, key string) *tally {
	i, found := slices.BinarySearchFunc(*list, key, func(t *tally, key string) int { return cmp.Compare(t.Key, key) })
	if !found {
		*list = slices.Insert(*list, i, p.tallies.take(p.view.Topology(key)))
	}
	return (*list)[i]
}

// weigh adds weight for each pod of a flock. Affinity counts a pod until it is gone.
func (p *probe) weigh(t *tally, flock *view.PodGroup, weight int32) {
	for node, pods := range p.census(flock, true) {
		t.add(node, pods*weight)
	}
}
