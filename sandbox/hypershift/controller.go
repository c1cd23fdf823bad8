package hypershift

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
)

// tick is the time between two passes. One that has nothing to do makes no call.
const tick = 15 * time.Millisecond

// pool is what HyperShift and Cluster API keep of a NodePool.
type pool struct {
	name string
	// accepted is the last spec that was passed on to Cluster API, and nil before the first.
	accepted *nodePool
	// generation is the NodePool's newest, which was first seen at noticed.
	generation int64
	noticed    time.Time
	// replicas is the MachineDeployment's, and version the last that all its machines had.
	replicas int
	version  string
	// sets has the one for new machines last.
	sets               []*set
	machines           []*instance
	deployment, status written
}

func (c *Cluster) watch(ctx context.Context, resource dynamic.ResourceInterface) {
	for ctx.Err() == nil {
		events, err := resource.Watch(ctx, metav1.ListOptions{})
		if c.stale.Store(true); err != nil {
			time.Sleep(tick)
			continue
		}
		for range events.ResultChan() {
			c.stale.Store(true)
		}
	}
}

func (c *Cluster) run(ctx context.Context) {
	for ticks := time.Tick(tick); ctx.Err() == nil; <-ticks {
		c.mu.Lock()
		// A call that was abandoned could still take effect after Close.
		err := c.pass(context.WithoutCancel(ctx))
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			c.failure = cmp.Or(c.failure, err)
		}
		c.mu.Unlock()
	}
}

func (c *Cluster) pass(ctx context.Context) error {
	if c.stale.Swap(false) {
		var listed listing
		if err := cmp.Or(c.list(ctx, "NodePool", &listed.nodePools), c.list(ctx, "Machine", &listed.machines)); err != nil {
			c.stale.Store(true)
			return err
		}
		c.listed = listed
	}
	var err error
	for i := range c.listed.nodePools.Items {
		if n := &c.listed.nodePools.Items[i]; n.Spec.ClusterName == c.config.Name {
			err = cmp.Or(err, c.reconcile(ctx, n))
		}
	}
	return err
}

func (c *Cluster) reconcile(ctx context.Context, n *nodePool) error {
	p := c.pools[n.Metadata.Name]
	switch {
	case p == nil && n.Metadata.DeletionTimestamp != nil:
		return nil
	case p == nil:
		if err := c.setFinalizers(ctx, "NodePool", n.Metadata.Name, finalizer); err != nil {
			return err
		}
		p = &pool{name: n.Metadata.Name}
		c.pools[p.name] = p
		c.counts.Pools++
	}
	for _, m := range slices.Clone(p.machines) {
		if err := c.advance(ctx, p, m); err != nil {
			return err
		}
	}
	if n.Metadata.DeletionTimestamp != nil {
		return c.dismantle(ctx, p)
	}
	if p.generation != n.Metadata.Generation {
		p.generation, p.noticed = n.Metadata.Generation, time.Now()
	}
	if time.Since(p.noticed) < c.config.Delays.Reconcile {
		return nil
	}
	fault := c.faultOf(n)
	if fault == nil {
		p.accept(n)
	}
	if p.accepted != nil {
		p.scaleSets()
		if err := c.publish(ctx, p); err != nil {
			return err
		}
		for _, s := range p.sets {
			if err := c.fill(ctx, p, s); err != nil {
				return err
			}
		}
	}
	status := p.statusOf(n, fault)
	return p.status.update(status, func() error { return c.patchStatus(ctx, "NodePool", p.name, status) })
}

// dismantle deletes all of a pool's Machines at once, and then lets the NodePool go.
func (c *Cluster) dismantle(ctx context.Context, p *pool) error {
	for _, m := range p.machines {
		if err := c.remove(ctx, m); err != nil {
			return err
		}
	}
	if len(p.machines) > 0 {
		return nil
	}
	for ; len(p.sets) > 0; p.sets = p.sets[1:] {
		if err := c.delete(ctx, "MachineSet", p.sets[0].name); err != nil {
			return err
		}
	}
	if p.deployment != "" {
		if err := c.delete(ctx, "MachineDeployment", p.name); err != nil {
			return err
		}
	}
	delete(c.pools, p.name)
	return c.setFinalizers(ctx, "NodePool", p.name)
}
