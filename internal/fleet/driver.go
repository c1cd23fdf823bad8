package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/notify"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// longWait is the longest that a command waits for a window or a soak. After that it ends, and says when to come back.
const longWait = 15 * time.Minute

// driver is one go at a run. One goroutine owns it, and the clusters' rollouts share only its board.
type driver struct {
	*Fleet
	run   *Run
	hooks []notify.Webhook
	board *board
	// retries is set when a person has asked for this go, and so for what has failed to be tried again.
	retries bool
	// polled is when the run was last read.
	polled time.Time
}

// stop is why a go ends.
type stop struct {
	outcome       Outcome
	wave, message string
	until         time.Time
}

// Run carries a Choice as far as it can go now. A new run must have been surveyed. When ctx is cancelled, each
// cluster's rollout stops as it does on its own.
func (f *Fleet) Run(ctx context.Context, c *Choice, expectedEnd time.Time, sink progress.Sink) (*Result, error) {
	hooks, err := f.Webhooks()
	if err != nil {
		return nil, err
	}
	if c.Replaces != nil {
		if err := f.Abort(ctx, c.Replaces, sink); err != nil {
			return nil, err
		}
		f.align(c.Replaces)
		f.newDriver(c.Replaces, hooks, sink).announce(ctx, stop{outcome: Aborted, message: "its update has changed, or a new run takes its place"})
	}
	if c.Idle {
		// An abort through one cluster leaves the others' rollouts to their runner, which may have died.
		if c.Run != nil && c.Run.Outcome == Aborted && !f.ReadOnly && c.Replaces == nil {
			if err := each(f.sites, callsAtOnce, func(s *site) error { return s.endRollouts(ctx, c.Run.Number, nil, sink) }); err != nil {
				return nil, err
			}
		}
		result := f.Status(c.Run)
		result.Earlier = c.Run != nil
		return result, nil
	}
	d := f.newDriver(c.Run, hooks, sink)
	d.retries, d.board.expectedEnd = !c.intent.IfDue, expectedEnd
	return d.result(ctx, func() (stop, error) {
		if err := d.begin(ctx, c.New); err != nil {
			return stop{}, err
		}
		return d.drive(ctx)
	})
}

func (f *Fleet) newDriver(run *Run, hooks []notify.Webhook, sink progress.Sink) *driver {
	return &driver{Fleet: f, run: run, hooks: hooks, board: newBoard(f, run, sink), polled: f.Clock.Now()}
}

func (d *driver) result(ctx context.Context, drive func() (stop, error)) (*Result, error) {
	end, err := drive()
	switch {
	case errors.Is(err, errSuperseded):
		end = stop{outcome: Aborted, message: err.Error()}
	case ctx.Err() != nil && (err != nil || d.run.Open() && end.outcome != Failed):
		end = stop{outcome: Interrupted, wave: end.wave}
	case err != nil:
		return nil, err
	}
	d.announce(context.WithoutCancel(ctx), end)
	d.board.wait("")
	result := &Result{
		Rollout: d.run.Rollout, Run: d.run.Number, Outcome: end.outcome, Wave: end.wave, Message: end.message, Until: end.until,
		Began: d.run.Began, Clusters: d.board.results(),
	}
	if !d.run.Open() {
		result.Finished = d.run.Ended
	}
	return result, nil
}

// begin stores a new run in its first wave's clusters, or takes an old one up.
func (d *driver) begin(ctx context.Context, fresh bool) error {
	if !fresh {
		d.noticeFailures()
		if d.retries && d.run.Halted() && !d.run.Halt.Paused && (d.run.undoing() || !d.undoesFailure() || d.irreversible(ctx)) {
			d.run.Resume()
		}
		return d.save(ctx)
	}
	// Choose has made sure that there is one.
	reachable := slices.DeleteFunc(d.sitesOf(&d.run.Waves[0]), func(s *site) bool { return s.unreachable != nil })
	d.run.By = d.options.Caller.NameOn(ctx, reachable[0].on.Cluster)
	return d.store(ctx, d.run, reachable)
}

func (d *driver) save(ctx context.Context) error {
	return d.store(context.WithoutCancel(ctx), d.run, d.holders(d.run))
}

func (d *driver) sitesOf(wave *v1alpha1.Wave) (sites []*site) {
	for _, name := range wave.Clusters {
		if s := d.byName[name]; s != nil {
			sites = append(sites, s)
		}
	}
	return sites
}

// noticeFailures halts the run for a failure that its last runner did not live to note.
func (d *driver) noticeFailures() {
	for i := range d.run.Waves {
		for _, s := range d.sitesOf(&d.run.Waves[i]) {
			if record := s.record(d.run); record != nil && record.Verdict != nil && record.Verdict.Outcome == rollout.Halted {
				d.fail(s, d.run.Waves[i].Name, record)
			}
		}
	}
}

func (d *driver) fail(s *site, wave string, record *runner.Record) {
	if record.Seen.After(d.run.Failed[s.name]) {
		set(&d.run.Failed, s.name, record.Seen)
		d.run.halt(Halt{Wave: wave, Cause: "cluster " + s.label + ", node " + append(record.Failures(), "")[0]})
	}
}

