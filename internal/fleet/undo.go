package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// ClusterUndo is the way back of one cluster.
type ClusterUndo struct {
	Cluster string
	*engine.Undo
}

// PlanUndo plans the way back from the latest run, the last cluster first. It writes nothing.
func (f *Fleet) PlanUndo(ctx context.Context) (*Run, []ClusterUndo, error) {
	run := f.Latest()
	if run == nil {
		return nil, nil, fmt.Errorf("no cluster has a run of Rollout %s, so there is nothing to undo", f.Name())
	}
	if update, _ := f.hashes(); update != run.Update {
		return nil, nil, fmt.Errorf("run %d of Rollout %s was of another update than the file's; pass the file as it was then, which may have gained an undo command", run.Number, f.Name())
	}
	for _, name := range f.waves()[0].Clusters {
		if s := f.byName[name]; s.unreachable != nil && !run.Open() {
			return nil, nil, RefusedError(fmt.Sprintf("cluster %s cannot be reached, and may hold a later run than %d; to undo run %[2]d, take that cluster out of the file", s.label, run.Number))
		}
	}
	f.align(run)
	undos, err := f.planUndo(ctx, run, run.Waves)
	return run, undos, err
}

func (f *Fleet) planUndo(ctx context.Context, run *Run, waves []v1alpha1.Wave) (undos []ClusterUndo, _ error) {
	for _, wave := range slices.Backward(waves) {
		for _, name := range slices.Backward(wave.Clusters) {
			s := f.byName[name]
			if s.unreachable != nil {
				continue
			}
			u, err := f.undoOf(ctx, s, run)
			if err != nil {
				return nil, fmt.Errorf("cluster %s: %w", s.label, err)
			}
			if u != nil {
				undos = append(undos, ClusterUndo{s.label, u})
			}
		}
	}
	return undos, nil
}

// undoOf returns nil for a cluster in which the run has rolled nothing, or that is undone.
func (f *Fleet) undoOf(ctx context.Context, s *site, run *Run) (*engine.Undo, error) {
	record := s.record(run)
	switch {
	case !run.Undone[s.name].IsZero():
		return nil, nil
	case record == nil && !run.Rolled[s.name].IsZero() && run.Untouched[s.name].IsZero():
		return nil, errors.New("its rollout is no longer on record; take it out of the file to undo the others, and roll its nodes with your own command")
	case record == nil:
		return nil, nil
	}
	options := f.optionsFor(s, run)
	options.Reason = cmp.Or(f.Options.Reason, run.Halt.Cause)
	return s.engine.PlanUndo(ctx, s.on, s.label, record, s.pools, options)
}

// Undo takes every cluster of a run back.
func (f *Fleet) Undo(ctx context.Context, run *Run, sink progress.Sink) (*Result, error) {
	hooks, err := f.Webhooks()
	if err != nil {
		return nil, err
	}
	d := f.newDriver(run, hooks, sink)
	d.retries = true
	return d.result(ctx, func() (stop, error) {
		for _, wave := range run.Waves {
			set(&run.Undoing, wave.Name, d.Clock.Now())
		}
		// An undo of one wave may have finished the run before.
		run.End(Failed, d.Clock.Now())
		run.Resume()
		if err := d.save(ctx); err != nil {
			return stop{}, err
		}
		return d.undo(ctx)
	})
}

func (d *driver) failedWaves() []v1alpha1.Wave {
	return slices.DeleteFunc(slices.Clone(d.run.Waves), func(w v1alpha1.Wave) bool { return w.Name != d.run.Halt.Wave })
}

// irreversible reports whether nothing can take the failed wave back.
func (d *driver) irreversible(ctx context.Context) bool {
	_, err := d.planUndo(ctx, d.run, d.failedWaves())
	_, known := errors.AsType[*engine.IrreversibleError](err)
	return known
}

