package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// steeringEvery is the time between two looks at the clusters that are not being rolled.
const steeringEvery = 5 * time.Second

// ended is how one cluster's rollout has ended.
type ended struct {
	site   *site
	result *runner.Result
	err    error
}

// slots is the clusters of a wave that have yet to be done.
type slots struct {
	wave *v1alpha1.Wave
	// queue holds those that can be started, at once or when they are postponed to.
	queue   []*site
	running map[*site]bool
	ends    chan ended
	// aborted is set once a person has aborted a cluster's rollout.
	aborted bool
	// gates is what the gates of the clusters that went before last said, at asked. closedSince is since when they have not passed.
	gates              rollout.GateAnswer
	asked, closedSince time.Time
}

// inFlight reports whether a cluster's rollout was cut short, or soaks its canary.
func inFlight(record *runner.Record) bool {
	return record != nil && record.Open() && (record.Verdict == nil || record.Verdict.Outcome == rollout.Interrupted || record.Verdict.Soaking)
}

// rollWave returns no outcome once every cluster of the wave is done. It leaves no rollout running.
func (d *driver) rollWave(ctx context.Context, wave *v1alpha1.Wave) (_ stop, failure error) {
	w := &slots{wave: wave, running: map[*site]bool{}, ends: make(chan ended)}
	w.queue = slices.DeleteFunc(d.sitesOf(wave), func(s *site) bool { return !d.run.Rolled[s.name].IsZero() })
	// What was begun comes first, so that no more clusters are half done than need be.
	rank := func(s *site) int {
		return slices.Index([]bool{inFlight(s.record(d.run)), s.record(d.run) != nil, true}, true)
	}
	slices.SortStableFunc(w.queue, func(a, b *site) int { return cmp.Compare(rank(a), rank(b)) })
	for _, s := range w.queue {
		d.board.edit(s, func(c *ClusterResult) { c.Until = time.Time{} })
	}
	for {
		filled := d.Clock.Now()
		if failure == nil && ctx.Err() == nil {
			failure = d.fill(ctx, w)
		}
		var due <-chan time.Time
		next := d.nextDue(w, filled)
		waits := !next.IsZero() && failure == nil && ctx.Err() == nil && d.held().outcome == ""
		if len(w.running) == 0 && (!waits || next.Sub(d.Clock.Now()) > longWait) {
			return d.stopOf(w, next), cmp.Or(failure, ctx.Err())
		}
		cancelled := ctx.Done()
		if waits {
			due = d.Clock.After(next.Sub(d.Clock.Now()))
		} else {
			cancelled = nil
		}
		select {
		case e := <-w.ends:
			failure = cmp.Or(failure, d.finish(ctx, w, e))
		case <-d.Clock.After(steeringEvery):
			failure = cmp.Or(failure, d.followAbort(ctx, w))
		case <-due:
		case <-cancelled:
		}
	}
}

// followAbort passes an abort that was made through one cluster on to those that are being rolled.
func (d *driver) followAbort(ctx context.Context, w *slots) error {
	if len(w.running) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	_, err := d.refresh(ctx, slices.DeleteFunc(d.holders(d.run), func(s *site) bool { return w.running[s] }))
	for s := range w.running {
		if !d.run.Open() {
			// A failure is made up for the next time.
			_, _ = runner.Steer(ctx, s.on.Cluster, runner.IDOf(d.run.origin()), func(r *runner.Record) error {
				r.Steering.Aborted = true
				return nil
			})
		}
	}
	return err
}

// nextDue returns the first time after since to which a cluster is postponed, or zero.
func (d *driver) nextDue(w *slots, since time.Time) (next time.Time) {
	for _, s := range w.queue {
		if until := d.board.of(s).Until; until.After(since) && (next.IsZero() || until.Before(next)) {
			next = until
		}
	}
	return next
}

// fill starts clusters while the wave has free slots. One whose window is shut is passed over.
func (d *driver) fill(ctx context.Context, w *slots) error {
	for _, s := range slices.Clone(w.queue) {
		taken, state := len(w.running), d.board.of(s)
		for _, other := range w.queue {
			if c := d.board.of(other); other != s && c.soaking && !c.Until.IsZero() {
				taken++
			}
		}
		resumes := inFlight(s.record(d.run))
		if state.Until.After(d.Clock.Now()) || !resumes && taken >= max(int(w.wave.MaxClusters), 1) {
			continue
		}
		// People steer through any cluster that has the run, which are too many to ask each time.
		asked := []*site{s}
		if d.Clock.Since(d.polled) > time.Second {
			asked, d.polled = slices.DeleteFunc(d.holders(d.run), func(other *site) bool { return w.running[other] || other == s }), d.Clock.Now()
			asked = append(asked, s)
		}
		held, err := d.refresh(ctx, asked)
		if err != nil {
			return err
		}
		// A failure lets the clusters in flight finish, even after a crash.
		if w.aborted || held.outcome != "" && (!resumes || held.outcome != Failed && held.outcome != Paused) {
			continue
		}
		if s.record(d.run) == nil && s.unreachable == nil && d.awaitsEarlierGates(ctx, w, s) {
			continue
		}
		if err := d.start(ctx, w, s); err != nil {
			return err
		}
	}
	return nil
}

