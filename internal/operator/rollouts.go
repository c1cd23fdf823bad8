package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// maxBackoff bounds, in resync periods, the pause before a blocked rollout is tried again.
const maxBackoff = 16

// backoff is why a drain or a rollout is not tried before some time. A try writes its record, and may cordon nodes.
type backoff struct {
	until time.Time
	tries int
	// waiting or err says why.
	waiting string
	err     error
}

func (h *backoff) active(now time.Time) bool { return now.Before(h.until) }

func (p *syncer) wait(h *backoff) error {
	p.deferred = h.waiting
	p.next.by(h.until)
	return h.err
}

// openRollout returns the unfinished update of this pool, or nil.
func (p *syncer) openRollout(ctx context.Context) (*runner.Record, error) {
	records, err := p.cluster.Records(ctx)
	for _, r := range records {
		if r.Open() && p.owns(r) {
			return r, nil
		}
	}
	return nil, err
}

// owns reports whether a record is of an update of this pool, and not of a Rollout's.
func (p *syncer) owns(r *runner.Record) bool {
	return r.Kind == rollout.Update && r.Origin().Rollout == "" && slices.Equal(r.Targets, []string{p.pool.ProviderPoolName()})
}

// options says which nodes are rolled: the outdated ones, or all for a new revision. Open may be nil.
func (p *syncer) options(open *runner.Record) (o roll.Options) {
	if open != nil {
		o.Origin.Revision = open.Origin().Revision
	} else if p.claim.Awaits(p.pool.Spec.Rollout) {
		o.Origin.Revision = p.pool.Spec.Rollout.Revision
	}
	o.IncludeCurrent = o.Origin.Revision != ""
	return o
}

func inFlight(r *runner.Record) bool {
	return len(r.Named(rollout.Draining, rollout.Updating, rollout.Verifying)) > 0
}

// interrupted reports whether a rollout holds nodes that nothing else will give back.
func interrupted(r *runner.Record) bool {
	return inFlight(r) || len(r.Named(rollout.Failed)) > 0 && !r.Steering.Paused
}

// yields reports whether a rollout can be dropped, and begun anew later, with nothing lost.
func yields(r *runner.Record) bool { return !interrupted(r) && !r.Steering.Paused }

// haltOf returns the error of a rollout that has failed and waits for a person. The record may be nil.
func haltOf(r *runner.Record) error {
	if r == nil || !r.Steering.Paused || len(r.Named(rollout.Failed)) == 0 {
		return nil
	}
	return stalled(reasonHalted, fmt.Errorf("the update of %s failed, as poolwright rollout status %s shows; "+
		"rollout resume tries again, and rollout skip before that leaves a node as it is", strings.Join(r.Named(rollout.Failed), ", "), r.ID))
}

// abortRollout ends the pool's rollout, whose nodes a change needs.
func (p *syncer) abortRollout(ctx context.Context, open *runner.Record) error {
	p.Note("ending rollout " + open.ID + ", as its nodes are to change")
	record, err := p.cluster.Abort(ctx, open.ID, p)
	switch {
	case err != nil:
		return err
	case record.Open():
		return fmt.Errorf("rollout %s is told to abort, and its runner is finishing the nodes in flight", open.ID)
	}
	return p.requeue()
}

// roll updates the pool's outdated nodes, as far as it can now. Open may be nil.
func (p *syncer) roll(ctx context.Context, open *runner.Record) error {
	if p.updateBackoff.active(p.Clock.Now()) {
		return p.wait(&p.updateBackoff)
	}
	leave, free := p.rollouts.Enter(p.cluster.ID)
	if leave == nil {
		p.deferred, p.next.on = "the rollout of another pool of the cluster", free
		return nil
	}
	defer leave()
	jobs, _, err := p.engine.Rollouts(ctx, p.asInput(), p.options(open))
	if err != nil {
		return err
	}
	job := jobs[0]
	if open != nil && open.ID != job.ID() {
		return stalled(reasonBlocked, fmt.Errorf("rollout %s of this pool was begun by a command, and has not finished; "+
			"pause the Pool and run that command again, or end it with: poolwright rollout abort %[1]s", open.ID))
	}
	// Drift must be repaired during a pause too.
	if job.EndWhenPaused = true; p.ending != nil {
		job.YieldAt = p.drainDue
	}
	sink := &rolloutSink{syncer: p, leave: leave}
	result, err := job.Run(ctx, sink)
	switch {
	case ctx.Err() != nil, errors.Is(err, roll.ErrYielded):
		return p.requeue()
	case err != nil:
		return err
	case job.Request.Origin.Revision != "" && (result.Outcome == rollout.Complete || result.Outcome == rollout.Aborted):
		p.claim.Revision = job.Request.Origin.Revision
		_, err := p.claim.Store(ctx, p.cluster.Cluster)
		return cmp.Or(err, p.requeue())
	case result.Outcome == rollout.Complete && !sink.began:
		// The nodes that are still outdated were skipped.
		p.updateBackoff = backoff{until: p.Clock.Now().Add(maxBackoff * p.Resync)}
		return nil
	}
	// The next sync counts the nodes anew, and finds in the record or the backoff how this ended.
	if err := p.afterDrain(ctx, &roll.IncompleteError{Result: result}, &p.updateBackoff); err != nil && result.Outcome == rollout.Halted && conditionErrorOf(err).reason != reasonHalted {
		return err
	}
	return p.requeue()
}

// afterDrain turns the end of a drain or a rollout into what the Pool waits for. Other errors pass through.
func (p *syncer) afterDrain(ctx context.Context, err error, h *backoff) error {
	stopped, ok := errors.AsType[*roll.IncompleteError](err)
	if !ok {
		return err
	}
	switch result := stopped.Result; result.Outcome {
	case rollout.Postponed:
		*h = backoff{until: result.Until, waiting: "the next window, which opens on " + pool.Moment(result.Until)}
		return p.wait(h)
	case rollout.Blocked:
		pause := p.Resync * time.Duration(min(1<<min(h.tries, maxBackoff), maxBackoff))
		*h = backoff{until: p.Clock.Now().Add(pause), tries: h.tries + 1, err: blocked(result.Blockers)}
		return p.wait(h)
	case rollout.Halted:
		// Running it again would retry the failed nodes, and maxFailures would mean nothing.
		record, err := runner.Steer(context.WithoutCancel(ctx), p.cluster.Cluster, result.Record.ID, func(r *runner.Record) error {
			r.Steering.Paused = true
			return nil
		})
		if err != nil {
			return err
		}
		return haltOf(record)
	case rollout.Complete, rollout.Aborted, rollout.Interrupted:
	}
	*h = backoff{}
	return err
}

// rolloutSink follows a rollout for its pool's status, and for the other pools of its cluster.
type rolloutSink struct {
	*syncer
	leave func()
	began bool
}

// Update implements progress.Sink.
func (s *rolloutSink) Update(status progress.Status) {
	switch {
	case status.Idle:
		s.leave() // A soak must not hold up the other pools.
	case status.Active && !s.began:
		s.began = true
		s.updateStatus(func(r *report) {
			r.ready, r.stall = conditionFalse(reasonRolling, "the outdated nodes are being updated"), condition{}
			r.block(nil)
		})
	}
	s.syncer.Update(status)
}
