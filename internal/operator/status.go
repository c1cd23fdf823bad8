package operator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
)

const (
	shownBlockers = 20
	// longestMessage is well inside what a condition takes.
	longestMessage = 4000
)

// report is what a worker knows of its pool, for the status and the metrics. Its slices and maps are
// replaced, never changed.
type report struct {
	generation        int64
	provider, cluster string
	ready, synced     condition
	// stall is set while a person must act.
	stall condition

	size, usable, outdated int
	waiting                string
	blockers               []v1alpha1.Blocker
	purchase               *v1alpha1.Purchase
	reservation            *v1alpha1.Reservation

	// phases counts nodes, and blockersByReason has the blockers that the status leaves out too.
	phases, blockersByReason map[string]int
	budgets                  []progress.Budget
	// end is the reservation's, by our clock.
	end time.Time
}

// condition is a condition without its bookkeeping.
type condition struct {
	status          metav1.ConditionStatus
	reason, message string
}

func conditionTrue(reason, message string) condition {
	return condition{metav1.ConditionTrue, reason, message}
}
func conditionFalse(reason, message string) condition {
	return condition{metav1.ConditionFalse, reason, message}
}

func conditionIn(conditions []metav1.Condition, kind string) condition {
	c := cmp.Or(meta.FindStatusCondition(conditions, kind), &metav1.Condition{})
	return condition{c.Status, c.Reason, c.Message}
}

// store sets a condition, or removes it for the zero value.
func (v condition) store(conditions *[]metav1.Condition, kind string, generation int64) {
	if v.status == "" {
		meta.RemoveStatusCondition(conditions, kind)
		return
	}
	meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: v.status, Reason: v.reason, Message: brief(v.message), ObservedGeneration: generation})
}

// reportFrom reads back what an earlier leader wrote.
func reportFrom(s v1alpha1.PoolStatus) report {
	of := func(kind string) condition { return conditionIn(s.Conditions, kind) }
	return report{
		generation: s.ObservedGeneration, cluster: s.Cluster, size: int(s.Size), usable: int(s.Usable), outdated: int(s.Outdated),
		ready: of(v1alpha1.ConditionReady), synced: of(v1alpha1.ConditionSynced), stall: of(v1alpha1.ConditionStalled),
		waiting: s.Waiting, blockers: s.Blockers, purchase: s.Purchase, reservation: s.Reservation,
	}
}

// statusAfter returns the status that follows another, whose times of transition it keeps.
func (r *report) statusAfter(before v1alpha1.PoolStatus) v1alpha1.PoolStatus {
	status := v1alpha1.PoolStatus{
		ObservedGeneration: r.generation, Conditions: slices.Clone(before.Conditions), Provider: r.provider, Cluster: r.cluster,
		Size: int32(r.size), Usable: int32(r.usable), Outdated: int32(r.outdated),
		Waiting: brief(r.waiting), Blockers: r.blockers, Purchase: r.purchase, Reservation: r.reservation,
	}
	r.ready.store(&status.Conditions, v1alpha1.ConditionReady, r.generation)
	r.synced.store(&status.Conditions, v1alpha1.ConditionSynced, r.generation)
	r.stall.store(&status.Conditions, v1alpha1.ConditionStalled, r.generation)
	return *status.DeepCopy()
}

func brief(text string) string {
	if len(text) > longestMessage {
		return strings.ToValidUTF8(text[:longestMessage], "") + "…"
	}
	return text
}

// count takes the figures of a pool.
func (r *report) count(seen engine.PoolStatus) {
	r.cluster, r.size, r.usable, r.outdated = seen.Cluster.Name, seen.Size, seen.Ready, seen.Outdated
	r.phases = map[string]int{"usable": seen.Ready, "unusable": max(len(seen.Nodes), seen.Size) - seen.Ready}
	r.reservation, r.end = nil, time.Time{}
	if c := seen.Capacity; c != nil && c.ID != "" {
		r.reservation = &v1alpha1.Reservation{ID: c.ID, State: c.State, Start: moment(c.Start), DrainAt: moment(c.DrainAt), End: moment(c.End)}
		if c.Ends() {
			r.end = c.ReadAt.Add(c.End.Sub(c.AsOf))
		}
	}
}

func moment(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t).Rfc3339Copy())
}

// readinessOf judges a pool that has no change to come but those that wait for its reservation.
func readinessOf(seen engine.PoolStatus) condition {
	switch seen.State {
	case engine.StateReady:
		return conditionTrue(reasonReady, fmt.Sprintf("%d of %d nodes are usable", seen.Ready, seen.Size))
	case engine.StateScheduled:
		return conditionFalse(reasonScheduled, fmt.Sprintf("waiting for %s to start on %s", seen.Capacity, pool.Moment(seen.Capacity.Start)))
	case engine.StateEnded:
		return conditionFalse(reasonEnded, fmt.Sprintf("the pool is empty, as %s ends on %s; for another, change %s.request", seen.Capacity, pool.Moment(seen.Capacity.End), seen.Capacity.Terms.Field))
	case engine.StateFailed:
		return conditionFalse(reasonFailedNodes, "waiting for "+cmp.Or(seen.Waiting, "the pool, which has failed"))
	case engine.StateAbsent, engine.StateDeleting:
		return conditionFalse(reasonWaiting, "waiting for the pool to be created")
	}
	return conditionFalse(reasonWaiting, "waiting for "+seen.Waiting)
}

// follow takes the progress of a drain, a rollout or a wait.
func (r *report) follow(status progress.Status) {
	waiting := strings.TrimPrefix(status.Waiting, "waiting for ")
	phases, rolling := map[string]int{}, false
	for _, row := range status.Rows {
		phases[row.Phase]++
		rolling = rolling || row.State == progress.Queued || rollout.Phase(row.Phase) == rollout.Draining
		if waiting == "" && row.State == progress.Active && row.Waiting != "" {
			waiting = row.Name + ": " + row.Waiting
		}
	}
	r.waiting, r.budgets = waiting, status.Budgets
	if rolling || len(status.Budgets) > 0 {
		r.phases = phases
	}
	if r.ready.reason == reasonRolling {
		r.ready.message = fmt.Sprintf("%d of %d nodes are updated", phases[string(rollout.Done)], len(status.Rows))
	}
}

func (r *report) block(blockers []rollout.Blocker) {
	r.blockers, r.blockersByReason = nil, map[string]int{}
	for i, b := range blockers {
		if r.blockersByReason[string(b.Reason)]++; i < shownBlockers {
			r.blockers = append(r.blockers, v1alpha1.Blocker{Reason: string(b.Reason), Object: b.Object, Message: brief(describeBlocker(&b))})
		}
	}
}
