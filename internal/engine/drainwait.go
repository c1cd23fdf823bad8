package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// verifyView reads the cluster anew if a machine that is to go has no Node in the view, as a watch
// can fall silent without ending.
func (r *reconciler) verifyView(ctx context.Context, now *observation) error {
	unseen := func(w *poolWork) bool {
		return slices.ContainsFunc(w.left.Drains(), func(id string) bool { return now.view.NodeOfMachine(id) == nil })
	}
	if !slices.ContainsFunc(slices.Concat(now.work, now.paused), unseen) {
		return nil
	}
	v, err := r.plan.site.read(ctx)
	if err != nil {
		return pool.Transient(err)
	}
	now.view = v
	return nil
}

// awaitNodes holds a removal back while one of its machines runs well by its provider's word, and
// has no Node. That Node may be about to register, or be there under a name that is not known.
func (r *reconciler) awaitNodes(_ context.Context, now observation) (string, error) {
	for _, w := range now.work {
		drains := w.left.Drains()
		if len(drains) == 0 || r.accepted(w, *w.next()) {
			continue
		}
		for _, m := range w.observed.Machines {
			if !slices.Contains(drains, m.ID) || m.State != view.MachineRunning || !m.Healthy || now.view.NodeOfMachine(m.ID) != nil {
				continue
			}
			if r.waited("node of "+m.ID) > visibleTimeout {
				return "", fmt.Errorf("pool %s: worker %s runs, and has no Node that could be drained; check its kubelet, or delete it at the provider", w.Name, m.ID)
			}
			return "the Node of worker " + m.ID + ", which runs and must be drained", nil
		}
	}
	return "", nil
}

// awaitSteps holds a drain back for as long as the provider asks.
func (r *reconciler) awaitSteps(_ context.Context, now observation) (string, error) {
	for _, w := range now.work {
		for _, step := range w.left.Steps {
			if step.Removes() && step.Wait != "" && (step.WaitLimit == 0 || r.waited("step of "+w.Name) < step.WaitLimit) {
				return step.Wait, nil
			}
		}
	}
	return "", nil
}

// waited returns how long ago it was first asked about something.
func (r *reconciler) waited(what string) time.Duration {
	r.waits[what] = cmp.Or(r.waits[what], r.Clock.Now())
	return r.Clock.Since(r.waits[what])
}

// awaitRoom holds a drain back until the nodes that are to take its pods are usable.
func (r *reconciler) awaitRoom(_ context.Context, now observation) (string, error) {
	if !r.plan.grows || !slices.ContainsFunc(now.work, func(w *poolWork) bool { return w.left.Removes() }) {
		return "", nil
	}
	for _, w := range now.work {
		if w.Delete {
			continue
		}
		staying := w.observed.After(w.desired.SizedFor(w.observed), w.left.Drains())
		readiness := pool.Assess(staying, w.wants(), now.view)
		// A zone that is short and has no backfill fills only with the resize that follows the drain.
		if readiness.Waiting != "" && (staying.NoBackfill == "" || readiness.Usable < len(readiness.Machines)) {
			return readiness.Waiting, failureOf(w.Name, readiness)
		}
	}
	return "", nil
}
