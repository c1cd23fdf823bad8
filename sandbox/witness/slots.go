package witness

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/sandbox/machine"
)

type nodeBudget struct {
	Budget
	selector labels.Selector
}

func (b nodeBudget) selects(node *corev1.Node) bool {
	return b.selector.Matches(labels.Set(node.Labels))
}

// slot is the place of a Node that the cluster had at the start.
type slot struct {
	// node is the last version of the Node that holds, or held, the slot.
	node   *corev1.Node
	vacant bool
	// turn points into Report.Turns while inTurn.
	turn   int
	inTurn bool
}

func (s *slot) down() bool { return s.vacant || !usable(s.node) }

// slots follows Nodes through their replacement.
type slots struct {
	budgets []nodeBudget
	all     []*slot
	// spares are usable Nodes that came later and hold no slot. They count nowhere.
	spares []*corev1.Node
}

func (s *slots) add(node *corev1.Node) { s.all = append(s.all, &slot{node: node}) }

func (s *slots) heldBy(name string) *slot {
	for _, slot := range s.all {
		if !slot.vacant && slot.node.Name == name {
			return slot
		}
	}
	return nil
}

func (s *slots) update(node *corev1.Node, deleted bool) {
	s.spares = slices.DeleteFunc(s.spares, func(spare *corev1.Node) bool { return spare.Name == node.Name })
	if slot := s.heldBy(node.Name); slot != nil {
		slot.node, slot.vacant = node, deleted
	} else if !deleted && usable(node) {
		s.spares = append(s.spares, node)
	}
	s.spares = slices.DeleteFunc(s.spares, s.fillVacancy)
}

// fillVacancy gives the node the slot that had its name, or else one that it is equivalent to.
func (s *slots) fillVacancy(node *corev1.Node) bool {
	i := slices.IndexFunc(s.all, func(slot *slot) bool { return slot.vacant && slot.node.Name == node.Name })
	if i < 0 {
		i = slices.IndexFunc(s.all, func(slot *slot) bool { return slot.vacant && s.equivalent(slot.node, node) })
	}
	if i >= 0 {
		s.all[i].node, s.all[i].vacant = node, false
	}
	return i >= 0
}

func (s *slots) equivalent(a, b *corev1.Node) bool {
	return a.Labels[corev1.LabelTopologyZone] == b.Labels[corev1.LabelTopologyZone] &&
		!slices.ContainsFunc(s.budgets, func(budget nodeBudget) bool { return budget.selects(a) != budget.selects(b) })
}

// down names the Nodes of the budget's slots that are down.
func (s *slots) down(budget nodeBudget) []string {
	var names []string
	for _, slot := range s.all {
		if slot.down() && budget.selects(slot.node) {
			names = append(names, slot.node.Name)
		}
	}
	return names
}

// startable returns the slots that every budget would let go down now.
func (s *slots) startable() []*slot {
	open := slices.Clone(s.all)
	for _, budget := range s.budgets {
		if len(s.down(budget)) >= budget.Limit {
			open = slices.DeleteFunc(open, func(slot *slot) bool { return budget.selects(slot.node) })
		}
	}
	return open
}

func usable(node *corev1.Node) bool {
	return !stopped(node) && !node.Spec.Unschedulable && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// stopped asks the machine, as a Node reads Ready for a while after its kubelet has stopped.
func stopped(node *corev1.Node) bool { return metav1.HasLabel(node.ObjectMeta, machine.OffLabel) }
