package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"poolwright.dev/poolwright/internal/pool"
)

const (
	// mostTries bounds the calls for one step whose outcome stays unknown.
	mostTries = 5
	// showLimit is how long a provider may take to show a change that it accepted.
	showLimit = 5 * time.Minute
)

type callKey struct {
	pool, zone, reservation string
	kind                    pool.StepKind
	// stage tells apart the calls of a step that takes several.
	stage string
}

func keyOf(w *poolWork, step pool.Step) callKey {
	key := callKey{pool: w.Name, zone: step.Zone, reservation: step.Reservation, kind: step.Kind}
	if w.observed != nil && w.observed.Stepwise && step.Kind != pool.Create {
		key.stage = fmt.Sprint(step.Diff)
	}
	return key
}

// call is what is known of the calls for one step.
type call struct {
	tries int
	at    time.Time
	// err is nil once the provider has accepted the step.
	err error
}

func (c *Convergence) accepted(w *poolWork, step pool.Step) bool {
	earlier := c.calls[keyOf(w, step)]
	return earlier != nil && earlier.err == nil
}

// take makes a step's call. It is reached only through a reading that shows the step still to be
// needed, and it never repeats a call that was accepted.
func (c *Convergence) take(ctx context.Context, w *poolWork, step pool.Step) (waiting string, err error) {
	key := keyOf(w, step)
	last := cmp.Or(c.calls[key], &call{})
	switch since := time.Since(last.at); {
	case last.tries == 0:
	case last.err == nil && w.failure() != nil:
		return "", w.failure()
	case last.err == nil && w.observed != nil && w.observed.Locked:
		last.at = time.Now()
		return w.observed.Waiting, nil
	case last.err == nil && since > showLimit:
		return "", fmt.Errorf("pool %s: the call to %s was accepted, and still does not show; check the pool at the provider", w.Name, step.Summary())
	case last.err == nil:
		return fmt.Sprintf("pool %s to show the call to %s", w.Name, step.Summary()), nil
	case since < c.engine.pollEvery()<<(last.tries-1):
		return fmt.Sprintf("pool %s to show whether the call to %s took effect", w.Name, step.Summary()), nil
	case last.tries == mostTries:
		// Flattened, as this failure is final whatever kind the last one was.
		return "", fmt.Errorf("pool %s: %d tries to %s failed: %s", w.Name, mostTries, step.Summary(), last.err.Error())
	}
	err = c.plan.site.provider.Change(ctx, step, w.desired, w.observed)
	if busy, ok := errors.AsType[*pool.BusyError](err); ok {
		return busy.Waiting, nil
	}
	c.calls[key], c.turn.Again = &call{last.tries + 1, time.Now(), err}, true
	switch {
	case err == nil:
		c.note("%s: asked to %s", w.Name, step.Summary())
	// A refusal of a second try may only mean that the first got through.
	case ctx.Err() == nil && (errors.Is(err, pool.ErrUnsettled) || last.tries > 0):
		c.note("%s: the call to %s may have failed, so the pool is read again (%v)", w.Name, step.Summary(), err)
	default:
		return "", fmt.Errorf("pool %s: failed to %s: %w", w.Name, step.Summary(), err)
	}
	return "", nil
}
