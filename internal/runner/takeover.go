package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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

// awaitLease asks for the Lease, and returns its term or what is waited for.
func (r *run) awaitLease(ctx context.Context) (term int, waiting string, err error) {
	r.lease.want(ctx)
	term, refusal := r.lease.held()
	switch {
	case term > 0:
		return term, "", nil
	case lacksRights(refusal) && !r.lease.justAllowed():
		return 0, "", r.cluster.Explain("taking the Lease", refusal)
	case errors.Is(refusal, errHeld):
		return 0, fmt.Sprintf("its turn: %v", refusal), nil
	}
	return 0, withCause("the cluster's Lease", refusal), nil
}

func withCause(waiting string, err error) string {
	if err == nil {
		return waiting
	}
	return fmt.Sprintf("%s (%v)", waiting, err)
}

// takeOver makes the rollout this runner's: with the Lease in hand it reads the record, or makes
// one, and writes its own name into it. From then on any earlier runner's write fails.
func (r *run) takeOver(ctx context.Context) (time.Time, *Result, error) {
	if r.stop != rollout.KeepGoing && r.state == nil && !r.job.aborts {
		return time.Time{}, &Result{EndState: rollout.EndState{Outcome: rollout.Interrupted}}, nil
	}
	if len(r.effects) > 0 {
		r.lease.release(ctx)
		r.show(nil, "its own commands to end, as another runner has taken over")
		return time.Time{}, nil, nil
	}
	// An idle runner holds no Lease, so only the record keeps two from taking it from each other for ever.
	if r.rival != nil && r.rival.Attended(r.clock.Now()) {
		if r.stop != rollout.KeepGoing {
			result, err := r.result(&rollout.EndState{Outcome: rollout.Interrupted})
			return time.Time{}, result, err
		}
		r.lease.release(ctx)
		r.waited = true
		r.show(nil, "runner "+r.rival.Runner+", which has taken over")
		return time.Time{}, nil, nil
	}
	term, waiting, err := r.awaitLease(ctx)
	if term == 0 {
		r.waited = r.waited || waiting != withCause("the cluster's Lease", nil)
		if r.waited {
			r.show(nil, waiting)
		}
		return time.Time{}, nil, err
	}
	result, err := r.adopt(ctx)
	if passing, ok := errors.AsType[transientError](err); ok {
		r.show(nil, withCause("the rollout's record", passing.error))
		return r.clock.Now().Add(leaseRetry), nil, nil
	}
	r.term = term
	return r.clock.Now(), result, err
}

// transientError is a failure that trying again may cure.
type transientError struct{ error }

func (r *run) classify(doing string, err error) error {
	_, refused := errors.AsType[*apierrors.StatusError](err)
	_, unreachable := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	switch {
	case err == nil:
		return nil
	case lacksRights(err), apierrors.IsInvalid(err), apierrors.IsRequestEntityTooLargeError(err):
		return r.cluster.Explain(doing, err)
	case refused || unreachable:
		return transientError{err}
	}
	return err
}

func (r *run) adopt(ctx context.Context) (*Result, error) {
	records, err := Records(ctx, r.cluster)
	if err != nil {
		return nil, r.classify("reading the rollout's record", err)
	}
	if r.waited {
		if err := r.job.listMachines(ctx, r.watch.View); err != nil {
			return nil, err
		}
	}
	now := r.clock.Now()
	for _, record := range records {
		// What this runner had begun, or waited for, is not begun again once another has ended it.
		ours := record.ID == r.job.ID() && (r.state != nil || r.job.aborts || record.Finished.After(r.began) && !record.Finished.After(now.Add(clockSkew)))
		if ours && !record.Open() && record.Verdict != nil {
			return &Result{EndState: *record.Verdict, Record: record, Earlier: record.complete(), Rolled: r.rolled}, nil
		}
	}
	job := r.job
	begunSince := func(record *Record) bool {
		return record.ID == job.ID() && record.Open() && record.Began.After(r.began) && record.Began.Before(now)
	}
	// Whatever was asked, a rollout that this runner has had, or that began while it waited, is the one meant.
	if r.state != nil || slices.ContainsFunc(records, begunSince) {
		job.Request.Resume = rollout.ResumeAny
	}
	start, err := job.StartState(r.watch.View, records, now)
	if err != nil {
		return nil, err
	}
	if result, err := start.settled(); result != nil || err != nil {
		return result, err
	}
	record := start.Record
	if !start.Resumes {
		record = &Record{ID: r.job.ID(), Header: Header{Title: r.job.Title, Kind: r.job.Spec.Kind, Targets: r.job.Spec.TargetNames(), Began: now}}
		if record.Request, record.Covered = r.job.Request.Redacted(), start.Covered; start.Record != nil {
			record.version = start.Record.version
		}
	}
	record.Runner, record.Seen, record.Verdict = r.lease.holder, now, nil
	record.Members, record.Known = start.State.Stored(nil)
	record.ClosedBudgets = start.State.ClosedBudgets
	if start.State.Host, err = r.hostFor(record); err != nil {
		return nil, err
	}
	if err := record.write(ctx, r.cluster); err != nil {
		return nil, cmp.Or(r.unlisted(ctx, err), r.classify("writing the rollout's record", err))
	}
	r.record, r.state, r.rival, r.unsaved = record, start.State, nil, false
	r.announceStart(start)
	prune(ctx, r.cluster, records, now)
	return nil, nil
}

// hostFor returns the name under which the record knows this machine's memory of its commands.
func (r *run) hostFor(record *Record) (string, error) {
	if !r.job.runsCommands() {
		return idOf(r.lease.holder), nil
	}
	return claimCommands(record)
}

// unlisted returns an error if a record could not be made because of one that no list shows.
func (r *run) unlisted(ctx context.Context, err error) error {
	if !apierrors.IsAlreadyExists(err) {
		return nil
	}
	id := r.job.ID()
	m, err := r.cluster.Urgent.CoreV1().ConfigMaps(Namespace).Get(ctx, recordPrefix+id, metav1.GetOptions{})
	if err == nil && m.Labels[recordLabel] != id {
		return fmt.Errorf("the record of rollout %s has lost its label; restore it with: kubectl label --overwrite -n %s configmap %s %s=%[1]s", id, Namespace, m.Name, recordLabel)
	}
	return nil
}

// ensureLease makes sure that this runner may act, or says what it waits for.
func (r *run) ensureLease(ctx context.Context) (waiting string, err error) {
	term, waiting, err := r.awaitLease(ctx)
	if term == 0 || term == r.term {
		return waiting, err
	}
	// Anything may have happened while the Lease was not ours.
	if err := r.reread(ctx); err != nil {
		return withCause("the rollout's record", err), nil
	}
	r.term = term
	return "the rollout's record", nil
}

// reread takes what others have written: people's steering, or another runner's name.
func (r *run) reread(ctx context.Context) error {
	stored, err := readRecord(ctx, r.cluster, r.record.ID)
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
	if d.End != nil && (d.End.Outcome == rollout.Complete || d.End.Outcome == rollout.Aborted) {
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
	if err := r.classify("writing the rollout's record", err); !errors.As(err, &transientError{}) {
		return time.Time{}, err
	}
	r.show(nil, withCause("the rollout's record to be written", err))
	return r.clock.Now().Add(leaseRetry), nil
}
