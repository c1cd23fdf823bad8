package ionos

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"poolwright.dev/poolwright/internal/pool"
)

const callsAtOnce = 20

// Observe implements pool.Cluster.
func (c *cluster) Observe(ctx context.Context) ([]*pool.Observed, error) {
	entries, err := c.list(ctx)
	if err != nil {
		return nil, err
	}
	pools := make([]*pool.Observed, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for i, e := range entries {
		group.Go(func() (err error) {
			pools[i], err = c.observed(ctx, e)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("reading cluster %s: %w", c.name(), err)
	}
	return pools, nil
}

func (c *cluster) observed(ctx context.Context, e *entry) (*pool.Observed, error) {
	p := e.properties()
	kept, err := p.notes()
	if err != nil {
		return nil, err
	}
	o := &pool.Observed{
		Shape: shapeOf(p), ID: e.id(), Spec: c.export(p), Selector: map[string]string{poolLabel: p.Name}, Deleting: e.deleting(),
		MachineType: fmt.Sprintf("%d cores, %d GiB", p.CoresCount, p.RAMSize/1024),
		Dropped:     kept.Dropped(), Surge: headroomOf(p), Details: &details{},
	}
	o.Name, o.Settings = e.name, slices.DeleteFunc(o.Settings, func(s pool.Setting) bool { return s.Value == "" })
	if e.shared {
		o.Spec.IONOS.ID = o.ID
	}
	if p.Bounds.on() {
		o.Autoscaler = fmt.Sprintf("the cluster autoscaler sizes it, from %d to %d nodes; to take that back, apply it without autoscaling", p.Bounds.Min, p.Bounds.Max)
	}
	if e.live != nil {
		nodes, err := c.nodesOf(ctx, *e.live)
		if err != nil {
			return nil, err
		}
		o.Machines = machinesOf(*e.live, nodes)
		c.addStanding(o, *e.live, kept)
	}
	if c.management != nil {
		c.addResource(o, e)
	}
	return o, nil
}

// addStanding says what the pool waits for. ACTIVE alone proves nothing, as it outlasts a write.
func (c *cluster) addStanding(o *pool.Observed, live livePool, kept notes) {
	state, version, count := live.Metadata.State, live.Properties.K8sVersion, int(live.Properties.NodeCount)
	s, d := c.writes.judge(live), detailsOf(o)
	o.Waiting, o.Failure, d.locked = s.busy, s.failure, s.busy != "" && state != "DEPLOYING"
	d.facts = []pool.Fact{{Name: "IONOS STATE", Value: state}, {Name: "VERSION", Value: version}}
	outdated := slices.IndexFunc(o.Machines, func(m pool.Machine) bool { return m.Outdated })
	switch {
	case o.Waiting != "":
	case len(o.Machines) != count:
		o.Waiting = fmt.Sprintf("pool %s to list as many nodes as its count, %d", o.Name, count)
	case outdated >= 0 && kept.Upgrade == version:
		o.Waiting = fmt.Sprintf("IONOS to rebuild node %s with %s (if it has given up, roll the pool)", o.Machines[outdated].Name, version)
	}
}

// headroomOf returns how many nodes a pool can have beyond its count.
func headroomOf(p properties) *pool.Headroom {
	switch {
	case p.Bounds.on():
		return &pool.Headroom{Nodes: int(p.Bounds.Max - p.NodeCount), Limit: "the autoscaling range"}
	case len(p.PublicIPs) > 0:
		return &pool.Headroom{Nodes: len(p.PublicIPs) - 1 - int(p.NodeCount), Limit: "the list of public IPs"}
	}
	return &pool.Headroom{}
}
