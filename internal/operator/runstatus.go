package operator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/fleet"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
)

// The reasons that only a Rollout's conditions have.
const (
	reasonFinished = "Finished"
	reasonAborted  = "Aborted"
)

// runReport is what a worker knows of its Rollout. Its slices are replaced, never changed.
type runReport struct {
	// status has no conditions.
	status       v1alpha1.RolloutStatus
	ready, stall condition
}

// runReportFrom reads back what an earlier leader wrote.
func runReportFrom(s v1alpha1.RolloutStatus) runReport {
	return runReport{*s.DeepCopy(), conditionIn(s.Conditions, v1alpha1.ConditionReady), conditionIn(s.Conditions, v1alpha1.ConditionStalled)}
}

// statusAfter returns the status that follows another, whose times of transition it keeps.
func (r *runReport) statusAfter(before v1alpha1.RolloutStatus) v1alpha1.RolloutStatus {
	status := *r.status.DeepCopy()
	status.Conditions = slices.Clone(before.Conditions)
	r.ready.store(&status.Conditions, v1alpha1.ConditionReady, status.ObservedGeneration)
	r.stall.store(&status.Conditions, v1alpha1.ConditionStalled, status.ObservedGeneration)
	return status
}

// open begins the report on a generation. A status that is about this one stands until a sync knows better.
func (r *runReport) open(generation int64) {
	if r.status.ObservedGeneration != generation {
		r.status.ObservedGeneration, r.ready, r.stall = generation, conditionFalse(reasonChanging, "the spec has changed"), condition{}
	}
}

func (r *runReport) begin(choice *fleet.Choice) {
	if r.status.NextRun = moment(choice.Next); choice.Idle {
		return
	}
	r.status.Run, r.status.Began, r.status.Finished = int32(choice.Run.Number), moment(choice.Run.Began), nil
	if choice.New {
		r.ready, r.stall, r.status.Blockers = conditionFalse(reasonRolling, "a run has begun"), condition{}, nil
	}
}

// follow takes the progress of a run.
func (r *runReport) follow(status progress.Status) {
	if len(status.Clusters) == 0 {
		return
	}
	s := &r.status
	s.Nodes, s.Done, s.Waiting, s.Clusters = 0, 0, status.Waiting, nil
	working := status.Waiting != ""
	for _, c := range status.Clusters {
		s.Nodes, s.Done = s.Nodes+int32(c.Nodes), s.Done+int32(c.Done)
		s.Clusters = append(s.Clusters, clusterStatus(c.Name, c.Phase, c.Waiting))
		if phase := fleet.Phase(c.Phase); phase == fleet.PhaseRolling || phase == fleet.PhaseUndoing {
			s.Wave, s.Waiting, working = c.Wave, cmp.Or(s.Waiting, c.Waiting), true
		}
	}
	if i := slices.IndexFunc(status.Rows, func(row progress.Row) bool { return row.State == progress.Active && row.Waiting != "" }); i >= 0 && s.Waiting == "" {
		s.Waiting = status.Rows[i].Name + ": " + status.Rows[i].Waiting
	}
	// A further try of a blocked run leaves it stalled, unless a node starts.
	started := slices.ContainsFunc(status.Rows, func(row progress.Row) bool { return row.State == progress.Active })
	if s.Waiting = brief(s.Waiting); working && (r.stall.reason != reasonBlocked || started || status.Waiting != "") {
		r.ready, r.stall, s.Blockers = conditionFalse(reasonRolling, fmt.Sprintf("%d of %d nodes are done", s.Done, s.Nodes)), condition{}, nil
	}
}

func clusterStatus(name, phase, message string) v1alpha1.ClusterStatus {
	// A thousand clusters must fit one object.
	const longest = 500
	return v1alpha1.ClusterStatus{Name: name, Phase: phase, Message: strings.ToValidUTF8(message[:min(len(message), longest)], "")}
}

