package ionoscloud

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
)

// errFailed ends an operation in its FAILED state.
var errFailed = errors.New("the operation failed")

// begin locks the pool, and runs an operation on it. The cloud's lock is held.
func (p *pool) begin(state, failed string, operation func(context.Context) error) {
	c := p.cluster.cloud
	if p.working = true; c.config.Delays.Linger == 0 {
		p.setState(state)
	}
	c.operations.Go(func() {
		err := pause(c.ctx, c.config.Delays.Linger)
		if err == nil {
			c.locked(func() { p.setState(state) })
			err = operation(c.ctx)
		}
		c.locked(func() {
			p.working = false
			p.setState(active)
			if errors.Is(err, errFailed) {
				p.setState(failed)
			} else if c.ctx.Err() == nil {
				c.complain(err)
			}
		})
	})
}

func (p *pool) snapshot() (nodes []*node) {
	p.cluster.cloud.locked(func() { nodes = slices.Clone(p.nodes) })
	return nodes
}

// fill brings the nodes to their count. It takes the second oldest first, which no client would guess.
func (p *pool) fill(ctx context.Context) error {
	var born, surplus []*node
	p.cluster.cloud.locked(func() {
		for len(p.nodes) < p.NodeCount {
			born = append(born, p.newNode(p.K8sVersion))
			p.cluster.counts.Nodes++
		}
		surplus = slices.Clone(p.nodes[1 : 1+len(p.nodes)-p.NodeCount])
	})
	var group errgroup.Group
	for _, n := range born {
		group.Go(func() error { return n.provision(ctx) })
	}
	return errors.Join(group.Wait(), p.remove(ctx, surplus))
}

// remove deletes nodes, with whatever runs on them.
func (p *pool) remove(ctx context.Context, nodes []*node) error {
	var group errgroup.Group
	for _, n := range nodes {
		p.cluster.cloud.locked(func() { p.cluster.counts.Removed++ })
		group.Go(func() error {
			if err := p.cluster.noteUndrained(ctx, n); err != nil {
				return err
			}
			return n.terminate(ctx)
		})
	}
	return group.Wait()
}

// upgrade rebuilds the outdated nodes singly, the oldest first.
func (p *pool) upgrade(ctx context.Context) error {
	for _, n := range p.snapshot() {
		// No write is admitted during an operation, so the version holds still.
		if n.version == p.K8sVersion {
			continue
		}
		if err := p.rebuild(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// rebuild adds a node, waits for it, drains the old one and deletes it.
func (p *pool) rebuild(ctx context.Context, old *node) error {
	var successor *node
	var before string
	c := p.cluster.cloud
	c.locked(func() {
		before, old.state, successor = old.state, rebuilding, p.newNode(p.K8sVersion)
		p.cluster.counts.Rebuilt++
	})
	if err := successor.provision(ctx); err != nil {
		c.locked(func() { old.state = before })
		return err
	}
	if err := p.cluster.drain(ctx, old); err != nil {
		return err
	}
	return old.terminate(ctx)
}
