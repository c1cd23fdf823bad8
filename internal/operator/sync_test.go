package operator

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

func newSyncer() (*syncer, *clocktesting.FakeClock) {
	fake := clocktesting.NewFakeClock(time.Unix(1e9, 0))
	o := &shared{
		Options: Options{Clock: fake, Resync: time.Minute, Log: slog.New(slog.DiscardHandler)},
		events:  &record.FakeRecorder{}, failures: newFailureCounter(),
	}
	p := &v1alpha1.Pool{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "uid", Generation: 1}}
	return &syncer{worker: newWorker(o, p, func() {}), pool: p}, fake
}

// retryIn ends a sync with an error, and returns how soon the next is due; 0 for the usual resync.
func (p *syncer) retryIn(err error) time.Duration {
	p.next = nextSync{}
	if p.setConditions(err); p.next.at.IsZero() {
		return 0
	}
	return -p.Clock.Since(p.next.at)
}

func TestFailedSyncsBackOffUpToTheResyncPeriod(t *testing.T) {
	p, _ := newSyncer()
	var got []time.Duration
	for range 8 {
		got = append(got, p.retryIn(errors.New("no answer"))/time.Second)
	}
	p.retryIn(nil)
	if got = append(got, p.retryIn(errors.New("no answer"))/time.Second); !slices.Equal(got, []time.Duration{1, 2, 4, 8, 16, 32, 60, 60, 1}) {
		t.Errorf("the retries come after %d seconds", got)
	}
}

func TestWhatNeedsAPersonStallsAndIsNotRetriedEarly(t *testing.T) {
	p, _ := newSyncer()
	wait := p.retryIn(blocked([]rollout.Blocker{{Reason: rollout.NoRoom, Message: "no room", Remedy: "pass --allow-pending"}}))
	latest := p.latest()
	status := latest.statusAfter(v1alpha1.PoolStatus{})
	stall := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled)
	if wait != 0 || stall == nil || stall.Reason != "Blocked" || stall.Message != "no room; set spec.rollout.allowPending" || len(status.Blockers) != 1 {
		t.Errorf("it is retried in %s, with %+v", wait, status)
	}
}

func TestPoolStaysReadyWhileOnlyItsUpdateIsHeldUp(t *testing.T) {
	for synced, want := range map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse} {
		p, _ := newSyncer()
		p.seen, p.synced = engine.PoolStatus{State: engine.StateReady}, synced
		if p.setConditions(blocked(nil)); p.latest().ready.status != want {
			t.Errorf("with synced %t, Ready is %+v", synced, p.latest().ready)
		}
	}
}

func TestBlockedRolloutIsTriedLessAndLessOften(t *testing.T) {
	p, fake := newSyncer()
	stopped := &roll.IncompleteError{Result: &runner.Result{EndState: rollout.EndState{Outcome: rollout.Blocked}}}
	for _, periods := range []int{1, 2, 4, 8, 16, 16} {
		err := p.afterDrain(t.Context(), stopped, &p.updateBackoff)
		fake.Step(time.Duration(periods)*p.Resync - time.Second)
		early := p.updateBackoff.active(fake.Now())
		if fake.Step(time.Second); err == nil || !early || p.updateBackoff.active(fake.Now()) {
			t.Fatalf("the pause is not of %d periods: %+v", periods, p.updateBackoff)
		}
	}
}

func TestDrainIsDueByOurClockThoughTheProvidersDiffers(t *testing.T) {
	p, fake := newSyncer()
	theirs := fake.Now().Add(5 * time.Hour)
	p.observe(engine.PoolStatus{Capacity: &pool.Capacity{AsOf: theirs, DrainAt: theirs.Add(time.Hour), ReadAt: fake.Now()}})
	p.ending = &engine.Plan{}
	fake.Step(59 * time.Minute)
	early := p.draining()
	if fake.Step(2 * time.Minute); early || !p.draining() {
		t.Errorf("the drain is due at %s, an hour after %s", p.drainDue, fake.Now().Add(-61*time.Minute))
	}
}

func TestOnlyAChangeThatMattersRestartsASync(t *testing.T) {
	for restarts, edit := range map[bool]func(*v1alpha1.Pool){
		false: func(p *v1alpha1.Pool) { p.Status.Size, p.Labels = 3, map[string]string{"a": "b"} },
		true:  func(p *v1alpha1.Pool) { p.Annotations = map[string]string{v1alpha1.PausedAnnotation: "true"} },
	} {
		p, _ := newSyncer()
		next := p.pool.DeepCopy()
		edit(next)
		if p.setPool(next); (len(p.changed) > 0) != restarts {
			t.Errorf("%+v restarts the sync: %t", next.ObjectMeta, !restarts)
		}
	}
}

func TestCopyOfAPoolDidNotCreateItsPool(t *testing.T) {
	for annotation, want := range map[string]origin{"uid/pool-1": {true, "pool-1"}, "uid": {true, ""}, "other-uid/pool-1": {}, "": {}} {
		p := &v1alpha1.Pool{ObjectMeta: metav1.ObjectMeta{UID: "uid", Annotations: map[string]string{v1alpha1.CreatedAnnotation: annotation}}}
		if got := originOf(p); got != want {
			t.Errorf("%q is read as %+v", annotation, got)
		}
	}
}
