package forecast

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

func (w *fakeCluster) setMarks(a *rollout.Action) error {
	switch node := w.v.Node(a.Node.Name); {
	case node == nil:
	case node.Version != a.Node.Version:
		return rollout.ErrStale
	case a.ForMaintenance:
		w.setNode(node.WithMaintenance(a.Maintenance, a.Marks))
	case !node.Marked(a.Marks):
		w.setNode(node.WithMarks(a.Marks))
	}
	return nil
}

func (w *fakeCluster) setNode(node *view.Node) {
	node.Version++
	if w.v.SetNode(node); node.Cordoned() {
		return
	}
	for _, pod := range w.awaitingUncordon[node.Name] {
		w.recreate(pod)
	}
	delete(w.awaitingUncordon, node.Name)
	w.roomAppeared()
}

func (w *fakeCluster) setMachine(machine view.Machine) {
	w.machines[machine.ID], w.machinesSynced = machine, false
}

func (w *fakeCluster) nodeOf(m *rollout.Member) *view.Node {
	if m.Machine != "" {
		return w.v.NodeOfMachine(m.Machine)
	}
	return w.v.Node(m.Node)
}

// update does the provider's or the command's work on a drained member.
func (w *fakeCluster) update(m *rollout.Member, done func()) {
	if m.Retires() {
		w.retire(m)
		done()
		return
	}
	like := w.templateFor(m)
	w.after(m.Drained.Add(w.times.update()).Sub(w.now), func() {
		switch {
		case w.spec.Targets[m.Target].Expect != rollout.ExpectReplace:
			w.bootMachine(m.Machine, w.nodeOf(m), like)
		case m.Successor == "":
			w.retire(m)
			w.add(m, like)
		case m.Machine == "":
			w.bootMachine("", w.v.Node(m.Successor), like)
		default:
			w.bootMachine(m.Successor, w.v.NodeOfMachine(m.Successor), like)
		}
		done()
	})
}

// templateFor returns a Node like the one that the member will have.
func (w *fakeCluster) templateFor(m *rollout.Member) *view.Node {
	if node := w.nodeOf(m); node != nil {
		return node
	}
	for _, machine := range w.v.Machines() {
		if node := w.v.NodeOfMachine(machine.ID); node != nil && machine.Group == m.Group {
			return node
		}
	}
	return &view.Node{Name: m.Name, Labels: m.Labels}
}

// bootMachine brings a machine up on the new version, with a Node like the given one if it has none.
func (w *fakeCluster) bootMachine(id string, node, like *view.Node) {
	if machine, listed := w.machines[id]; listed {
		machine.State, machine.Outdated, machine.Version = view.MachineRunning, false, w.id()
		w.setMachine(machine)
	}
	if node == nil {
		node = w.nodeLike(like, id)
	}
	renewed := *node
	renewed.Ready, renewed.BootID = true, w.id()
	renewed.Taints = slices.DeleteFunc(slices.Clone(node.Taints), view.IsConditionTaint)
	w.setNode(&renewed)
	w.startDaemons(w.v.Node(renewed.Name))
}

func (w *fakeCluster) nodeLike(like *view.Node, machine string) *view.Node {
	node := like.WithMarks(0)
	node.UID, node.Machine, node.Created, node.Marks = w.id(), machine, w.now, 0
	node.Name, node.Labels = like.Name+node.UID, maps.Clone(like.Labels)
	if _, named := node.Labels[corev1.LabelHostname]; named {
		node.Labels[corev1.LabelHostname] = node.Name
	}
	return node
}

// startDaemons gives a node that has just come up its DaemonSets' pods, ready: the update time includes them.
func (w *fakeCluster) startDaemons(node *view.Node) {
	for _, pod := range slices.Clone(node.Pods()) {
		switch {
		case pod.Stopping() && w.now.After(pod.StopBy):
			w.remove(pod)
		case pod.Daemon && !pod.Ready:
			w.edit(pod, func(p *view.Pod) { p.Ready, p.Pending, p.Failing = true, false, false })
		}
	}
	for _, name := range w.v.MissingDaemonSets(node) {
		namespace, name, _ := strings.Cut(name, "/")
		owner := view.Workload{Kind: "DaemonSet", Key: view.Key{Namespace: namespace, Name: name}}
		pod := view.Pod{Key: owner.Key, Workload: owner, Needs: w.v.DaemonSets[owner.Key].Needs}
		if others := w.v.Replicas(owner); len(others) > 0 {
			pod.Labels = others[0].Labels
		}
		pod.UID, pod.Node, pod.Created, pod.Daemon, pod.Ready = w.id(), node.Name, w.now, true, true
		pod.Name += pod.UID
		w.v.SetPod(&pod)
	}
}

// add makes a new machine in the member's group.
func (w *fakeCluster) add(m *rollout.Member, like *view.Node) {
	id := ""
	if m.Machine != "" {
		id = m.Machine + w.id()
		w.setMachine(view.Machine{ID: id, Group: m.Group, Labels: like.Labels})
	}
	w.bootMachine(id, nil, like)
}

// grow brings a group to the size that a retiring member asks for.
func (w *fakeCluster) grow(m *rollout.Member) {
	size, like := 0, w.templateFor(m)
	for _, machine := range w.machines {
		if machine.Group == m.Group && machine.State != view.MachineGone {
			size++
		}
	}
	for ; size < m.GroupSize; size++ {
		id := m.Machine + w.id()
		w.setMachine(view.Machine{ID: id, Group: m.Group, Labels: like.Labels, State: view.MachineBusy})
		w.after(w.times.update(), func() { w.bootMachine(id, nil, like) })
	}
}

func (w *fakeCluster) retire(m *rollout.Member) {
	if node := w.nodeOf(m); node != nil {
		w.removeNode(node.Name)
	}
	if m.Machine != "" {
		delete(w.machines, m.Machine)
		w.machinesSynced = false
	}
}

func (w *fakeCluster) removeNode(name string) {
	node := w.v.Node(name)
	if node == nil {
		return
	}
	pods := slices.Clone(node.Pods())
	w.v.DeleteNode(name)
	for _, pod := range pods {
		w.stop(pod)
		w.remove(pod)
	}
}
