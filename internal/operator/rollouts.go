package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// longestHold bounds, in resync periods, the pause before a blocked rollout is tried again.
const longestHold = 16

// hindrance is why a drain or a rollout is not tried before some time. A try writes its record, and may cordon nodes.
type hindrance struct {
	until time.Time
	tries int
	// waiting or err says why.
	waiting string
	err     error
}

func (h *hindrance) holds() bool { return time.Now().Before(h.until) }

func (p *pass) wait(h *hindrance) error {
	p.deferred = h.waiting
	p.next.by(h.until)
	return h.err
}

// openRollout returns the unfinished update of this pool, or nil.
func (p *pass) openRollout(ctx context.Context) (*runner.Record, error) {
	records, err := p.place.Records(ctx)
	for _, r := range records {
		if r.Open() && r.Kind == rollout.Update && slices.Equal(r.Targets, []string{p.pool.ProviderPoolName()}) {
			return r, nil
		}
	}
	return nil, err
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

// abandon ends the pool's rollout, whose nodes a change needs.
func (p *pass) abandon(ctx context.Context, open *runner.Record) error {
	p.Note("ending rollout " + open.ID + ", as its nodes are to change")
	record, err := runner.Abort(ctx, p.place.Cluster, open.ID, p)
	switch {
	case err != nil:
		return err
	case record.Open():
		return fmt.Errorf("rollout %s is told to abort, and its runner is finishing the nodes in flight", open.ID)
	}
	return p.again()
}

// roll updates the pool's outdated nodes, as far as it can now. Open may be nil.
func (p *pass) roll(ctx context.Context, open *runner.Record) error {
	if p.heldUpdate.holds() {
		return p.wait(&p.heldUpdate)
	}
	leave, free := p.rollouts.enter(p.place.ID)
	if leave == nil {
		p.deferred, p.next.on = "the rollout of another pool of the cluster", free
		return nil
	}
	defer leave()
	jobs, err := p.engine.RollJobs(ctx, p.alone(), engine.RollOptions{})
	if err != nil {
		return err
	}
	job := jobs[0].Job
	if open != nil && open.ID != job.ID() {
		return stalled(reasonBlocked, fmt.Errorf("rollout %s of this pool was begun by a command, and has not finished; "+
			"pause the Pool and run that command again, or end it with: poolwright rollout abort %[1]s", open.ID))
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	began := false
	job.Observe = func(_ *view.View, state *rollout.State, d *rollout.Decision, _ time.Time) {
		switch {
		case d.Idle && state.Paused:
			cancel() // A pause may last for days, and drift must be repaired meanwhile.
		case d.Idle && d.Waiting != "":
			leave() // A soak must not hold up the other pools.
		case !d.Idle && !began:
			began = true
			p.tell(func(r *report) {
				r.ready, r.stall = lacking(reasonRolling, "the outdated nodes are being updated"), verdict{}
				r.block(nil)
			})
		}
	}
	if p.ending != nil {
		defer time.AfterFunc(time.Until(p.drainDue), cancel).Stop()
	}
	result, err := engine.RunJob(limited, p.place.Cluster, job, p)
	switch {
	case limited.Err() != nil:
		return p.again()
	case err != nil:
		return err
	case result.Outcome == rollout.Complete && !began:
		// The nodes that are still outdated were skipped.
		p.heldUpdate = hindrance{until: time.Now().Add(longestHold * p.Resync)}
		return nil
	}
	// The next pass counts the nodes anew, and finds in the record or the hindrance how this ended.
	if err := p.afterDrain(ctx, &engine.DrainError{Result: result}, &p.heldUpdate); err != nil && result.Outcome == rollout.Halted && setbackOf(err).reason != reasonHalted {
		return err
	}
	return p.again()
}

// afterDrain turns the end of a drain or a rollout into what the Pool waits for. Other errors pass through.
func (p *pass) afterDrain(ctx context.Context, err error, h *hindrance) error {
	stopped, ok := errors.AsType[*engine.DrainError](err)
	if !ok {
		return err
	}
	switch result := stopped.Result; result.Outcome {
	case rollout.Postponed:
		*h = hindrance{until: result.Until, waiting: "the next window, which opens on " + pool.Moment(result.Until)}
		return p.wait(h)
	case rollout.Blocked:
		pause := p.Resync * time.Duration(min(1<<min(h.tries, longestHold), longestHold))
		*h = hindrance{until: time.Now().Add(pause), tries: h.tries + 1, err: blocked(result.Blockers)}
		return p.wait(h)
	case rollout.Halted:
		// Running it again would retry the failed nodes, and maxFailures would mean nothing.
		record, err := runner.Steer(context.WithoutCancel(ctx), p.place.Cluster, result.Record.ID, func(r *runner.Record) error {
			r.Steering.Paused = true
			return nil
		})
		if err != nil {
			return err
		}
		return haltOf(record)
	case rollout.Complete, rollout.Aborted, rollout.Interrupted:
	}
	*h = hindrance{}
	return err
}

// turnstile lets one pool of a cluster roll at a time. The cluster's Lease sees to that anyway, but
// each rollout that waited for it would hold a view of the whole cluster.
type turnstile struct {
	mu   sync.Mutex
	busy map[string]chan struct{}
}

// enter returns the way to leave, or else a channel that is closed once the cluster is free.
func (t *turnstile) enter(cluster string) (leave func(), free <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if free, busy := t.busy[cluster]; busy {
		return nil, free
	}
	if t.busy == nil {
		t.busy = map[string]chan struct{}{}
	}
	t.busy[cluster] = make(chan struct{})
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		close(t.busy[cluster])
		delete(t.busy, cluster)
	}), nil
}
