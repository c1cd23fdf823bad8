package rollout

import (
	"errors"

	"poolwright.dev/poolwright/internal/view"
)

// migratedByWebhook reports whether a pod's emptyDirs are safe only as long as its evictions are
// refused. A VM is such a pod: the refusal starts its migration, and an eviction would end it.
func (s *step) migratedByWebhook(pod *view.Pod, may permissions) bool {
	return pod.EmptyDir && !may.deleteEmptyDirData && !pod.Pending && s.intercepted(pod)
}

// probePassed reports whether the last dry run showed that an eviction would remove the pod.
func (s *step) probePassed(pod *view.Pod) bool {
	probe := s.state.tries[actionKey{ProbeEviction, pod.UID}]
	return !probe.ended.IsZero() && probe.err == nil
}

// evictToMigrate sends the eviction that asks an operator to move a pod, each time after a dry run that its webhook refused.
func (s *step) evictToMigrate(i int, node *view.Node, pod *view.Pod) podWait {
	probe, last := s.state.tries[actionKey{ProbeEviction, pod.UID}], s.state.tries[actionKey{Evict, pod.UID}]
	a := Action{Verb: ProbeEviction, Member: i, Node: node, Pod: pod, Opener: "the controller behind webhook " + s.v.WebhookOf(pod)}
	if errors.Is(probe.err, ErrWebhookDenied) && probe.ended.After(last.ended) && s.before(probe.ended.Add(settleTime)) {
		a.Verb = Evict
	}
	if !probe.busy && !last.busy {
		s.do(a)
	}
	return podWaitOf(pod, withCause("is to be moved by "+a.Opener, last.err), weightBudget, false)
}

// unprobed reports whether the pod still needs the dry run that shows whether a webhook refuses its eviction.
func (s *step) unprobed(m *Member, pod *view.Pod) bool {
	return !pod.Stopping() && s.migratedByWebhook(pod, s.policyOf(m).permissionsOf(pod)) && !s.protected(m, pod) &&
		s.state.tries[actionKey{ProbeEviction, pod.UID}].ended.IsZero()
}

// followsOwner reports whether a pod is a helper of an operator's pod on the same node, such as one
// that plugs a disk into a VM. The operator deletes it once that pod has left.
func (s *step) followsOwner(pod *view.Pod) bool {
	if pod.Workload.Kind != "Pod" {
		return false
	}
	owner := s.v.Pod(pod.Workload.Key)
	return owner != nil && owner.Node == pod.Node && owner.Operator != nil
}
