package engine

import (
	"context"
	"fmt"
	"math"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// Size is a number of nodes.
type Size struct {
	Nodes int32
	// PerZone makes Nodes the number in each zone.
	PerZone bool
}

// PlanScale plans a new size for pools, and no other change that their files may hold.
func (e *Engine) PlanScale(ctx context.Context, pools []v1alpha1.Pool, size Size, options PlanOptions) (*Plan, error) {
	return e.plan(ctx, pools, options, func(p *v1alpha1.Pool, s *site, all []*pool.Observed) (*PoolPlan, error) {
		observed, err := s.existing(all, p.ProviderPoolName())
		switch {
		case err != nil:
			return nil, err
		case p.Paused():
			return nil, fmt.Errorf("pool %s is paused; remove that annotation from its file first", observed.Name)
		case observed.Deleting:
			return nil, fmt.Errorf("pool %s is being deleted; create it again with apply", observed.Name)
		case s.Static != "":
			return nil, fmt.Errorf("pool %s cannot be scaled: %s", observed.Name, s.Static)
		case observed.Autoscaler != "":
			return nil, fmt.Errorf("pool %s cannot be scaled, since %s", observed.Name, observed.Autoscaler)
		case len(observed.Zones) == 0:
			return nil, fmt.Errorf("pool %s has no zones to put nodes in; add one with apply", observed.Name)
		}
		total := int64(size.Nodes)
		if size.PerZone {
			total *= int64(len(observed.Zones))
		}
		if total > math.MaxInt32 {
			return nil, fmt.Errorf("pool %s cannot have %d nodes; ask for fewer", observed.Name, total)
		}
		scaled := poolFromObserved(p, observed)
		scaled.Spec.SetTotalSize(int32(total))
		if err := Files(e.Providers).CheckPool(scaled); err != nil {
			return nil, fmt.Errorf("pool %s: %w", observed.Name, err)
		}
		return &PoolPlan{Pool: scaled}, nil
	})
}

// PlanUnprotection plans to take the deletion protection off pools, and no other change that their Pools may hold.
func (e *Engine) PlanUnprotection(ctx context.Context, pools []v1alpha1.Pool) (*Plan, error) {
	return e.plan(ctx, pools, PlanOptions{}, func(p *v1alpha1.Pool, s *site, all []*pool.Observed) (*PoolPlan, error) {
		observed, err := s.existing(all, p.ProviderPoolName())
		if err != nil {
			return nil, err
		}
		current := poolFromObserved(p, observed)
		current.Spec.DeletionProtection = false
		return &PoolPlan{Pool: current}, nil
	})
}
