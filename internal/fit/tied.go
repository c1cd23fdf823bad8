package fit

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/view"
)

// Tied reports whether a running pod could go to no other node, however much room there were and
// whichever nodes were up. Its own node is then the only place for its replacement.
func Tied(v *view.View, pod *view.Pod) bool {
	p := probe{scene: scene{view: v, settled: true}}
	p.lift(pod)
	p.aim(pod)
	for index, node := range v.Nodes() {
		if node.Name != pod.Node && p.suits(index, node) {
			return false
		}
	}
	return true
}

// suits is check without what passes: a lack of room, and a node's being down.
func (p *probe) suits(index int, node *view.Node) bool {
	if !p.selection.Has(index) {
		return false
	}
	for i := range p.volumes {
		if !p.volumes[i].reaches(node) {
			return false
		}
	}
	for i := range node.Taints {
		taint := &node.Taints[i]
		lasting := taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
		if lasting && !p.flock.Needs.Tolerates(taint) {
			return false
		}
	}
	return p.takenPort(node) == nil && p.checkNeighbours(index).cause == none
}