// conclude sets what stands until the next sync. The result is nil after an error, and for a paused Rollout.
func (r *runReport) conclude(rollout *v1alpha1.Rollout, result *fleet.Result, scheduled time.Time, err error) {
	r.stall, r.status.Waiting = condition{}, ""
	switch {
	case err != nil:
		cause := conditionErrorOf(err)
		if r.ready = conditionFalse(cause.reason, cause.Error()); cause.stalls {
			r.stall = conditionTrue(cause.reason, cause.Error())
		}
	case result == nil:
		r.ready = condition{metav1.ConditionUnknown, reasonPaused, "nothing is changed while the Rollout has the annotation " + v1alpha1.PausedAnnotation}
	default:
		r.take(result)
		r.judge(rollout, result, scheduled)
	}
}

func (r *runReport) take(result *fleet.Result) {
	s := &r.status
	s.Run, s.Began, s.Finished, s.Wave = int32(result.Run), moment(result.Began), moment(result.Finished), result.Wave
	s.Nodes, s.Done, s.Clusters, s.Blockers = 0, 0, nil, nil
	for _, c := range result.Clusters {
		s.Nodes, s.Done = s.Nodes+int32(c.Nodes), s.Done+int32(c.Done)
		s.Clusters = append(s.Clusters, clusterStatus(c.Name, string(c.Phase), c.Message))
		for i := 0; i < len(c.Blockers) && len(s.Blockers) < shownBlockers; i++ {
			b := &c.Blockers[i]
			s.Blockers = append(s.Blockers, v1alpha1.Blocker{Reason: string(b.Reason), Object: b.Object, Message: brief("cluster " + c.Name + ": " + inPolicy(describeBlocker(b)))})
		}
	}
}

// inPolicy words a remedy for a Rollout, whose policy is elsewhere than a Pool's.
func inPolicy(text string) string {
	return strings.ReplaceAll(flagsToFields.Replace(text), "spec.rollout.", "spec.policy.")
}

func (r *runReport) judge(rollout *v1alpha1.Rollout, result *fleet.Result, scheduled time.Time) {
	name, cause := rollout.Namespace+"/"+rollout.Name, inPolicy(result.Message)
	stall := func(reason, format string, args ...any) {
		r.ready, r.stall = conditionFalse(reason, fmt.Sprintf(format, args...)), conditionTrue(reason, fmt.Sprintf(format, args...))
	}
	switch result.Outcome {
	case fleet.Idle:
		r.ready = conditionTrue(reasonScheduled, "the first run is due on "+pool.Moment(scheduled))
	case fleet.Complete:
		r.ready = conditionTrue(reasonFinished, fmt.Sprintf("run %d has finished, with %d nodes", result.Run, r.status.Nodes))
	case fleet.Aborted:
		r.ready = conditionFalse(reasonAborted, fmt.Sprintf("run %d was aborted", result.Run))
	case fleet.Undone:
		stall(reasonUndone, "%s", strings.TrimSuffix(fmt.Sprintf("run %d was undone: %s", result.Run, cause), ": "))
	case fleet.Failed:
		stall(reasonHalted, "%s; poolwright rollout resume %s tries again, and rollout abort ends the run", cause, name)
	case fleet.Blocked:
		stall(reasonBlocked, "%s", cause)
	case fleet.AwaitingApproval:
		stall(reasonUnapproved, "%s: kubectl annotate --overwrite -n %s rollouts.poolwright.dev %s %s=%s/%d", cause, rollout.Namespace, rollout.Name,
			v1alpha1.WaveApprovalAnnotation, result.Wave, result.Run)
	case fleet.Paused:
		r.ready = conditionFalse(reasonPaused, cause+"; poolwright rollout resume "+name+" lets it go on")
	default:
		r.ready, r.status.Waiting = conditionFalse(reasonWaiting, cmp.Or(cause, "the run is unfinished")), cause
	}
}
