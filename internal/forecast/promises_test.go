package forecast

import (
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// evict carries out an eviction or a deletion, and checks that the policy allows what that costs.
func (o *ordeal) evict(a *rollout.Action) error {
	pod := o.w.live(a.Pod)
	if pod == nil || pod.Stopping() {
		return nil
	}
	if a.Verb == rollout.DeletePod {
		o.checkDeletion(pod)
		o.w.stop(pod)
	} else {
		err := o.admit(pod, false)
		if err == nil {
			err = o.w.evict(pod)
		}
		if err != nil {
			o.refused[pod.UID] = true
			return err
		}
		if pod.Healthy() {
			o.checkDisruption(pod.Budgets(), "evicting "+pod.Name)
		}
	}
	if job, counts := o.Jobs[pod.Workload.Key]; counts {
		if job.Retries--; job.Retries < 0 {
			if o.policy.WaitFor == nil {
				o.fatalf("evicting %s fails its Job for good", pod.Name)
			}
			o.harm = append(o.harm, pod.String())
		}
		job.Retries = max(job.Retries, 0)
		o.Jobs[pod.Workload.Key] = job
	}
	o.bringBack(pod)
	return nil
}

func (o *ordeal) checkDeletion(pod *view.Pod) {
	switch {
	case o.policy.OnDrainTimeout != v1alpha1.DrainTimeoutForce:
		o.fatalf("%s is deleted without Force", pod.Name)
	case pod.Workload.Kind == "VM" && !pod.Pending:
		o.fatalf("deleting %s kills a VM", pod.Name)
	case !o.refused[pod.UID]:
		o.fatalf("%s is deleted, and its eviction was never tried", pod.Name)
	}
	o.harm = append(o.harm, pod.String())
}

// checkDisruption counts a pod on a node that is being updated as down, whatever its status says.
func (o *ordeal) checkDisruption(budgets []*view.DisruptionBudget, act string) {
	for _, b := range budgets {
		serving := 0
		for pod := range b.Pods() {
			if pod.Healthy() && !o.updating[pod.Node] {
				serving++
			}
		}
		// An operator may have raised its budget since the runner looked.
		if serving < b.Desired && b.Name != "osd" && len(o.harm) == 0 {
			o.fatalf("%s leaves budget %s with %d pods, and it wants %d", act, b.Name, serving, b.Desired)
		}
	}
}

// checkUpdate is called as a node's update begins.
func (o *ordeal) checkUpdate(m *rollout.Member, node *view.Node) {
	if node == nil {
		return
	}
	o.updating[node.Name] = true
	for _, pod := range node.Pods() {
		// One that became ready only now was counted as down when the runner looked.
		if pod.Healthy() && o.w.now.Sub(pod.Created) > 4*o.w.times.start(pod) {
			o.checkDisruption(pod.Budgets(), "updating "+node.Name)
		}
	}
	delete(o.updating, node.Name)
	if volumes := o.LocalVolumes()[node.Name]; len(volumes) > 0 && (o.expect == rollout.ExpectReplace || m.Retires()) {
		if !o.policy.DeleteLocalVolumes {
			o.fatalf("%s is destroyed with volume %s", node.Name, volumes[0].Name)
		}
		o.harm = append(o.harm, volumes[0].Name)
	}
}

func (o *ordeal) checkPromisesAtEnd(verdict *rollout.EndState) {
	if o.calm && verdict.Outcome != rollout.Complete {
		o.fatalf("kubectl would have got through, and the rollout is %s: %+v", verdict.Outcome, verdict.Blockers)
	}
	if o.calm {
		o.met["calm end"] = true
	}
	members, _ := o.state.Stored(nil)
	for _, object := range o.harm {
		o.met["loss"] = true
		if !slices.ContainsFunc(rollout.LossesOf(members), func(l rollout.Loss) bool { return l.Object == object }) {
			o.fatalf("%s was lost unnamed", object)
		}
	}
	for _, m := range members {
		node := o.Node(m.Node)
		switch {
		case m.Phase != rollout.Done || node == nil || m.Successor != "":
		case o.kind == rollout.Remove:
			if len(o.LocalVolumes()[node.Name]) > 0 && !o.policy.DeleteLocalVolumes {
				o.fatalf("%s may be removed with its volume", m.Name)
			}
		case o.updating[node.Name]:
			o.fatalf("%s is done before its reboot", m.Name)
		case o.doomed[m.Name] == 3 && m.CapacityBefore != nil && len(node.Allocatable.Extended) == 0:
			o.fatalf("%s is done without its GPUs", m.Name)
		case verdict.Outcome == rollout.Complete && !node.Ready && !o.flapping[node.Name]:
			o.fatalf("the rollout is complete while %s is not Ready", m.Name)
		}
	}
}