// start begins a cluster's rollout, or notes why it does not.
func (d *driver) start(ctx context.Context, w *slots, s *site) error {
	w.queue = slices.DeleteFunc(w.queue, func(other *site) bool { return other == s })
	if s.unreachable != nil || !d.run.Rolled[s.name].IsZero() {
		return nil //nolint:nilerr // The board has the cause, and the other clusters go on.
	}
	record := s.record(d.run)
	job, err := d.job(ctx, s, d.run)
	if err == nil && !inFlight(record) && (record == nil || record.Open()) {
		if next := opens(&job.Spec, d.Clock.Now()); next.After(d.Clock.Now()) {
			d.board.edit(s, func(c *ClusterResult) { c.postpone(next, false) })
			w.queue = append(w.queue, s)
			return nil
		}
	}
	if err == nil {
		err = d.prepare(ctx, s, job)
	}
	if err != nil {
		return d.finish(ctx, w, ended{site: s, err: err})
	}
	// A halt that has been lifted is what asks for the failed nodes to be tried again.
	job.KeepFailures = (!d.retries || d.undoesFailure()) && (record == nil || record.Verdict == nil || record.Verdict.Outcome == rollout.Interrupted)
	w.running[s] = true
	d.board.edit(s, func(c *ClusterResult) {
		c.Phase, c.Message, c.Until, c.Blockers, c.soaking = PhaseRolling, "", time.Time{}, nil, false
	})
	go func() {
		result, err := job.Run(ctx, d.board.sinkOf(s))
		w.ends <- ended{s, result, err}
	}()
	return nil
}

// prepare gives a cluster its copy of the run, and ends what earlier runs have left there.
func (d *driver) prepare(ctx context.Context, s *site, job *roll.Rollout) error {
	if err := d.store(ctx, d.run, []*site{s}); err != nil {
		return err
	}
	return cmp.Or(job.CheckSecrets(), s.endRollouts(ctx, d.run.Number, d.run, d.board.sinkOf(s)))
}

// finish takes note of a cluster's end.
func (d *driver) finish(ctx context.Context, w *slots, e ended) error {
	s := e.site
	delete(w.running, s)
	if errors.Is(e.err, errSuperseded) {
		return e.err
	}
	d.board.end(s, e)
	w.asked = time.Time{}
	if errors.Is(e.err, runner.ErrOutage) {
		// The update may be why.
		s.unreachable = e.err
		d.run.halt(Halt{Wave: w.wave.Name, Cause: fmt.Sprintf("cluster %s: %v", s.label, e.err)})
		_ = d.save(ctx) // It may have been the only cluster to hold the run.
	}
	if e.err != nil {
		return nil //nolint:nilerr // The board has the cause, and the other clusters go on.
	}
	if record := e.result.Record; record != nil {
		s.records = append(slices.DeleteFunc(s.records, func(r *runner.Record) bool { return r.ID == record.ID }), record)
	}
	switch e.result.Outcome {
	case rollout.Complete:
		set(&d.run.Rolled, s.name, d.Clock.Now())
		if record := e.result.Record; record == nil {
			set(&d.run.Untouched, s.name, d.Clock.Now())
		} else if e.result.Earlier {
			d.run.Rolled[s.name] = record.Finished
		}
		return d.store(context.WithoutCancel(ctx), d.run, []*site{s})
	case rollout.Halted:
		d.fail(s, w.wave.Name, e.result.Record)
		return d.save(ctx)
	case rollout.Postponed:
		w.queue = append(w.queue, s)
	case rollout.Aborted:
		w.aborted = true
		if _, err := d.refresh(ctx, []*site{s}); err != nil || d.run.undoing() || !d.run.Open() {
			return err
		}
		d.run.End(Aborted, d.Clock.Now())
		return d.save(ctx)
	case rollout.Blocked, rollout.Interrupted:
	}
	return nil
}

// stopOf says what keeps a wave from being done, if anything.
func (d *driver) stopOf(w *slots, next time.Time) stop {
	if end := d.held(); end.outcome != "" || d.run.rolled(w.wave) {
		return end
	}
	end := stop{outcome: Interrupted}
	for _, s := range d.sitesOf(w.wave) {
		switch c := d.board.of(s); {
		case c.Phase == PhaseBlocked || c.Phase == PhaseUnreachable && d.run.Rolled[s.name].IsZero():
			return stop{outcome: Blocked, message: fmt.Sprintf("cluster %s: %s", c.Name, c.Message), until: next}
		case c.Phase == PhasePostponed && c.Until.Equal(next):
			end = stop{outcome: Postponed, message: fmt.Sprintf("cluster %s: %s", c.Name, c.Message), until: next}
		}
	}
	return end
}
