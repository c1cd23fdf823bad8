package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

const (
	// The record is rewritten this often for rollout status, while busy and while idle.
	busyHeartbeat = 2 * time.Second
	idleHeartbeat = 10 * time.Second
)

// reread takes what others have written: people's steering, or another runner's name.
func (r *run) reread(ctx context.Context) error {
	stored, err := ReadRecord(ctx, r.cluster, r.record.ID)
	if apierrors.IsNotFound(err) {
		r.record.version, r.unsaved = "", true
		return nil
	}
	if err == nil {
		r.absorb(stored)
	}
	return err
}

func (r *run) absorb(stored *Record) {
	// What this runner knows is better than what is left of a damaged record, unless another has taken that over.
	if damage := stored.damage.cause; damage != nil && (stored.Runner == r.lease.holder || stored.Runner == "") {
		r.sink.Note(fmt.Sprintf("warning: the rollout's record is damaged (%v), and is written anew", damage))
		r.record.version, r.unsaved = stored.version, true
		return
	}
	if r.rival = stored; stored.Runner == r.lease.holder {
		r.rival, r.record.version, r.record.Steering = nil, stored.version, stored.Steering
	}
}

func (r *run) noticeRecord(m *corev1.ConfigMap) {
	if r.record == nil || view.VersionOf(m) <= view.VersionOf(&metav1.ObjectMeta{ResourceVersion: r.record.version}) {
		return
	}
	if stored, err := decodeHead(m); err == nil {
		r.absorb(stored)
	}
}

func (r *run) heartbeatDue(d *rollout.Decision, now time.Time) bool {
	if d.Idle && d.Waiting == r.record.Waiting {
		return now.Sub(r.record.Seen) >= idleHeartbeat
	}
	return d.Idle || now.Sub(r.record.Seen) >= busyHeartbeat
}

// save writes the record as it is after d. If it returns a time, d must be dropped and made anew then.
func (r *run) save(ctx context.Context, d *rollout.Decision) (again time.Time, err error) {
	now, record := r.clock.Now(), *r.record
	record.Members, record.Known = r.state.Stored(d)
	record.Seen, record.Verdict, record.ClosedBudgets = now, d.End, r.state.StoredBudgets(d)
	r.describe(&record, d)
	// The Nodes hold all that a maintenance needs in order to go on.
	if d.End != nil && (d.End.Outcome == rollout.Complete || d.End.Outcome == rollout.Aborted || record.Kind.IsMaintenance()) {
		record.Finished = now
	}
	if err = record.write(ctx, r.cluster); err == nil {
		r.record, r.unsaved = &record, false
		return time.Time{}, nil
	}
	r.unsaved = true
	if (apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)) && r.reread(ctx) == nil {
		return now, nil
	}
	if final := r.classify("writing the rollout's record", err); !errors.As(final, &transientError{}) && (!lacksRights(err) || r.staysForbidden()) {
		return time.Time{}, final
	}
	r.show(nil, withCause("the rollout's record to be written", err))
	return r.clock.Now().Add(leaseRetry), nil
}
