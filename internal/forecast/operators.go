package forecast

import (
	"maps"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// operatorAction is something that the forecast assumes an operator will do.
type operatorAction struct{ name, source string }

// simulateOperator answers an eviction that only an operator can let through, as if that acted at once.
func (s *simulation) simulateOperator(a *rollout.Action) error {
	pod := s.live(a.Pod)
	switch {
	case pod == nil:
		return nil
	case a.Budget != (view.Key{}):
		s.assume(operatorAction{BudgetOpens, a.Opener + " must open it after the cordon"}, a.Budget.String())
		s.stop(pod)
		return nil
	case a.Verb == rollout.Evict:
		s.assume(operatorAction{PodMoves, a.Opener + " must move it when its eviction is refused"}, pod.Workload.String())
		s.migrate(pod)
	}
	return rollout.ErrWebhookDenied
}

// assumeRecovery notes an operator's budget that lets a tied pod go. Its operator may close it once that pod is down.
func (s *simulation) assumeRecovery(a *rollout.Action, m *rollout.Member) {
	if b := s.v.Budget(a.Budget); b != nil && m.HasTiedPods(a.Pod.Workload) {
		if owner := s.v.OperatorOfBudget(b); owner.Custom {
			s.assume(operatorAction{BudgetOpens, "the operator of its " + owner.Kind + " may close it after each node, and must open it again"}, b.String())
		}
	}
}

func (s *simulation) assume(o operatorAction, object string) {
	if s.operatorActions[o] == nil {
		s.operatorActions[o] = map[string]bool{}
	}
	s.operatorActions[o][object] = true
}

// migrate starts a pod's replacement, and stops the pod once that runs.
func (w *fakeCluster) migrate(pod *view.Pod) {
	if w.migrating[pod.UID] || pod.Stopping() {
		return
	}
	w.migrating[pod.UID] = true
	w.replace(pod)
	w.after(w.times.start(pod)+2*controlLag, func() {
		if current := w.live(pod); current != nil && !current.Stopping() {
			w.stop(w.edit(current, func(p *view.Pod) { p.Detached = "migrated" }))
		}
	})
}

// recreate does the work of a controller that makes a pod for one node. An operator waits for the uncordon.
func (w *fakeCluster) recreate(pod *view.Pod) {
	switch node := w.v.Node(pod.Node); {
	case node == nil:
	case node.Cordoned() && pod.Operator != nil && !pod.Daemon:
		w.awaitingUncordon[node.Name] = append(w.awaitingUncordon[node.Name], pod)
	default:
		pod.Created = w.now
		w.v.SetPod(pod)
		w.planStart(pod, w.times.start(pod))
	}
}

func (s *simulation) assumedOfOperators() []Assumption {
	var assumed []Assumption
	for o, set := range s.operatorActions {
		objects := slices.Sorted(maps.Keys(set))
		assumed = append(assumed, Assumption{Name: o.name, Value: rollout.SomeOf(objects, shownNames), Source: o.source, Objects: objects})
	}
	slices.SortFunc(assumed, func(a, b Assumption) int { return strings.Compare(a.Name+a.Source, b.Name+b.Source) })
	return assumed
}
