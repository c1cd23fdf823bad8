package rollout

import (
	"slices"

	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
)

// bulkBacklog is the number of pods on the move from which they are booked in bulk, if room is ample.
const bulkBacklog = 256

// room is the cluster's free capacity, less what the pods already on the move will take.
type room struct {
	*fit.Planner
	// outdated holds the nodes that are still to be drained.
	outdated map[*view.Node]bool
}

func (s *step) room() *room {
	if s.queue.room != nil {
		return s.queue.room
	}
	r := &room{Planner: fit.NewPlanner(s.v)}
	var draining []int
	var asked view.Resources
	for i, m := range s.members {
		if !m.Phase.InFlight() || m.Released || s.holders[i] == nil {
			continue
		}
		if r.Close(s.holders[i].Name); m.Phase == Draining {
			draining, asked = append(draining, i), asked.Plus(s.holders[i].Load().Requested)
		}
	}
	unscheduled := slices.DeleteFunc(slices.Clone(s.v.Unscheduled()), func(pod *view.Pod) bool { return pod.Daemon || pod.Stopping() })
	for _, pod := range unscheduled {
		asked = asked.Plus(pod.Needs.Requests)
	}
	bulk := asked.Pods > bulkBacklog && s.ampleFor(asked)
	reserve := func(pods []*view.Pod) {
		for _, pod := range pods {
			if !bulk || pod.Needs.Choosy() {
				r.Reserve(pod)
			}
		}
	}
	for _, i := range draining {
		if !bulk || s.holders[i].Load().Choosy {
			reserve(s.podsToPlace(i))
		}
	}
	reserve(unscheduled)
	s.queue.room = r
	return r
}

// needsRoom reports whether a replacement for the pod is still to be placed.
func (s *step) needsRoom(m *Member, pod *view.Pod) bool {
	if !pod.Movable() || pod.Workload.Kind == "" || pod.Detached != "" {
		return false
	}
	if pod.Stopping() {
		// Other controllers replace a pod as soon as it begins to stop.
		return pod.Workload.Kind == "StatefulSet"
	}
	return pod.Workload.Kind != "Job" || !s.policyOf(m).Protects(pod)
}

// ampleFor reports whether the untainted nodes have half as much room again as is asked for.
func (s *step) ampleFor(asked view.Resources) bool {
	cpu, memory, pods := asked.MilliCPU*3/2, asked.Memory*3/2, asked.Pods*3/2
	for _, node := range s.v.Nodes() {
		untainted := len(node.Taints) == 0 || len(node.Taints) == 1 && node.Marks.Has(view.Outdated)
		if !untainted || down(node, nil) {
			continue
		}
		free := node.Free()
		if cpu, memory, pods = cpu-free.MilliCPU, memory-free.Memory, pods-free.Pods; max(cpu, memory, pods) <= 0 {
			return true
		}
	}
	return false
}

// findRoom books room for the pods of a member, and reports whether it may start.
func (s *step) findRoom(i int) bool {
	m, node := s.members[i], s.holders[i]
	g := &s.queue.gates[m.Target]
	if node == nil {
		return true
	}
	if g.surges {
		// Waiting for room on updated nodes is what makes pods move once.
		if s.evacuate(i, s.updated) == nil {
			return true
		}
		if g.spares || s.inFlight > 0 {
			return false
		}
	}
	if s.policyOf(m).AllowPending && !g.surges {
		return true
	}
	return s.evacuate(i, nil) == nil || s.policyOf(m).AllowPending
}

func (s *step) evacuate(i int, allow func(*view.Node) bool) *fit.Misfit {
	return s.room().Evacuate(s.holders[i], s.podsToPlace(i), allow)
}

func (s *step) podsToPlace(i int) []*view.Pod {
	var pods []*view.Pod
	for _, pod := range s.holders[i].Pods() {
		if s.needsRoom(s.members[i], pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// updated reports whether a node will not be drained later in this rollout.
func (s *step) updated(node *view.Node) bool {
	r := s.room()
	if r.outdated == nil {
		r.outdated = map[*view.Node]bool{}
		for i, m := range s.members {
			r.outdated[s.holders[i]] = m.Phase == Pending
		}
	}
	return !r.outdated[node]
}
