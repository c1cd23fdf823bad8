package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// pickLimit is how long a shrink waits for machines that are coming up. After it they count as stuck.
const pickLimit = 30 * time.Minute

// verifiedView reads the cluster anew if a machine that is to go has no Node in the view, as a watch
// can fall silent without ending.
func (c *Convergence) verifiedView(ctx context.Context, now sight) (*view.View, error) {
	unseen := func(w *poolWork) bool {
		return slices.ContainsFunc(w.left.Takes(), func(id string) bool { return now.view.NodeOfMachine(id) == nil })
	}
	if !slices.ContainsFunc(now.work, unseen) {
		return now.view, nil
	}
	v, err := c.plan.site.read(ctx)
	if err != nil {
		return now.view, pool.Unsettled(err)
	}
	return v, nil
}

// currentView lists the cluster while its watch is lost.
func (s *site) currentView(ctx context.Context, watched *view.View) (*view.View, error) {
	if watched != nil {
		return watched, nil
	}
	return s.read(ctx)
}

// awaitNodes holds a removal back while one of its machines runs well by its provider's word, and
// has no Node. That Node may be about to register, or be there under a name that is not known.
func (c *Convergence) awaitNodes(_ context.Context, now sight) (string, error) {
	for _, w := range now.work {
		takes := w.left.Takes()
		if len(takes) == 0 || c.accepted(w, *w.next()) {
			continue
		}
		for _, m := range w.observed.Machines {
			if !slices.Contains(takes, m.ID) || m.State != view.MachineRunning || !m.Healthy || now.view.NodeOfMachine(m.ID) != nil {
				continue
			}
			if c.waited("node of "+m.ID) > showLimit {
				return "", fmt.Errorf("pool %s: worker %s runs, and has no Node that could be drained; check its kubelet, or delete it at the provider", w.Name, m.ID)
			}
			return "the Node of worker " + m.ID + ", which runs and must be drained", nil
		}
	}
	return "", nil
}

// awaitPick holds a drain back while machines that are coming up may change which ones the provider takes.
func (c *Convergence) awaitPick(_ context.Context, now sight) (string, error) {
	for _, w := range now.work {
		if zones := w.left.UndecidedZones(w.observed); len(zones) > 0 && c.waited("pick of "+w.Name) < pickLimit {
			return "every worker of zone " + zones[0] + " to run, as the resize picks by state", w.failure()
		}
	}
	return "", nil
}

// waited returns how long ago it was first asked about something.
func (c *Convergence) waited(what string) time.Duration {
	since, _ := c.waits.Recall(what, func() (time.Time, error) { return time.Now(), nil })
	return time.Since(since)
}
