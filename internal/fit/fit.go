// Package fit decides whether a pod has somewhere to go, as kube-scheduler's filters would, and
// where the scheduler would put it.
//
// It is stricter than the scheduler in one way: a node that is cordoned or not Ready takes no
// pod, whatever the pod tolerates. It does not model preemption, the provisioning of unbound
// claims, volumes that are slow to detach, or other schedulers. Of devices it leaves out the
// constraints between them, and the capacity and counters that they share.
package fit

import "poolwright.dev/poolwright/internal/view"

// Fits returns "" if pod could be scheduled now on node, which must be one of v's. Otherwise it
// gives the reason, in words that follow the node's name, such as "lacks 2 CPUs".
// A pod that is in v is not in its own way.
func Fits(v *view.View, pod *view.Pod, node *view.Node) string {
	p := probe{scene: scene{view: v}}
	p.lift(pod)
	p.aim(pod)
	return p.check(node.Index()).words(pod.Needs.Requests, 1)
}
