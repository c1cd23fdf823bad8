package operator

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

func (p *pass) warn(reason, text string) {
	p.log.Warn(text, "reason", reason)
	p.events.Event(p.pool, corev1.EventTypeWarning, reason, brief(text))
}

// conclude sets the conditions that stand until the next pass.
func (p *pass) conclude(err error) {
	if errors.Is(err, errOvertaken) {
		return
	}
	before, after := p.latest(), report{}
	p.tell(func(r *report) {
		p.judge(r, err)
		after = *r
	})
	if err == nil {
		p.setbacks = 0
		if after.ready.status == metav1.ConditionTrue && before.ready.status != metav1.ConditionTrue {
			p.Note("the pool is ready: " + after.ready.message)
		}
		return
	}
	s := setbackOf(err)
	if s.reason == reasonError {
		p.failures.WithLabelValues(p.pool.Spec.Provider()).Inc()
	}
	if !s.stalls {
		p.next.by(time.Now().Add(min(firstRetry<<min(p.setbacks, 16), p.Resync)))
		p.setbacks++
	}
	if before.synced != after.synced || before.stall != after.stall || before.ready != after.ready {
		p.warn(s.reason, s.Error())
	}
}

func (p *pass) judge(r *report, err error) {
	r.stall, r.purchase, r.budgets, r.waiting = verdict{}, p.purchase, nil, p.deferred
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
		r.synced = holding(reasonSynced, "spec.size has no effect, as an autoscaler sizes the pool")
	case p.synced:
		r.synced = holding(reasonSynced, "")
	case p.pool.Paused() && err == nil:
		r.synced = verdict{metav1.ConditionUnknown, reasonPaused, "nothing is changed while the Pool has the annotation " + v1alpha1.PausedAnnotation}
		r.ready = r.synced
	case err == nil:
		r.ready = lacking(reasonChanging, cmp.Or(r.synced.message, "the pool is being changed"))
		r.synced = r.ready
	}
	if err == nil {
		return
	}
	s := setbackOf(err)
	if r.block(s.blockers); s.stalls {
		r.stall = holding(s.reason, s.Error())
	}
	if !p.synced {
		r.synced = lacking(s.reason, s.Error())
	}
	// A pool that is as its spec says stays Ready while its update is held up.
	if !p.synced || r.ready.status != metav1.ConditionTrue {
		r.ready = lacking(s.reason, s.Error())
	} else {
		r.waiting = cmp.Or(r.waiting, "the update to go on: "+s.Error())
	}
}
