package rollout

import (
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
)

const (
	// canaryLoad is how many pods a canary soaks with, where that many can go there.
	canaryLoad = 3
	// loadCandidates bounds the workloads that one decision tries.
	loadCandidates = 200

	// Unloaded is the Message of a canary to which no pod could be moved.
	Unloaded = "it soaks with only its DaemonSets, as no spare replica can move there"
)

// loadMove is the move of one replica to a canary. It is never changed.
type loadMove struct {
	// member is the one whose node the pod leaves.
	member int
	pod    *view.Pod
	// replicas is how many its workload had.
	replicas int
	began    time.Time
}

// load moves replicas to a canary one by one, and begins its soak once they have started. They come from the
// nodes that are still to be drained, whose taint steers them, so no pod moves that would have stayed.
func (s *step) load(i int, node *view.Node) {
	m := s.members[i]
	loading := slices.IndexFunc(s.members, s.loads)
	if loading != i || s.stopping() || s.halted() || s.state.Paused || s.followMove(m) {
		return
	}
	if !s.steered(node) && s.before(m.Ended.Add(transientTimeout)) {
		return
	}
	pods := slices.DeleteFunc(slices.Clone(node.Pods()), func(pod *view.Pod) bool { return !pod.Movable() || pod.Stopping() })
	if len(pods) < canaryLoad && m.Moves < canaryLoad && !slices.ContainsFunc(pods, func(pod *view.Pod) bool { return !pod.Ready }) {
		if move := s.nextMove(); move != nil {
			changed := s.change(i)
			changed.Moves, changed.scratch.move = m.Moves+1, move
			s.followMove(changed)
			return
		}
	}
	changed := s.change(i)
	if changed.Loaded, changed.scratch.move = s.now, nil; len(pods) == 0 {
		changed.Message = Unloaded
	}
}

// loads reports whether a member is an updated canary whose soak has yet to begin.
func (s *step) loads(m *Member) bool {
	return m.Canary && m.Phase == Done && !m.Soaked && m.Loaded.IsZero() && s.policyOf(m).Soak > 0 && s.soaks(m)
}

// steered reports whether the canary takes pods, and the pending nodes have their taint.
func (s *step) steered(canary *view.Node) bool {
	return !canary.Cordoned() && !canary.Marks.Has(view.Outdated) && !slices.ContainsFunc(s.members, func(m *Member) bool {
		node := s.nodeOf(m)
		return m.Phase == Pending && node != nil && !node.Marks.Has(view.Outdated)
	})
}

// followMove evicts the pod of a canary's move, and reports whether its replacement is still to start.
func (s *step) followMove(m *Member) bool {
	move := m.scratch.move
	if move == nil {
		return false
	}
	settled := 0
	for _, pod := range s.v.Replicas(move.pod.Workload) {
		switch {
		case pod.UID == move.pod.UID && !pod.Stopping():
			node := s.v.Node(pod.Node)
			if node == nil || !s.before(move.began.Add(transientTimeout)) {
				return false
			}
			s.evict(move.member, node, pod)
			return true
		case pod.Healthy() || pod.Failing && pod.Node != "":
			settled++
		}
	}
	return settled < move.replicas && s.before(move.began.Add(min(view.StartLimit, s.drainTimeout(m))))
}

// nextMove returns a replica that the scheduler would put on a canary, or nil. Workloads that have none there go first.
func (s *step) nextMove() (best *loadMove) {
	canaries := map[string]bool{}
	for _, m := range s.members {
		if node, _ := s.slotNodeOf(m); m.Canary && m.Phase == Done && node != nil {
			canaries[node.Name] = true
		}
	}
	scheduler, tried := fit.NewScheduler(s.v, 1), map[view.Workload]bool{}
	for i, m := range s.members {
		node := s.nodeOf(m)
		if m.Phase != Pending || node == nil || node.CordonedByOthers() || s.unchecked(m) || slices.Contains(s.state.Skip, m.Name) {
			continue
		}
		for _, pod := range slices.SortedFunc(slices.Values(node.Pods()), view.ComparePods) {
			if tried[pod.Workload] || len(tried) == loadCandidates || !s.spare(m, pod) {
				continue
			}
			tried[pod.Workload] = true
			replicas := slices.DeleteFunc(slices.Clone(s.v.Replicas(pod.Workload)), (*view.Pod).Stopping)
			there := len(slices.DeleteFunc(slices.Clone(replicas), func(other *view.Pod) bool { return !canaries[other.Node] }))
			if to := scheduler.Place(pod); 2*(there+1) > len(replicas) || to == nil || !canaries[to.Name] || there > 0 && best != nil {
				continue
			}
			if best = (&loadMove{i, pod, len(replicas), s.now}); there == 0 {
				return best
			}
		}
	}
	return best
}

// spare reports whether a pod's workload would lose nothing but one replica, should the canary fail it.
func (s *step) spare(m *Member, pod *view.Pod) bool {
	stateless := (pod.Workload.Kind == "Deployment" || pod.Workload.Kind == "ReplicaSet") && len(pod.Needs.VolumeClaims) == 0
	if !stateless || !pod.Healthy() || pod.NodeBound || pod.Detached != "" || s.protected(m, pod) || s.intercepted(pod) || s.podBlockerOf(m, pod) != nil {
		return false
	}
	if budgets := pod.Budgets(); len(budgets) > 0 && s.useOf(budgets[0]).allowance <= 0 {
		return false
	}
	return !slices.ContainsFunc(s.v.Replicas(pod.Workload), func(other *view.Pod) bool { return !other.Healthy() && !other.Stopping() })
}
