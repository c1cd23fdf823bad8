package engine

import (
	"context"
	"slices"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// add plans one pool.
func (c *ClusterPlan) add(ctx context.Context, p *PoolPlan, all []*pool.Observed, v *view.View) error {
	s := c.site
	p.Name, p.Steps, c.Pools = p.Pool.ProviderPoolName(), []pool.Step{}, append(c.Pools, p)
	observed := pool.Find(all, p.Name)
	switch {
	case p.Left != "":
		return nil
	case p.Pool.Paused():
		p.Left = "it is paused"
		// A pause does not stop a reservation from ending.
		if capacity, err := s.capacityOf(ctx, observed); err == nil && capacity.Ends() && !p.Delete && observed.Exists() {
			s.planEnd(p, all, v, capacity)
		}
		return nil
	case p.Delete:
		p.desired = pool.Desired{Pool: p.Pool, Delete: true}
	default:
		if err := s.resolve(ctx, p, all); err != nil {
			return err
		}
	}
	if p.Changes = s.stepsFor(p, observed, v); p.Orphan != "" {
		p.Left, p.desired.Orphan = p.Orphan, p.Orphan
		return nil
	}
	if err := s.validate(ctx, &p.Changes, p.desired, observed); err != nil {
		return err
	}
	c.measure(p, observed, v)
	if p.Delete {
		p.Capacity, _ = s.capacityOf(ctx, observed) // It is only mentioned, so a delete needs no right to read it.
		return c.forecastVolumes(p, observed, v)
	}
	var blockers []rollout.Blocker
	p.Expels, blockers = pool.Expelled(p.desired, observed, v)
	c.Blockers, p.Warnings = append(c.Blockers, blockers...), append(p.Warnings, pool.Repelled(p.desired, observed, v)...)
	staying := slices.DeleteFunc(slices.Clone(all), func(o *pool.Observed) bool { return o.Name == p.Pool.Spec.Replaces })
	p.Placement, p.seen = pool.Place(p.desired.Shape, staying, c.Info), s.describe(p.Pool, all, v, p.desired.CapacityUnder(observed))
	return c.forecastVolumes(p, observed, v)
}

// measure works out what a pool's steps do to its size and its nodes.
func (c *ClusterPlan) measure(p *PoolPlan, observed *pool.Observed, v *view.View) {
	sized := p.desired.SizedFor(observed)
	if p.SizeAfter = sized.Size(); observed.Exists() {
		p.former, p.SizeBefore = observed.Metadata(), observed.Size()
		c.grows = c.grows || !p.Delete && observed.After(sized, p.Drains()).Filling()
	}
	for _, step := range p.Steps {
		c.grows = c.grows || step.Adds > 0 && !step.Removes() && !step.Postponed
		c.Drains = append(c.Drains, p.nameNodes(step.Drains, v)...)
		// Machines that can be named are listed already, though they have not joined.
		if p.nameNodes(slices.Concat(step.Replaces, step.Upgrades), v); len(step.Nodes) > 0 {
			p.SizeBefore -= step.Adds
		}
	}
}

// nameNodes adds the Nodes of some machines to NodeNames, and returns their names.
func (p *PoolPlan) nameNodes(machines []string, v *view.View) (names []string) {
	if p.NodeNames == nil {
		p.NodeNames = map[string]string{}
	}
	for _, id := range machines {
		if node := v.NodeOfMachine(id); node != nil {
			p.NodeNames[id], names = node.Name, append(names, node.Name)
		}
	}
	return names
}

// resolve works out what a pool should be now.
func (s *site) resolve(ctx context.Context, p *PoolPlan, all []*pool.Observed) (err error) {
	if p.resolved, err = s.provider.Resolve(ctx, p.Pool, all); err != nil {
		return err
	}
	return s.reserve(ctx, p, pool.Find(all, p.resolved.Name))
}

// stepsFor returns what is still to be done to a pool.
func (s *site) stepsFor(p *PoolPlan, observed *pool.Observed, v *view.View) pool.Changes {
	if p.endOnly {
		return pool.PlanReserved(p.desired, observed, func(pool.Desired, *pool.Observed) pool.Changes { return pool.Changes{Steps: []pool.Step{}} })
	}
	changes := pool.PlanReserved(p.desired, observed, s.provider.Plan)
	if !p.Delete {
		changes.PlanNodes(p.desired, observed, v)
	}
	return changes
}

func (s *site) validate(ctx context.Context, changes *pool.Changes, desired pool.Desired, observed *pool.Observed) error {
	if validator, ok := s.provider.(pool.Validator); ok && len(changes.Refusals) == 0 {
		return validator.Validate(ctx, changes, desired, observed)
	}
	return nil
}

// orphans reports whether the plan is a deletion that leaves the pool running.
func (p *PoolPlan) orphans() bool { return p.desired.Orphan != "" }
