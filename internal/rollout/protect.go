package rollout

import (
	"time"

	"poolwright.dev/poolwright/internal/view"
)

// protected reports whether a pod is to end by itself instead of being evicted.
func (s *step) protected(m *Member, pod *view.Pod) bool {
	return s.policyOf(m).Protects(pod) || !pod.Pending && s.before(pod.ProtectedUntil) || s.lastAttempt(m, pod)
}

// protectionBlocker says why a protected pod blocks its node when no deadline is set.
func (s *step) protectionBlocker(m *Member, pod *view.Pod) *Blocker {
	const remedy = "let it end, or set waitFor.deadline"
	switch {
	case s.policyOf(m).Protects(pod):
		return podBlocker(ProtectedPod, pod, "asks not to be disrupted, and no deadline is set", remedy)
	case !s.lastAttempt(m, pod):
		blocker := podBlocker(ProtectedPod, pod, "asks not to be disrupted until "+pod.ProtectedUntil.UTC().Format(time.DateTime+" MST"),
			"run again after that, or set waitFor.deadline")
		if pod.ProtectedUntil.Sub(s.now) <= s.drainTimeout(m) {
			blocker.expect("the protection of pod "+pod.String()+" to end", pod.ProtectedUntil)
		}
		return blocker
	case s.v.Unreadable("jobs"):
		return podBlocker(ProtectedPod, pod, "belongs to a Job that may not be read, so nothing tells whether it would be retried",
			"get the right to list and watch jobs, or set waitFor.deadline")
	}
	blocker := podBlocker(ProtectedPod, pod, "belongs to a Job that has no retry to spare, and would fail for good",
		"let it end, raise the Job's backoffLimit, or set waitFor.deadline")
	// One that a CronJob has only just started is likely to end soon.
	if blocker.transient = true; pod.Created.After(s.rolloutBegan()) {
		blocker.expect("pod "+pod.String()+", the last attempt of its Job, to end", pod.Created.Add(s.drainTimeout(m)))
	}
	return blocker
}

// jobOf returns the Job that counts the pod's eviction as a failure, if one does.
func (s *step) jobOf(pod *view.Pod) *view.Job {
	if pod.Workload.Kind != "Job" {
		return nil
	}
	if job, found := s.v.Jobs[pod.Workload.Key]; found && !job.IgnoresEvictions {
		return &job
	}
	return nil
}

// lastAttempt reports whether the pod's Job would fail for good if the drains under way, and the member's, went through.
func (s *step) lastAttempt(m *Member, pod *view.Pod) bool {
	job := s.jobOf(pod)
	switch {
	case job == nil:
		return pod.Workload.Kind == "Job" && s.v.Unreadable("jobs")
	case job.IndexRetries != nil && int(pod.IndexFailures) >= *job.IndexRetries:
		return true
	}
	failures := s.drainingJobPods()[pod.Workload]
	if node := s.v.Node(pod.Node); m.Phase != Draining && node != nil {
		for _, other := range node.Pods() {
			if other.Workload == pod.Workload && !other.Stopping() {
				failures++
			}
		}
	}
	return failures > s.state.retriesOf(job)
}

// drainingJobPods counts each Job's pods that the drains under way have still to evict.
func (s *step) drainingJobPods() map[view.Workload]int {
	if s.jobPods != nil {
		return s.jobPods
	}
	s.jobPods = map[view.Workload]int{}
	for _, m := range s.members {
		if m.Phase != Draining {
			continue
		}
		if node := s.nodeOf(m); node != nil && node.Load().Protected {
			for _, pod := range node.Pods() {
				if pod.Workload.Kind == "Job" && !pod.Stopping() {
					s.jobPods[pod.Workload]++
				}
			}
		}
	}
	return s.jobPods
}

// retriesOf allows for our evictions that the Job's status does not show yet.
func (s *State) retriesOf(job *view.Job) int {
	if left, charged := s.jobRetries[job.UID]; charged {
		return min(left, job.Retries)
	}
	return job.Retries
}
