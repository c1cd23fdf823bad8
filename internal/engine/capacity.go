package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
)

// OpenPurchase is the error of a plan that met a purchase whose outcome is not known yet.
type OpenPurchase interface {
	error
	// Settle waits for the outcome, and never buys. After nil, the caller plans again.
	Settle(context.Context, progress.Sink) error
}

// NotStartedError ends an apply that has done all that can be done before a reservation starts.
type NotStartedError struct {
	Pool     string
	Capacity *pool.Capacity
}

func (e *NotStartedError) Error() string {
	return fmt.Sprintf("pool %s waits for %s", e.Pool, startOf(e.Capacity))
}

func startOf(c *pool.Capacity) string {
	return fmt.Sprintf("%s, which is %s, to start on %s", c, c.State, pool.Moment(c.Start))
}

// notStarted returns the error for the reservation that starts first, or nil.
func (p *Plan) notStarted() error {
	var first *NotStartedError
	for _, c := range p.Clusters {
		for _, planned := range c.Pools {
			if !planned.Delete && planned.Left == "" && planned.Capacity.Awaited() && (first == nil || planned.Capacity.Start.Before(first.Capacity.Start)) {
				first = &NotStartedError{planned.Name, planned.Capacity}
			}
		}
	}
	if first == nil {
		return nil
	}
	return first
}

// Purchases returns what the plan buys.
func (p *Plan) Purchases() (purchases []*pool.Purchase) {
	for _, c := range p.Clusters {
		for _, planned := range c.Pools {
			if planned.Purchase != nil {
				purchases = append(purchases, planned.Purchase)
			}
		}
	}
	return purchases
}

// repeatedRequest refuses now what would otherwise show only once the first of two blocks was paid for.
func (p *Plan) repeatedRequest() error {
	seen := map[string]bool{}
	for _, purchase := range p.Purchases() {
		if seen[purchase.Request] {
			return fmt.Errorf("two pools have the request %q, which buys only once; give each its own", purchase.Request)
		}
		seen[purchase.Request] = true
	}
	return nil
}

// purchaseFor returns what the plan, which may be nil, buys for a pool.
func (p *Plan) purchaseFor(clusterID, name string) *pool.Purchase {
	if p == nil {
		return nil
	}
	for _, c := range p.Clusters {
		if i := slices.IndexFunc(c.Pools, func(planned *PoolPlan) bool { return planned.Name == name }); i >= 0 && c.ID == clusterID {
			return c.Pools[i].Purchase
		}
	}
	return nil
}

// capacityOf reads the reservation of a pool, which may be nil or have none. With an error it
// returns only the reservation's name.
func (s *site) capacityOf(ctx context.Context, observed *pool.Observed) (*pool.Capacity, error) {
	reserver, reserves := s.provider.(pool.Reserver)
	if !reserves || observed == nil || observed.Reservation.ID == "" {
		return nil, nil
	}
	capacity, err := reserver.Capacity(ctx, observed)
	if err != nil {
		return &pool.Capacity{Reservation: observed.Reservation}, err
	}
	capacity.ReadAt = s.Clock.Now()
	return capacity, nil
}

// reserve sets what a resolved pool should be, given its reservation as that is now.
func (s *site) reserve(ctx context.Context, p *PoolPlan, observed *pool.Observed) (err error) {
	desired := p.resolved
	if reserver, reserves := s.provider.(pool.Reserver); reserves {
		if desired, err = reserver.Reserve(ctx, desired, observed, p.Purchase); err != nil {
			return err
		}
	}
	for _, c := range []*pool.Capacity{desired.Capacity, desired.Outgoing} {
		if c == nil {
			continue
		}
		// The provider states its time in whole seconds, and a step back would refill an emptied pool.
		if c.ReadAt = s.Clock.Now(); p.Capacity != nil && c.AsOf.Before(p.Capacity.AsOf) {
			c.AsOf = p.Capacity.AsOf
		}
	}
	p.desired, p.Capacity, p.Outgoing = desired, desired.Capacity, desired.Outgoing
	if desired.Purchase == nil && p.Has(pool.Buy) {
		return nil // The plan goes on saying what it bought.
	}
	p.Purchase = desired.Purchase
	return nil
}

func (p *PoolPlan) advanceTo(now time.Time) {
	p.Capacity.AdvanceTo(now)
	p.Outgoing.AdvanceTo(now)
}

// refresh reads a pool's reservation again, if time can change what it means for the pool.
func (r *reconciler) refresh(ctx context.Context, w *poolWork) error {
	if w.Delete || !w.Capacity.Awaited() && !w.Capacity.Ends() && !w.Outgoing.Ends() {
		return nil
	}
	// Reading again could choose another offering, but the reservation that the pool leaves still runs out.
	if w.desired.Purchase != nil {
		w.Outgoing.AdvanceTo(r.Clock.Now())
		return nil
	}
	err := r.plan.site.reserve(ctx, w.PoolPlan, w.observed)
	foreseeable := !w.Capacity.Awaited() || w.Capacity.Assured || w.Outgoing.Ends()
	switch {
	case err == nil:
		w.unreadable = false
		return nil
	case !errors.Is(err, pool.ErrTransient) || !foreseeable || ctx.Err() != nil:
		return fmt.Errorf("pool %s: %w", w.Name, err)
	case !w.unreadable:
		r.note("warning: %s cannot be read, so its times are taken to stay as they were (%v)", w.Capacity, err)
	}
	// Credentials that expire overnight must cost neither the start nor the drain.
	w.advanceTo(r.Clock.Now())
	w.unreadable = true
	return nil
}

// buy schedules the next purchase, or the recording of one that only the provider knows of.
func (r *reconciler) buy(_ context.Context, now observation) (string, error) {
	for _, w := range now.work {
		key := keyOf(w, pool.Step{Kind: pool.Buy})
		if w.Delete || r.calls[key] != nil || w.desired.Purchase == nil && (w.Capacity == nil || !w.Capacity.Unrecorded) {
			continue
		}
		r.calls[key] = &call{tries: 1, at: r.Clock.Now()}
		r.round.task = func(ctx context.Context, sink progress.Sink) error {
			err := r.plan.site.provider.(pool.Reserver).Buy(ctx, w.desired, w.observed, sink)
			if err != nil {
				return fmt.Errorf("pool %s: %w", w.Name, err)
			}
			// From here on each turn reads what was bought.
			w.desired.Purchase = nil
			return nil
		}
		return "", nil
	}
	for _, w := range now.work {
		if w.left.Has(pool.Buy) {
			return "", fmt.Errorf("pool %s: the record of its purchase has gone, and nothing is bought twice; see blocks list", w.Name)
		}
	}
	return "", nil
}

// dormancy says what an empty pool on a reservation waits for before it can have its nodes, if anything.
func (s *site) dormancy(ctx context.Context, p *v1alpha1.Pool, observed *pool.Observed) (string, error) {
	capacity, err := s.capacityOf(ctx, observed)
	switch {
	case err != nil:
		return "", err
	case capacity.Awaited():
		return startOf(capacity), nil
	case !capacity.Ending() && p.Spec.TotalSize() > 0:
		return fmt.Sprintf("apply to scale pool %s up, now that %s is %s", observed.Name, capacity, capacity.State), nil
	}
	return "", nil
}
