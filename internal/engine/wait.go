package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/view"
)

// Condition is a state of a pool that can be waited for.
type Condition string

// The conditions.
const (
	// Ready holds when the pool has all its nodes, and they are usable.
	Ready Condition = "ready"
	// Synced holds when planning the Pool shows no change.
	Synced Condition = "synced"
	// Updated holds when the pool is ready and has no outdated machine.
	Updated Condition = "updated"
	// Deleted holds when there is no such pool.
	Deleted Condition = "deleted"
)

// Wait returns once a condition has held for the pools of each cluster. It writes nothing.
func (e *Engine) Wait(ctx context.Context, pools []v1alpha1.Pool, condition Condition, sink progress.Sink) error {
	sites, err := e.connect(ctx, pools)
	if err != nil {
		return interrupted(ctx, "", err)
	}
	for _, s := range sites {
		err := lastError(e.runRounds(ctx, s, sink, func(ctx context.Context, v *view.View) (Round, error) {
			round := Round{status: progress.Status{Title: fmt.Sprintf("watching the pools of %s until they are %s", s.Name, condition)}}
			all, err := s.observe(ctx)
			for i := 0; err == nil && i < len(s.pools); i++ {
				var waiting string
				waiting, err = s.lack(ctx, s.pools[i], condition, all, v, &round.status)
				round.status.Waiting = cmp.Or(round.status.Waiting, waiting)
			}
			round.Done = err == nil && round.status.Waiting == ""
			return round, err
		}))
		if err != nil {
			return err
		}
	}
	return nil
}

// lack says what keeps a condition from holding for one pool, and adds its rows to status.
func (s *site) lack(ctx context.Context, p *v1alpha1.Pool, condition Condition, all []*pool.Observed, v *view.View, status *progress.Status) (string, error) {
	name := p.ProviderPoolName()
	observed := pool.Find(all, name)
	switch {
	case condition == Deleted && observed == nil:
		return "", nil
	case condition == Deleted:
		return "pool " + name + " to be deleted", nil
	case !observed.Exists():
		return "pool " + name + " to be created", nil
	case condition == Synced:
		planned := &PoolPlan{Pool: p}
		if err := s.resolve(ctx, planned, all); err != nil {
			return "", fmt.Errorf("pool %s: %w", p.Name, err)
		}
		switch changes := s.stepsFor(planned, observed, v); {
		case len(changes.Refusals) > 0:
			return "", refusalError(name, changes.Refusals[0])
		case len(changes.Steps) > 0:
			return fmt.Sprintf("pool %s to match its file; apply would %s", name, changes.Steps[0].Summary), nil
		case p.Spec.Replaces != "" && pool.Find(all, p.Spec.Replaces) != nil:
			return fmt.Sprintf("pool %s, which %s replaces, to be deleted", p.Spec.Replaces, name), nil
		case changes.Unsynced != "":
			return changes.Unsynced, failureOf(name, pool.Readiness{Failure: observed.Failure})
		}
		return "", nil
	case len(observed.Zones) == 0:
		return "pool " + name + " to get its zones", nil
	case observed.PerZone == 0 && observed.Reservation.ID != "":
		if waiting, err := s.dormancy(ctx, p, observed); waiting != "" || err != nil {
			return waiting, err
		}
	}
	readiness := pool.Assess(observed, observed.Wants(p.Spec.Ready), v)
	status.Rows = append(status.Rows, rowsOf(readiness)...)
	outdated := slices.IndexFunc(readiness.Machines, func(m pool.MachineStatus) bool { return m.Outdated })
	if condition == Updated && readiness.Waiting == "" && outdated >= 0 {
		return "worker " + readiness.Machines[outdated].ID + " to be updated", nil
	}
	return readiness.Waiting, failureOf(name, readiness)
}
