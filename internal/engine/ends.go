package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// PlanEnds plans, for Vacate, only the ends of the reservations that pools run on, whatever their
// Pools ask. A reservation that cannot be read goes by recorded, which may be nil. The error is that
// of the pools that the plan leaves out.
func (e *Engine) PlanEnds(ctx context.Context, pools []v1alpha1.Pool, recorded *pool.Capacity) (*Plan, error) {
	plan := &Plan{Clusters: []*ClusterPlan{}}
	var errs []error
	// One at a time, so that a cluster that cannot be reached costs no other its drain.
	for i := range pools {
		c, err := e.planClusterEnd(ctx, pools[i:i+1], recorded)
		if errs = append(errs, err); c == nil {
			continue
		}
		if at := slices.IndexFunc(plan.Clusters, func(known *ClusterPlan) bool { return known.Info == c.Info }); at >= 0 {
			plan.Clusters[at].Pools = append(plan.Clusters[at].Pools, c.Pools...)
		} else {
			plan.Clusters = append(plan.Clusters, c)
		}
	}
	return plan, errors.Join(errs...)
}

// planClusterEnd returns nil for a pool whose machines do not end, or that is an operator's to empty.
func (e *Engine) planClusterEnd(ctx context.Context, one []v1alpha1.Pool, recorded *pool.Capacity) (*ClusterPlan, error) {
	sites, err := e.open(ctx, one)
	if err != nil {
		return nil, err
	}
	s, p := sites[0], sites[0].pools[0]
	if _, reserves := s.provider.(pool.Reserver); !reserves {
		return nil, nil
	}
	all, err := s.observe(ctx)
	observed := pool.Find(all, p.ProviderPoolName())
	if !observed.Exists() {
		return nil, err
	}
	capacity, err := s.capacityOf(ctx, observed)
	if err != nil && recorded != nil && recorded.ID == observed.Reservation.ID {
		capacity, err = new(*recorded), nil
		capacity.Reservation = observed.Reservation
	}
	if err != nil || !capacity.Ends() {
		return nil, err
	}
	if err := s.connect(ctx, e, s.byContext); err != nil {
		return nil, err
	}
	if conflict, err := s.conflict(ctx, e.Holder, []string{observed.Name}); conflict != "" || err != nil {
		return nil, err
	}
	v, err := s.read(ctx)
	if err != nil {
		return nil, fmt.Errorf("pool %s: %w", observed.Name, err)
	}
	planned := &PoolPlan{Name: observed.Name, Pool: poolFromObserved(p, observed)}
	s.planEnd(planned, all, v, capacity)
	return &ClusterPlan{Info: s.Info, site: s, Pools: []*PoolPlan{planned}}, nil
}

// planEnd gives a pool no step but the drain ahead of its reservation's end, if that is due.
func (s *site) planEnd(p *PoolPlan, all []*pool.Observed, v *view.View, capacity *pool.Capacity) {
	observed := pool.Find(all, p.Name)
	p.resolved = pool.Desired{Shape: observed.Shape, Pool: poolFromObserved(p.Pool, observed)}
	p.desired, p.Capacity, p.SizeBefore, p.endOnly = p.resolved, capacity, observed.Size(), true
	p.desired.Capacity, p.seen = capacity, s.describe(p.Pool, all, v, capacity)
	if p.Changes = s.stepsFor(p, observed, v); len(p.Steps) == 0 {
		p.SizeAfter = p.SizeBefore
	}
	p.nameNodes(p.Drains(), v)
}

// DropUndue takes the pools whose drain is not due yet out of a plan of ends or, for a caller that stays, only the empty ones.
func (p *Plan) DropUndue(stays bool) {
	for _, c := range p.Clusters {
		c.Pools = slices.DeleteFunc(c.Pools, func(planned *PoolPlan) bool { return !planned.Has(pool.Vacate) && (!stays || planned.SizeBefore == 0) })
	}
	p.Clusters = slices.DeleteFunc(p.Clusters, func(c *ClusterPlan) bool { return len(c.Pools) == 0 })
}
