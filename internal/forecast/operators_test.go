package forecast

import (
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// operators says which kinds of operator a random cluster runs.
type operators struct {
	// agents have a budget for each node that opens after the cordon, and disks one that closes between nodes.
	agents, vms, disks bool
	// recovered is when the disks' data is whole again.
	recovered time.Time
}

func (h *hazard) drawOperators() {
	if h.agents = h.oneIn(5); h.agents {
		for _, node := range slices.Clone(h.Nodes()) {
			h.nodeAgent(node.Name)
		}
	}
	if h.vms = h.oneIn(5); h.vms {
		h.vm("vm", h.someNode())
	}
	// A pinned pod does not outlive its machine.
	stays := h.expect != rollout.ExpectReplace && h.policy.MaxSurge == nil
	if h.operators.disks = h.oneIn(4) && (stays || !h.calm); h.operators.disks {
		h.fixture.disks("n0 n1 n2")
	}
}

// operate is a turn of the operators, which come round every second or two.
func (o *ordeal) operate() {
	if o.agents {
		for _, node := range slices.Clone(o.Nodes()) {
			o.operateAgent(node)
		}
	}
	if o.operators.disks {
		o.operateDisks()
	}
	if o.agents || o.operators.disks {
		o.w.after(time.Second+o.upTo(time.Second), o.operate)
	}
}

// operateAgent deletes a node's budget once the node is cordoned and the other pods have gone.
func (o *ordeal) operateAgent(node *view.Node) {
	name := "agent-" + node.Name
	busy := slices.ContainsFunc(node.Pods(), func(p *view.Pod) bool {
		return len(p.Needs.Tolerations) == 0 && p.Movable() && p.Workload.Name != name && p.Labels["app"] != "osd"
	})
	runs := slices.ContainsFunc(node.Pods(), func(p *view.Pod) bool { return p.Workload.Name == name && p.Healthy() })
	switch guarded := o.Budget(inShop(name)) != nil; {
	case guarded && node.Cordoned() && !busy:
		o.met["budget opened"] = true
		o.DeleteBudget(inShop(name))
	case !guarded && !node.Cordoned() && runs:
		o.budget(name, name, 0)
		o.Budget(inShop(name)).UID = o.w.id()
	}
}

// operateDisks closes the budget while a disk is down, and keeps it closed for a while after.
func (o *ordeal) operateDisks() {
	b := o.Budget(inShop("osd"))
	if b.HealthyPods() < b.Expected {
		o.met["recovery"], o.recovered = true, o.w.now.Add(10*time.Second)
	}
	desired := b.Expected - 1
	if o.w.now.Before(o.recovered) {
		desired++
	}
	if desired != b.Desired {
		b.Desired, b.Generation = desired, b.Generation+1
		o.w.observe(b)
	}
}

// admit is the webhook of the VMs' operator.
func (o *ordeal) admit(asked *view.Pod, dryRun bool) error {
	pod := o.w.live(asked)
	if pod == nil || pod.Workload.Kind != "VM" || pod.Stopping() || pod.Pending {
		return nil
	}
	if !dryRun {
		o.met["VM moved"] = true
		o.w.migrate(pod)
	}
	return rollout.ErrWebhookDenied
}

// bringBack does what the scheduler may do with a pod that tolerates the cordon.
func (o *ordeal) bringBack(old *view.Pod) {
	for _, pod := range slices.Clone(o.Replicas(old.Workload)) {
		if pod.Created.Equal(o.w.now) && pod.Node != "" && len(pod.Needs.Tolerations) > 0 && strings.Contains(pod.Name, "~") && o.oneIn(2) {
			o.met["pod came back"] = true
			o.w.edit(pod, func(p *view.Pod) { p.Node = old.Node })
		}
	}
}

// flap makes a node NotReady for some seconds.
func (o *ordeal) flap(name string) {
	if node := o.Node(name); node == nil || !node.Ready || o.updating[name] {
		return
	}
	o.logf("%s flaps", name)
	o.met["flap"], o.flapping[name] = true, true
	o.editNode(name, func(n *view.Node) { n.Ready = false })
	o.w.after(3*time.Second+o.upTo(15*time.Second), func() {
		if node := o.Node(name); node != nil && o.flapping[name] && !o.silent[name] {
			o.editNode(name, func(n *view.Node) { n.Ready = true })
			for _, pod := range slices.Clone(node.Pods()) {
				if pod.Stopping() {
					o.w.remove(pod)
				}
			}
			o.w.roomAppeared()
		}
		delete(o.flapping, name)
	})
}

// rebootLate follows a command that has returned: with no reboot, or with one that begins up to 70 s later.
// The Node reads Ready for 45 s after its kubelet has stopped.
func (o *ordeal) rebootLate(m *rollout.Member, name string, back func()) {
	if o.oneIn(4) && o.Node(name).Ready {
		back()
		return
	}
	o.met["late reboot"] = true
	o.w.after(o.upTo(70*time.Second), func() {
		o.logf("%s stops", name)
		o.silent[name], m.Drained = true, o.w.now.Add(o.upTo(80*time.Second))
		o.w.after(45*time.Second, func() {
			if o.silent[name] {
				o.editNode(name, func(n *view.Node) { n.Ready = false })
			}
		})
		o.w.update(m, back)
	})
}

// heartbeat returns the last renewal of a node's Lease, by a clock that is an hour ahead.
func (o *ordeal) heartbeat(name string) time.Time {
	if !o.heartbeats {
		return time.Time{}
	}
	if !o.silent[name] {
		o.renewed[name] = o.w.now.Truncate(10 * time.Second).Add(time.Hour)
	} else if o.renewed[name].IsZero() {
		o.renewed[name] = epoch
	}
	return o.renewed[name]
}
