package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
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
	if len(r.running) > 0 {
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
		record.By, record.Reason = r.job.Caller.NameOn(ctx, r.cluster), r.job.Request.Operation.Reason
		if record.Request, record.Covered = r.job.Request.Redacted(), start.Covered; start.Record != nil {
			record.version = start.Record.version
			archive(ctx, r.cluster, start.Record)
		}
	} else if record.Verdict != nil {
		r.blockedBefore = objectsOf(record.Verdict.Blockers)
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
	if r.announceStart(start); !start.Resumes {
		r.notify(v1alpha1.EventStarted, fmt.Sprintf("has started, with %d nodes", len(record.Members)), nil)
	}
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
