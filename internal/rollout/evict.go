package rollout

import (
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

// statusPatience is how long an eviction waits for its budget to have counted the one before.
const statusPatience = 100 * time.Millisecond

// holdup is why one pod is still on its node.
type holdup struct {
	Wait
	// weight ranks holdups: the heaviest is shown for the node.
	weight int
	// excused is set when the wait does not run the drain timeout down.
	excused bool
	// passive is set when nothing is to be done until the pod, its budget or the time changes.
	passive bool
}

const (
	weightStopping = iota + 1
	weightEvicting
	weightTwin
	weightBudget
	weightProtected
)

func podHoldup(pod *view.Pod, cause string, weight int, excused bool) holdup {
	return holdup{Wait{Workload: pod.Workload, pod: pod.Key, cause: cause}, weight, excused, weight == weightStopping || weight == weightProtected}
}

// move does the next thing that gets one pod off its node.
func (s *step) move(i int, node *view.Node, pod *view.Pod) holdup {
	m := s.members[i]
	policy := s.policyOf(m)
	may := policy.permissionsOf(pod)
	switch {
	case pod.Stopping():
		// A pod that outstays this is an obstacle, or tolerated; either way no timeout is needed.
		return podHoldup(pod, "is stopping", weightStopping, s.before(pod.StopBy.Add(stuckAfter)))
	case policy.Deadline != nil && s.protected(m, pod) && s.before(m.Started.Add(*policy.Deadline)):
		until := m.Started.Add(*policy.Deadline).Format(time.DateTime + " MST")
		return podHoldup(pod, "may run until "+until, weightProtected, true)
	case s.followsOwner(pod):
		return podHoldup(pod, "goes with pod "+pod.Workload.Name, weightEvicting, false)
	case s.handedToWebhook(pod, may):
		return s.signal(i, node, pod)
	case m.scratch.forced && may.forces():
		return s.force(i, node, pod)
	case pod.Detached == "" && s.getsTwin(m, pod):
		s.do(Action{Verb: Detach, Member: i, Node: node, Pod: pod})
		return podHoldup(pod, withCause("waits for a twin", s.trouble(Detach, pod.UID)), weightTwin, false)
	case pod.Detached != "":
		if ready, starting := s.twinOf(pod); !ready {
			return podHoldup(pod, "waits for its twin to be ready", weightTwin, starting)
		}
	}
	return s.evict(i, node, pod)
}

// force deletes a pod once its eviction has been refused.
func (s *step) force(i int, node *view.Node, pod *view.Pod) holdup {
	try := s.state.tries[actionKey{Evict, pod.UID}]
	switch {
	case try.busy || try.err == nil && s.before(try.until):
	case try.err == nil:
		s.remove(Action{Verb: Evict, Member: i, Node: node, Pod: pod})
	case s.remove(Action{Verb: DeletePod, Member: i, Node: node, Pod: pod}):
		past := "after its eviction was refused"
		if budgets := pod.Budgets(); len(budgets) > 0 {
			past = "past budget " + budgets[0].String()
		}
		s.lose(i, DeletedPastBudget, pod.String(), fmt.Sprintf("pod %s is deleted %s, as onDrainTimeout is Force", pod.Key, past))
	}
	return podHoldup(pod, "is being deleted", weightEvicting, false)
}

// remove asks for an eviction or a deletion, and names the Job that it ends for good.
func (s *step) remove(a Action) bool {
	if a.job = s.jobOf(a.Pod); !s.do(a) {
		return false
	}
	if a.job != nil && s.lastAttempt(s.members[a.Member], a.Pod) {
		s.lose(a.Member, JobAttempt, a.Pod.String(), fmt.Sprintf("pod %s is stopped, and Job %s has no retry left for it", a.Pod.Key, a.Pod.Workload.Key))
	}
	return true
}

// evict asks for a pod's eviction if its disruption budget will allow it, or if someone may answer a refusal.
func (s *step) evict(i int, node *view.Node, pod *view.Pod) holdup {
	a := Action{Verb: Evict, Member: i, Node: node, Pod: pod}
	var use *budgetUse
	if budgets := pod.Budgets(); len(budgets) > 0 && !goesFreely(pod, budgets[0]) {
		use, a.Budget, a.version = s.useOf(budgets[0]), budgets[0].Key, budgets[0].Version
	}
	var try attempt
	if use == nil || use.allowance > 0 || use.drawn {
		try = s.state.tries[actionKey{Evict, pod.UID}]
	}
	switch {
	case try.busy && (use == nil || try.err == nil) || try.err == nil && s.before(try.until):
		// An accepted eviction changes the budget's version, which is no reason to repeat it.
	case use != nil && s.paidFor(pod, pod.Budgets()[0]):
		s.remove(Action{Verb: DeletePod, Member: i, Node: node, Pod: pod})
	case use != nil && use.allowance <= 0:
		s.awaited = append(s.awaited, pod.Budgets()[0])
		return s.knock(a, pod.Budgets()[0])
	case use != nil && use.unsettled && !s.state.Coarse:
		s.awaited = append(s.awaited, pod.Budgets()[0])
	case s.remove(a) && use != nil:
		use.allowance, use.unsettled = use.allowance-1, true
	}
	if try.err != nil {
		return podHoldup(pod, fmt.Sprintf("was not evicted: %v", try.err), weightBudget, false)
	}
	return podHoldup(pod, "is being evicted", weightEvicting, false)
}

// knock waits for a budget that allows nothing just now. Unless that is about to pass by itself, it
// sends the eviction all the same, as for some operators the refusal is the signal to act.
func (s *step) knock(a Action, b *view.DisruptionBudget) holdup {
	h, closed := s.budgetHoldup(b, a.Pod), b.Capacity() <= 0
	// With a pod on a node in flight, the API server might allow what we know to be too much.
	if b.Allowed > 0 || s.useOf(b).exposed > 0 || !closed && !s.spent(b) && !s.intercepted(a.Pod) {
		return h
	}
	switch m, broken := s.members[a.Member], s.healthOf(b).broken; {
	case closed:
		a.Opener = s.openerOf(m, a.Pod, b)
	case broken != nil && broken.Node == "" && m.HasTiedPods(broken.Workload):
		// This node's own pod has spent it, and cannot come back before the others have gone too.
		a.Opener, h.pod, h.cause = s.managerOf(m, a.Pod, b), view.Key{}, ""
	}
	if a.Opener != "" && h.pod == (view.Key{}) {
		h.cause = a.Opener + " opens it"
	}
	a.job = s.jobOf(a.Pod)
	s.do(a)
	h.passive = false
	return h
}

// paidFor reports whether an eviction drew on the budget but left its pod, as happens when the caller
// dies in between. The budget then counts the pod as down for two minutes, and may refuse another try.
func (s *step) paidFor(pod *view.Pod, b *view.DisruptionBudget) bool {
	const grantHolds = 90 * time.Second
	granted, found := b.Granted[pod.Name]
	return found && b.Allowed == 0 && b.Healthy >= b.Desired && !granted.Time.Before(pod.Created) &&
		!s.before(granted.Add(settle)) && s.now.Before(granted.Add(grantHolds))
}

// goesFreely reports whether the API server evicts a pod without drawing on its budget.
func goesFreely(pod *view.Pod, b *view.DisruptionBudget) bool {
	return pod.Pending || !pod.Ready && (b.AlwaysAllowUnhealthy || b.Healthy >= b.Desired && b.Desired > 0)
}

func (s *step) budgetHoldup(b *view.DisruptionBudget, pod *view.Pod) holdup {
	health := s.healthOf(b)
	h := holdup{Wait: Wait{Budget: b.Key, Workload: pod.Workload}, weight: weightBudget, excused: health.coming != nil, passive: b.Allowed == 0 && len(b.Granted) == 0}
	switch {
	case health.inFlight && health.coming == nil:
		// That node has a timeout of its own, unless it has left the rollout.
		h.cause, h.passive = "the nodes in flight with its other pods are back", false
		h.excused = slices.ContainsFunc(s.members, func(m *Member) bool { return m.Phase == Updating || m.Phase == Verifying })
	case health.coming != nil && health.coming.Stopping():
		h.pod, h.cause = health.coming.Key, "is replaced"
	case health.coming != nil:
		h.pod, h.cause = health.coming.Key, "is ready"
	case health.broken != nil:
		h.pod, h.cause = health.broken.Key, "recovers"
	}
	return h
}

// budgetUse is what one decision knows of a disruption budget.
type budgetUse struct {
	counted, examined bool
	// drawn is set while an eviction of ours may not show yet.
	drawn bool
	// unsettled is set while the budget's status is about to be written because of that eviction.
	// The next would collide with that write, and the API server would then sleep for half a second.
	unsettled bool
	// allowance is how many evictions it still allows, and queued how many of ours wait for it.
	allowance, queued int
	// exposed counts its pods on the nodes that may go down at any moment.
	exposed int
	// inFlight is set if any of its pods is on such a node, even one that its status counts as down.
	inFlight bool
	// coming is a pod whose start or stop will restore allowance; broken is one of those that will not.
	coming, broken *view.Pod
	brokenPods     int
}

func (s *step) useOf(b *view.DisruptionBudget) *budgetUse {
	if s.uses == nil {
		s.uses = make([]budgetUse, len(s.v.Budgets()))
		s.countExposed()
	}
	use := &s.uses[b.Index()]
	if use.counted {
		return use
	}
	use.counted = true
	drawn := s.state.draws[b.Key]
	if use.drawn = drawn.busy > 0 || s.now.Before(drawn.until); b.Stale || b.Allowed == 0 {
		return use
	}
	uncounted := drawn.version == b.Version || len(b.Granted) > 0
	use.unsettled = drawn.busy > 0 || uncounted && s.before(drawn.until.Add(statusPatience-echo))
	use.allowance = b.Allowed - drawn.busy - use.exposed
	if drawn.version == b.Version && s.before(drawn.until) {
		use.allowance -= drawn.accepted
	}
	return use
}

// healthOf is useOf with the budget's unhealthy pods looked at.
func (s *step) healthOf(b *view.DisruptionBudget) *budgetUse {
	use := s.useOf(b)
	if use.examined {
		return use
	}
	use.examined = true
	for pod := range b.Unhealthy() {
		switch {
		case pod.Starting(s.now):
			s.wakeAt(pod.Created.Add(view.StartLimit))
			use.coming = pod
		case s.returnsWithNode(pod):
			use.coming, use.broken, use.brokenPods = pod, pod, use.brokenPods+1
		case !pod.Stopping():
			use.broken, use.brokenPods = pod, use.brokenPods+1
		case use.coming == nil && s.before(pod.StopBy.Add(stuckAfter)):
			use.coming = pod
		}
	}
	return use
}

// getsTwin reports whether a second pod is to be started before this one stops.
func (s *step) getsTwin(m *Member, pod *view.Pod) bool {
	// The twin of a pod that is tied to its node could start nowhere.
	if !s.policyOf(m).SurgeSingles || pod.Workload.Kind != "Deployment" || !pod.Ready || pod.NodeBound || m.HasTiedPods(pod.Workload) {
		return false
	}
	deployment, seen := s.v.Deployments[pod.Workload.Key]
	if !seen {
		deployment.Replicas = len(s.v.Replicas(pod.Workload))
	}
	// Recreate says that two must never run, and a volume for one node would keep the twin waiting.
	exclusive := slices.ContainsFunc(pod.Needs.VolumeClaims, func(claim string) bool {
		return !s.v.VolumeClaims[view.Key{Namespace: pod.Namespace, Name: claim}].Shared
	})
	return deployment.Replicas == 1 && !deployment.Recreate && !exclusive
}

func (s *step) twinOf(pod *view.Pod) (ready, starting bool) {
	for _, other := range s.v.Replicas(pod.Workload) {
		if other.Detached != "" {
			continue
		}
		ready = ready || other.Healthy()
		if other.Starting(s.now) {
			starting = s.before(other.Created.Add(view.StartLimit))
		}
	}
	return ready, starting
}

// reattach returns to its ReplicaSet every detached pod that no drain is about to evict.
func (s *step) reattach() {
	for _, pod := range s.v.Detached() {
		draining := slices.ContainsFunc(s.members, func(m *Member) bool { return m.Phase == Draining && m.Node == pod.Node })
		if !draining && !pod.Stopping() {
			s.do(Action{Verb: Reattach, Member: -1, Pod: pod})
		}
	}
	// A Detach that has just succeeded may not show yet, and its pod must not stay an orphan.
	s.untidy = s.untidy || s.before(s.state.detachedUntil)
}
