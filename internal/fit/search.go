package fit

import "poolwright.dev/poolwright/internal/view"

// search is the circumstances in which a Planner looks for a node.
type search struct {
	// source is the node being evacuated, or -1.
	source int
	allow  func(*view.Node) bool
	// tentative is set once bookings have been made that may be cancelled.
	tentative bool
}

// place books the first node that takes pod, going on from the last that took one.
func (p *Planner) place(pod *view.Pod, s search) (booking, bool) {
	if p.cursors == nil {
		p.tour, p.cursors, p.deadEnds = tourOf(len(p.view.Nodes())), map[*view.Selection]int{}, map[*view.PodGroup]*deadEnd{}
	}
	p.aim(pod)
	node := p.find(s)
	if node < 0 {
		return booking{}, false
	}
	b := booking{pod, p.flock, node}
	p.book(b)
	return b, true
}

func (p *Planner) find(s search) int {
	if end := p.deadEnds[p.flock]; end != nil {
		if end.untried >= 0 && p.consider(end.untried, s).cause == none {
			return end.untried
		}
		return -1
	}
	node, lasting := p.cursors[p.selection], !s.tentative
	for step := range p.tour.nodes {
		r := p.consider(node, s)
		if r.cause == none {
			if step > 0 {
				p.cursors[p.selection] = node
			}
			return node
		}
		node, lasting = p.tour.after(node), lasting && !r.passing
	}
	if lasting {
		p.deadEnds[p.flock] = &deadEnd{untried: s.source}
	}
	return -1
}

func (p *Planner) consider(node int, s search) refusal {
	r := p.check(node)
	if r.cause == none && s.allow != nil && !s.allow(p.view.Nodes()[node]) {
		return refusal{cause: disallowed, passing: true}
	}
	return r
}

// explain says why the other nodes refuse a pod that could not be placed.
func (p *Planner) explain(pod *view.Pod, s search) string {
	end := p.deadEnds[p.view.PodGroupOf(pod)]
	if end != nil && end.constraint != "" {
		return end.constraint
	}
	p.aim(pod)
	var reasons refusals
	for node := range p.tour.nodes {
		if node != s.source {
			reasons.add(p.consider(node, s))
		}
	}
	constraint := reasons.words(pod.Needs.Requests)
	if end != nil {
		end.constraint = constraint
	}
	return constraint
}

// tour visits every node once in long strides. Names cluster by pool and by zone, so a walk in
// their order would pass thousands of like nodes before it met another kind.
type tour struct{ nodes, stride int }

func tourOf(nodes int) tour {
	// Strides of the golden ratio leave the most even gaps.
	stride := max(1, nodes*618/1000)
	for gcd(stride, nodes) > 1 {
		stride++
	}
	return tour{nodes, stride}
}

func (t tour) after(node int) int {
	if node += t.stride; node >= t.nodes {
		node -= t.nodes
	}
	return node
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