// beginUndo marks the failed wave as one to take back, unless it cannot go back.
func (d *driver) beginUndo(ctx context.Context) error {
	if _, err := d.planUndo(ctx, d.run, d.failedWaves()); err != nil {
		return err
	}
	set(&d.run.Undoing, d.run.Halt.Wave, d.Clock.Now())
	d.board.sink.Note("undoing the update, as onFailure is Undo: " + d.run.Halt.Cause)
	return d.save(ctx)
}

// undo takes back the marked waves' clusters one at a time, the last first. One that does not come back stops the rest.
func (d *driver) undo(ctx context.Context) (stop, error) {
	var unreachable *site
	for _, wave := range slices.Backward(d.run.Waves) {
		for _, s := range slices.Backward(d.sitesOf(&wave)) {
			if d.run.Undoing[wave.Name].IsZero() || !d.run.Undone[s.name].IsZero() {
				continue
			}
			if _, err := d.refresh(ctx, []*site{s}); err != nil {
				return stop{}, err
			}
			if s.unreachable != nil {
				unreachable = s
				continue
			}
			if end, err := d.undoCluster(ctx, s); err != nil || end.outcome != "" {
				end.wave = wave.Name
				return end, err
			}
		}
	}
	if unreachable != nil {
		return stop{outcome: Blocked, message: fmt.Sprintf("cluster %s cannot be undone yet: %v", unreachable.label, unreachable.unreachable)}, nil
	}
	d.run.End(Undone, d.Clock.Now())
	return stop{outcome: Undone, message: d.run.Summary(d.Clock.Now()).Message}, d.save(ctx)
}

func (d *driver) undoCluster(ctx context.Context, s *site) (stop, error) {
	u, err := d.undoOf(ctx, s, d.run)
	if u == nil && err == nil {
		return stop{}, nil
	}
	// A failed undo waits for a person, as a failed update does.
	if failed := failedUndo(s, d.run); failed != nil && !d.retries && d.run.Halted() {
		d.board.edit(s, func(c *ClusterResult) { c.follow(failed) })
		return stop{outcome: Failed, message: fmt.Sprintf("the undo of cluster %s: %s", s.label, d.board.of(s).Message)}, nil
	}
	if err == nil {
		d.board.edit(s, func(c *ClusterResult) { c.Phase, c.Message, c.Blockers = PhaseUndoing, "", nil })
		err = s.engine.Undo(ctx, u, d.board.sinkOf(s))
	}
	end := stop{outcome: Blocked}
	d.board.edit(s, func(c *ClusterResult) {
		delete(d.board.live, s)
		stopped, incomplete := errors.AsType[*roll.IncompleteError](err)
		switch {
		case err == nil:
			c.Phase, c.Done = PhaseUndone, 0
		case incomplete && stopped.Result.Record != nil:
			c.follow(stopped.Result.Record)
			end.outcome = cmp.Or(map[Phase]Outcome{PhaseFailed: Failed, PhasePostponed: Postponed, PhaseRolling: Interrupted}[c.Phase], Blocked)
		default:
			c.Phase, c.Message = PhaseBlocked, err.Error()
		}
		end.message, end.until = fmt.Sprintf("the undo of cluster %s: %s", c.Name, c.Message), c.Until
	})
	if end.outcome == Failed {
		d.run.Resume()
		d.run.halt(Halt{Cause: end.message})
		return end, d.save(ctx)
	}
	if err != nil {
		return end, ctx.Err()
	}
	set(&d.run.Undone, s.name, d.Clock.Now())
	return stop{}, d.store(context.WithoutCancel(ctx), d.run, []*site{s})
}

// failedUndo returns the record of a cluster's undo if that has failed, or nil.
func failedUndo(s *site, run *Run) *runner.Record {
	for _, r := range s.records {
		if r.Open() && r.Origin().Undoes == runner.IDOf(run.origin()) && r.Verdict != nil && r.Verdict.Outcome == rollout.Halted {
			return r
		}
	}
	return nil
}
