package engine

import (
	"context"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// addPredecessors plans the deletion of each pool that another replaces. One that is gone stays in
// the plan, so that a saved plan keeps its shape and a mistyped name shows.
func (c *ClusterPlan) addPredecessors(ctx context.Context, all []*pool.Observed, v *view.View) error {
	for _, successor := range slices.Clone(c.Pools) {
		name := successor.Pool.Spec.Replaces
		if name == "" || successor.Delete || successor.Left != "" {
			continue
		}
		// A run that resumes, or mends the successor, must not be blocked by the room that there is now.
		c.grows = c.grows || pool.Find(all, name) != nil && successor.unfinished(all, v)
		switch at := slices.IndexFunc(c.Pools, func(p *PoolPlan) bool { return p.Name == name }); {
		case at >= 0 && len(c.Pools[at].ReplacedBy) == 0:
			return fmt.Errorf("pool %s replaces pool %s, which the files describe too; remove that one, or it would be made again", successor.Name, name)
		case at < 0:
			if err := c.addPredecessor(ctx, successor, all, v); err != nil {
				return fmt.Errorf("pool %s replaces pool %s: %w", successor.Name, name, err)
			}
		default:
			c.Pools[at].ReplacedBy = append(c.Pools[at].ReplacedBy, successor.Name)
		}
	}
	return nil
}

func (c *ClusterPlan) addPredecessor(ctx context.Context, successor *PoolPlan, all []*pool.Observed, v *view.View) error {
	name := successor.Pool.Spec.Replaces
	if twins := slices.DeleteFunc(slices.Clone(all), func(o *pool.Observed) bool { return o.Name != name || o.Deleting }); len(twins) > 1 {
		return fmt.Errorf("%d pools have that name; remove spec.replaces, and delete the one that you mean by its id", len(twins))
	}
	observed := pool.Find(all, name)
	var spec v1alpha1.PoolSpec
	if observed != nil {
		spec = observed.Spec
	}
	// The new pool's policy rules the drain, as the old one has no file.
	spec.Context, spec.Rollout = successor.Pool.Spec.Context, successor.Pool.Spec.Rollout
	old := poolNamed(name, spec, map[string]bool{})
	p := &PoolPlan{Pool: &old, Delete: true, ReplacedBy: []string{successor.Name}}
	if observed != nil {
		if slices.ContainsFunc(c.Pools, func(q *PoolPlan) bool {
			return q.Pool.Spec.Replaces == name && (q.Capacity.Awaited() || q.Capacity.Ending())
		}) {
			p.Left = "the reservation of its successor is not running; apply again once it is"
		}
		if slices.ContainsFunc(c.Pools, func(q *PoolPlan) bool { return q.Pool.Spec.Replaces == name && q.Left != "" }) {
			p.Left = "one of its successors is paused"
		}
	}
	if err := c.add(ctx, p, all, v); err != nil {
		return err
	}
	if p.orphans() {
		return fmt.Errorf("that pool cannot be deleted, since %s; change that first, or remove spec.replaces", p.Left)
	}
	return nil
}

// unfinished reports whether the pool's nodes are yet to be as its file says, and usable.
func (p *PoolPlan) unfinished(all []*pool.Observed, v *view.View) bool {
	observed := pool.Find(all, p.Name)
	if observed == nil || p.Capacity.Awaited() {
		return false // Its steps say whether nodes are coming.
	}
	return p.Has(pool.SetTaints) || !observed.Dropped.Empty() || pool.Assess(observed, p.desired.Wants(p.Pool.Spec.Ready), v).Waiting != ""
}

// awaitSuccessors leaves a pool whole until all that replace it are as their files say, and usable.
func (r *reconciler) awaitSuccessors(_ context.Context, now observation) (string, error) {
	for _, old := range now.work {
		for _, w := range now.work {
			if !old.left.Removes() || !slices.Contains(old.ReplacedBy, w.Name) {
				continue
			}
			readiness := pool.Assess(w.observed, w.wants(), now.view)
			if err := failureOf(w.Name, readiness); err != nil {
				return "", fmt.Errorf("%w; pool %s was not deleted", err, old.Name)
			}
			if readiness.Waiting != "" {
				return readiness.Waiting, nil
			}
		}
	}
	return "", nil
}
