package rollout

import (
	"cmp"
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
	if s.canariesToCome(m.Target) {
		return
	}
	loading := slices.IndexFunc(s.members, func(other *Member) bool { return s.loads(other) && !s.canariesToCome(other.Target) })
	if loading != i || s.stopping() || s.halted() || s.state.Paused {
		return
	}
	// The run is not idle, and keeps its Lease, until the soak begins.
	if s.effectsPending = true; s.followMove(m) || !s.steered(node) && s.before(m.Ended.Add(transientTimeout)) {
		return
	}
	pods := slices.DeleteFunc(slices.Clone(node.Pods()), func(pod *view.Pod) bool { return !pod.Movable() || pod.Stopping() })
	if len(pods) < canaryLoad && m.Moves < canaryLoad && !slices.ContainsFunc(pods, func(pod *view.Pod) bool { return !pod.Ready }) {
		move, soon := s.nextMove(m.Target)
		if move != nil {
			changed := s.change(i)
			changed.Moves, changed.scratch.move, changed.scratch.noSpareSince = m.Moves+1, move, time.Time{}
			s.followMove(changed)
			return
		}
		if since := cmp.Or(m.scratch.noSpareSince, s.now); soon && s.before(since.Add(transientTimeout)) {
			s.editScratch(i).noSpareSince = since
			return
		}
	}
	changed := s.change(i)
	if changed.Loaded, changed.scratch.move = s.now, nil; len(pods) == 0 {
		changed.Message = Unloaded
	}
}

// canariesToCome reports whether a target's canaries are not all updated yet. Their drains may bring the load by themselves.
func (s *step) canariesToCome(target int) bool {
	wanted, pending := s.state.Spec.Targets[target].Policy.Canaries, false
	for _, m := range s.members {
		switch {
		case m.Target != target:
		case m.Canary && m.Phase.InFlight():
			return true
		case m.Canary:
			wanted--
		case m.Phase == Pending:
			pending = true
		}
	}
	return wanted > 0 && pending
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
// Soon is set if one could go but for its budget or a replica that is starting, as just after the last move.
func (s *step) nextMove(target int) (best *loadMove, soon bool) {
	canaries := map[string]bool{}
	for _, m := range s.members {
		if node, _ := s.slotNodeOf(m); m.Canary && m.Phase == Done && node != nil {
			canaries[node.Name] = true
		}
	}
	scheduler, tried := fit.NewScheduler(s.v, 1), map[view.Workload]bool{}
	for i, m := range s.members {
		node := s.nodeOf(m)
		if m.Phase != Pending || m.Target != target || node == nil || node.CordonedByOthers() || s.unchecked(m) || slices.Contains(s.state.Skip, m.Name) {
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
			if !s.atFullStrength(pod) {
				soon = true
			} else if best = (&loadMove{i, pod, len(replicas), s.now}); there == 0 {
				return best, false
			}
		}
	}
	return best, soon
}

// spare reports whether a pod's workload would lose nothing but one replica, should the canary fail it.
func (s *step) spare(m *Member, pod *view.Pod) bool {
	stateless := (pod.Workload.Kind == "Deployment" || pod.Workload.Kind == "ReplicaSet") && len(pod.Needs.VolumeClaims) == 0
	return stateless && pod.Healthy() && !pod.NodeBound && pod.Detached == "" && !s.protected(m, pod) && !s.intercepted(pod) && s.podBlockerOf(m, pod) == nil
}

// atFullStrength reports whether all of a pod's fellow replicas are healthy, and its budget allows an eviction.
func (s *step) atFullStrength(pod *view.Pod) bool {
	if budgets := pod.Budgets(); len(budgets) > 0 && s.useOf(budgets[0]).allowance <= 0 {
		return false
	}
	return !slices.ContainsFunc(s.v.Replicas(pod.Workload), func(other *view.Pod) bool { return !other.Healthy() && !other.Stopping() })
}
