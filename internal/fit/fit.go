// Package fit decides whether a pod has somewhere to go, as kube-scheduler's filters would, and
// where the scheduler would put it.
//
// It is stricter than the scheduler in one way: a node that is cordoned or not Ready takes no
// pod, whatever the pod tolerates. It does not model preemption, the provisioning of unbound
// claims, volumes that are slow to detach, or other schedulers. Of devices it leaves out the
// constraints between them, and the capacity and counters that they share.
package fit

import (
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// Fits returns "" if pod could be scheduled now on node, which must be one of v's. Otherwise it
// gives the reason, in words that follow the node's name, such as "lacks 2 CPUs".
// A pod that is in v is not in its own way.
func Fits(v *view.View, pod *view.Pod, node *view.Node) string {
	p := checker{overlay: overlay{view: v}}
	p.removePod(pod)
	p.prepare(pod)
	return p.check(node.Index()).message(pod.Needs.Requests, 1)
}

// Tied reports whether a running pod could go to no other node, even if every node were up and had
// room. Its replacement can then run only on its own node.
func Tied(v *view.View, pod *view.Pod) bool {
	p := checker{overlay: overlay{view: v, ignoreStopping: true}}
	p.removePod(pod)
	p.prepare(pod)
	return !slices.ContainsFunc(v.Nodes(), func(node *view.Node) bool {
		return node.Name != pod.Node && p.selection.Has(node.Index()) &&
			!slices.ContainsFunc(p.volumes, func(mounted volume) bool { return !mounted.reaches(node) }) &&
			pod.Needs.Untolerated(node.Taints, view.IsConditionTaint) == nil &&
			p.takenPort(node) == nil && p.checkInterPod(node.Index()).cause == none
	})
}
