package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/view"
)

// maxUnanswered is how many rounds in a row a provider may fail to answer.
const maxUnanswered = 20

// Round is the result of one look at a cluster, and of the calls that followed from it.
type Round struct {
	// Pools holds the plan's pools as they were seen, before the calls.
	Pools []PoolProgress
	// Settling is set once only nodes are waited for, and Done once nothing is.
	Settling, Done bool

	notes  []string
	status progress.Status
	// task is long work, such as a drain, that must end before the next round.
	task func(context.Context, progress.Sink) error
	// again is set when the next round need not wait.
	again bool
}

// PoolProgress is a pool during an apply.
type PoolProgress struct {
	PoolStatus
	// Due is set while it has steps that need not wait for a reservation, and Created once this apply has asked to create it.
	Due, Created bool
}

type roundFunc func(context.Context, *view.View) (Round, error)

// runRounds makes rounds on a current view of the cluster, and runs their tasks, until one is done or fails.
func (e *Engine) runRounds(ctx context.Context, s *site, sink progress.Sink, next roundFunc) iter.Seq2[Round, error] {
	return func(yield func(Round, error) bool) {
		f := &follower{Engine: e, site: s, display: display{sink: sink, active: map[string]bool{}}}
		defer f.stopWatch()
		for lastAction := e.Clock.Now(); ; {
			round, err := f.round(ctx, next)
			if !yield(round, err) || err != nil || round.Done {
				return
			}
			switch {
			case round.task != nil:
				// A task has a watch of its own, and its errors already say what an interrupt has left.
				f.stopWatch()
				err, lastAction = round.task(ctx, sink), e.Clock.Now()
			case round.again:
				lastAction = e.Clock.Now()
			default:
				// Machines take many minutes, so the longer the wait, the rarer the question.
				err = interrupted(ctx, f.waiting, e.sleep(ctx, min(max(e.Clock.Since(lastAction)/20, e.pollEvery()), 10*e.pollEvery())))
			}
			if err != nil {
				yield(Round{}, err)
				return
			}
		}
	}
}

// lastError makes all the rounds.
func lastError(rounds iter.Seq2[Round, error]) (err error) {
	for _, err = range rounds {
		continue
	}
	return err
}

type follower struct {
	*Engine
	display
	site       *site
	current    func() *view.View
	stop       func()
	unanswered int
}

func (f *follower) stopWatch() {
	if f.stop != nil {
		f.stop()
		f.stop = nil
	}
}

// round makes one, and turns the errors that waiting may cure into a wait.
func (f *follower) round(ctx context.Context, next roundFunc) (round Round, err error) {
	if f.stop == nil {
		if f.current, f.stop, err = f.site.watch(ctx); err != nil {
			return round, interrupted(ctx, f.waiting, err)
		}
	}
	v := f.current()
	if v == nil {
		v, err = f.site.read(ctx)
	}
	if err == nil {
		round, err = next(ctx, v)
	}
	for _, note := range round.notes {
		f.sink.Note(note)
	}
	switch f.unanswered++; {
	case err == nil:
		f.unanswered = 0
		f.show(round.status, f.Clock.Now())
		return round, nil
	case v == nil && ctx.Err() == nil:
		f.unanswered = 0
		f.wait(fmt.Sprintf("the cluster to answer (%v)", err))
	case errors.Is(err, pool.ErrTransient) && ctx.Err() == nil && f.unanswered < maxUnanswered:
		f.wait(fmt.Sprintf("the provider to answer (%v)", err))
	default:
		return round, interrupted(ctx, f.waiting, err)
	}
	return Round{Pools: round.Pools}, nil
}

// interrupted returns err, unless ctx has ended during a wait.
func interrupted(ctx context.Context, waiting string, err error) error {
	if ctx.Err() == nil {
		return err
	}
	cause := "interrupted"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "timed out"
	}
	if waiting != "" {
		cause += " waiting for " + waiting
	}
	return errors.New(cause + "; run the same command again to go on")
}
