package operator

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

func (p *syncer) warn(reason, text string) {
	p.log.Warn(text, "reason", reason)
	p.events.Event(p.pool, corev1.EventTypeWarning, reason, brief(text))
}

// setConditions sets the conditions that stand until the next sync.
func (p *syncer) setConditions(err error) {
	if errors.Is(err, errRequeue) {
		return
	}
	before, after := p.latest(), report{}
	p.updateStatus(func(r *report) {
		p.applyResult(r, err)
		after = *r
	})
	if err == nil {
		p.failedSyncs = 0
		if after.ready.status == metav1.ConditionTrue && before.ready.status != metav1.ConditionTrue {
			p.Note("the pool is ready: " + after.ready.message)
		}
		return
	}
	s := conditionErrorOf(err)
	if s.reason == reasonError {
		p.failures.WithLabelValues(p.pool.Spec.Provider()).Inc()
	}
	if !s.stalls {
		p.next.by(p.Clock.Now().Add(min(firstRetry<<min(p.failedSyncs, 16), p.Resync)))
		p.failedSyncs++
	}
	if before.synced != after.synced || before.stall != after.stall || before.ready != after.ready {
		p.warn(s.reason, s.Error())
	}
}

func (p *syncer) applyResult(r *report, err error) {
	r.stall, r.purchase, r.budgets, r.waiting = condition{}, p.purchase, nil, p.deferred
	r.block(nil)
	if p.seen.State != "" {
		r.count(p.seen)
		r.ready, r.waiting = readinessOf(p.seen), cmp.Or(p.seen.Waiting, p.deferred)
		if c := p.seen.Capacity; c.Awaited() {
			r.waiting = fmt.Sprintf("%s to start on %s", c, pool.Moment(c.Start))
		}
	}
	switch {
	case p.synced && p.seen.Autoscaled && p.pool.Spec.Size != nil && p.pool.Spec.TotalSize() != p.seen.Size:
		r.synced = conditionTrue(reasonSynced, "spec.size has no effect, as an autoscaler sizes the pool")
	case p.synced:
		r.synced = conditionTrue(reasonSynced, "")
	case p.pool.Paused() && err == nil:
		r.synced = condition{metav1.ConditionUnknown, reasonPaused, "nothing is changed while the Pool has the annotation " + v1alpha1.PausedAnnotation}
		r.ready = r.synced
	case err == nil:
		r.ready = conditionFalse(reasonChanging, cmp.Or(r.synced.message, "the pool is being changed"))
		r.synced = r.ready
	}
	if err == nil {
		return
	}
	s := conditionErrorOf(err)
	if r.block(s.blockers); s.stalls {
		r.stall = conditionTrue(s.reason, s.Error())
	}
	if !p.synced {
		r.synced = conditionFalse(s.reason, s.Error())
	}
	// A pool that is as its spec says stays Ready while its update is held up.
	if !p.synced || r.ready.status != metav1.ConditionTrue {
		r.ready = conditionFalse(s.reason, s.Error())
	} else {
		r.waiting = cmp.Or(r.waiting, "the update to go on: "+s.Error())
	}
}
