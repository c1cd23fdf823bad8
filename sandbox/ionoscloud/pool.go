package ionoscloud

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

// The states of a pool that the back end itself sets.
const (
	active     = "ACTIVE"
	deploying  = "DEPLOYING"
	updating   = "UPDATING"
	destroying = "DESTROYING"
)

type pool struct {
	Properties
	cluster           *Cluster
	id, state         string
	created, modified time.Time
	// nodes are in order of age.
	nodes []*node
	// working is set from a write until its operation ends, whatever the state shows.
	working bool
}

func (p *pool) setState(state string) { p.state, p.modified = state, time.Now() }

func (p *pool) nodeByID(id string) *node {
	return first(p.nodes, func(n *node) bool { return n.id == id })
}

// admit refuses a write to a pool that is locked. One that has failed may be mended or deleted.
func (p *pool) admit() *refusal {
	if p.working || p.state != active && p.state != "AVAILABLE" && !strings.HasPrefix(p.state, "FAILED") {
		return invalid("The node pool is locked by another operation.")
	}
	return p.cluster.admit()
}

func (c *Cluster) admit() *refusal {
	if c.state != active {
		return invalid("The cluster is %s, and must be ACTIVE.", c.state)
	}
	return nil
}

// draft adds a pool with no nodes yet.
func (c *Cluster) draft(p Properties) (*pool, *refusal) {
	if p = p.withDefaults(); c.quirks.IgnoreTaints {
		p.Taints = nil
	}
	if refused := c.cloud.judge(p, nil); refused != nil {
		return nil, refused
	}
	added := &pool{Properties: p, cluster: c, id: newID(), state: deploying, created: time.Now(), modified: time.Now()}
	c.pools = append(c.pools, added)
	return added, nil
}

func (c *Cluster) create(sent fields) (*pool, *refusal) {
	properties, refused := sent.properties()
	if refused == nil {
		refused = c.admit()
	}
	if refused != nil {
		return nil, refused
	}
	p, refused := c.draft(properties)
	if refused == nil {
		c.counts.Pools++
		p.begin(deploying, "FAILED", p.fill)
	}
	return p, refused
}

func (p *pool) update(sent fields) *refusal {
	if refused := p.admit(); refused != nil {
		return refused
	}
	merged := fieldsOf(p.Properties)
	for _, key := range []string{"datacenterId", "cpuFamily", "coresCount", "ramSize", "availabilityZone", "storageType", "storageSize"} {
		if sent[key] != nil {
			return invalid("[(root).properties.%s] Attribute is not allowed in update requests.", key)
		}
	}
	maps.Copy(merged, sent)
	next, refused := merged.properties()
	if refused != nil {
		return refused
	}
	if next = next.withDefaults(); p.cluster.quirks.IgnoreTaints {
		next.Taints = p.Taints
	}
	if next.Name = p.Name; p.cluster.quirks.IgnoreLabelUpdates {
		next.Labels = p.Labels
	}
	if refused := p.cluster.cloud.judge(next, p); refused != nil {
		return refused
	}
	upgrades := next.K8sVersion != p.K8sVersion
	p.Properties, p.modified = next, time.Now()
	p.begin(updating, "FAILED_UPDATING", func(ctx context.Context) error {
		if err := p.fill(ctx); err != nil || !upgrades {
			return err
		}
		return p.upgrade(ctx)
	})
	return nil
}

func (p *pool) destroy() *refusal {
	if refused := p.admit(); refused != nil {
		return refused
	}
	p.begin(destroying, "FAILED_DESTROYING", func(ctx context.Context) error {
		if p.cluster.currentQuirks().FailDestroying {
			return errFailed
		}
		if err := p.remove(ctx, p.snapshot()); err != nil {
			return err
		}
		p.cluster.cloud.locked(func() {
			p.cluster.pools = slices.DeleteFunc(p.cluster.pools, func(other *pool) bool { return other == p })
		})
		return nil
	})
	return nil
}

func (p *pool) deleteNode(n *node) *refusal {
	if refused := p.admit(); refused != nil {
		return refused
	}
	if p.NodeCount <= max(p.AutoScaling.Min, 1) {
		return invalid("The node pool is at its minimum node count.")
	}
	p.begin(updating, "FAILED_UPDATING", func(ctx context.Context) error {
		p.cluster.cloud.locked(func() { p.NodeCount, n.state = p.NodeCount-1, terminating })
		return p.remove(ctx, []*node{n})
	})
	return nil
}

func (p *pool) replaceNode(n *node) *refusal {
	if refused := p.admit(); refused != nil {
		return refused
	}
	p.begin(updating, "FAILED_UPDATING", func(ctx context.Context) error {
		if err := p.cluster.noteUndrained(ctx, n); err != nil {
			return err
		}
		return p.rebuild(ctx, n)
	})
	return nil
}