func (d *driver) drive(ctx context.Context) (stop, error) {
	if d.notify("started", v1alpha1.EventStarted, "has started", nil) {
		if err := d.save(ctx); err != nil {
			return stop{}, err
		}
	}
	for i := 0; i < len(d.run.Waves) && !d.run.undoing(); i++ {
		wave := d.run.Waves[i]
		if !d.run.Passed[wave.Name].IsZero() {
			continue
		}
		end, err := d.driveWave(ctx, i, &wave)
		if end.wave = wave.Name; err == nil && end.outcome == "" {
			continue
		}
		if err != nil || end.outcome != Failed || !d.undoesFailure() || ctx.Err() != nil {
			return end, err
		}
		d.announce(ctx, end)
		if err := d.beginUndo(ctx); err != nil {
			end.message += "; " + err.Error()
			return end, nil //nolint:nilerr // The failure stands, and says why it was not undone.
		}
	}
	if d.run.undoing() {
		return d.undo(ctx)
	}
	d.run.End(Complete, d.Clock.Now())
	return stop{outcome: Complete}, d.save(ctx)
}

func (d *driver) undoesFailure() bool {
	return d.UndoesOnFailure() && (d.options.Undo != "" || d.Rollout.Spec.Update == nil)
}

// driveWave returns no outcome once the wave has passed.
func (d *driver) driveWave(ctx context.Context, index int, wave *v1alpha1.Wave) (stop, error) {
	if begun := slices.ContainsFunc(d.sitesOf(wave), func(s *site) bool { return s.record(d.run) != nil || !d.run.Rolled[s.name].IsZero() }); !begun {
		if end, err := d.admit(ctx, index, wave); err != nil || end.outcome != "" {
			return end, err
		}
	}
	if end, err := d.rollWave(ctx, wave); err != nil || end.outcome != "" {
		return end, err
	}
	if end, err := d.soak(ctx, wave, index == len(d.run.Waves)-1); err != nil || end.outcome != "" {
		return end, err
	}
	set(&d.run.Passed, wave.Name, d.Clock.Now())
	d.board.wait("")
	return stop{}, d.save(ctx)
}

// admit returns no outcome if a wave may begin.
func (d *driver) admit(ctx context.Context, index int, wave *v1alpha1.Wave) (stop, error) {
	var earlier []*site
	for i := range index {
		earlier = append(earlier, d.sitesOf(&d.run.Waves[i])...)
	}
	if end, err := d.refresh(ctx, earlier); err != nil || end.outcome != "" {
		return end, err
	}
	// The update may be why it does not answer.
	if i := slices.IndexFunc(earlier, func(s *site) bool { return s.unreachable != nil }); i >= 0 {
		return stop{outcome: Blocked, message: fmt.Sprintf("cluster %s holds wave %s: %v", earlier[i].label, wave.Name, earlier[i].unreachable)}, nil
	}
	if _, approved := d.run.Approved[wave.Name]; wave.Approval && !approved {
		return stop{outcome: AwaitingApproval, message: "wave " + wave.Name + " needs an approval"}, nil
	}
	return stop{}, nil
}

// refresh reads some clusters, none of which is being rolled, and returns an outcome if the run must not go on.
func (d *driver) refresh(ctx context.Context, sites []*site) (stop, error) {
	d.read(ctx, sites)
	for _, s := range sites {
		switch {
		case s.stored == nil:
		case s.stored.after(d.run):
			return stop{}, errSuperseded
		case s.stored.same(d.run):
			d.run.merge(s.stored)
		}
		d.board.reached(s, d.run)
	}
	return d.held(), ctx.Err()
}

// held returns an outcome if a person, or a failure, has stopped the run.
func (d *driver) held() stop {
	switch run := d.run; {
	case !run.Open():
		return stop{outcome: run.Outcome, message: "it was ended elsewhere"}
	case run.undoing():
		return stop{outcome: Interrupted, message: "it is being undone"}
	case run.Halted() && run.Halt.Paused:
		return stop{outcome: Paused, message: run.Halt.Cause}
	case run.Halted():
		return stop{outcome: Failed, message: run.Halt.Cause}
	}
	return stop{}
}

// Abort ends a run for good, and its rollouts in the clusters that can be reached.
func (f *Fleet) Abort(ctx context.Context, run *Run, sink progress.Sink) error {
	sink.Note(fmt.Sprintf("ending run %d of Rollout %s", run.Number, run.Rollout))
	// The rollouts come first, as nothing returns to those of a run that has ended.
	err := each(f.sites, callsAtOnce, func(s *site) error { return s.endRollouts(ctx, run.Number, nil, sink) })
	if err != nil {
		return err
	}
	run.End(Aborted, f.Clock.Now())
	return f.store(ctx, run, f.holders(run))
}

// endRollouts aborts the cluster's unfinished rollouts of the runs up to a number, but for those of one run, which may be nil.
func (s *site) endRollouts(ctx context.Context, upTo int, but *Run, sink progress.Sink) error {
	for _, record := range s.records {
		origin := record.Origin()
		if !record.Open() || s.unreachable != nil || origin.Run > upTo || but != nil && origin.Run == but.Number && origin.Update == but.Update {
			continue
		}
		if err := s.on.End(ctx, record.ID, sink); err != nil {
			return fmt.Errorf("cluster %s: %w", s.label, err)
		}
	}
	return nil
}

// UndoesOnFailure reports whether the policy asks for a failed wave to be taken back.
func (f *Fleet) UndoesOnFailure() bool { return f.policy().OnFailure == v1alpha1.FailureUndo }
