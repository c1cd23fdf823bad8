package ionos

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// nodesKeep is how long the nodes of a pool in which nothing happens are not listed again.
const nodesKeep = 30 * time.Second

// nodeList is a cached list of a pool's nodes. Each list takes a call, which counts against the rate limit.
type nodeList struct {
	of    livePool
	nodes []liveNode
	at    time.Time
}

// holds reports whether the list was that of a pool at rest, which has not changed since.
func (l nodeList) holds(live livePool) bool {
	unsettled := func(n liveNode) bool { return n.Metadata.State != "READY" }
	return time.Since(l.at) < nodesKeep && l.of.Metadata == live.Metadata && phaseOf(live.Metadata.State) == resting &&
		len(l.nodes) == int(live.Properties.NodeCount) && !slices.ContainsFunc(l.nodes, unsettled)
}

func (c *cluster) nodesOf(ctx context.Context, live livePool) ([]liveNode, error) {
	if known := c.nodeLists.get(live.ID); known.holds(live) && !c.writes.touched(live.ID) {
		return known.nodes, nil
	}
	nodes, err := c.readNodes(ctx, live.ID)
	switch {
	case hasStatus(err, http.StatusNotFound): // The pool has just gone.
		return nil, nil
	case err == nil:
		c.nodeLists.set(live.ID, nodeList{live, nodes, time.Now()})
	}
	return nodes, err
}

func goes(n liveNode) bool {
	return n.Metadata.State == "TERMINATING" || n.Metadata.State == "REBUILDING"
}

func countStaying(nodes []liveNode) int32 {
	return int32(len(slices.DeleteFunc(slices.Clone(nodes), goes)))
}

// machinesOf lists first the nodes that a shrink loses least by: unready, then outdated, then old
// ones. It leaves out a node that has no id yet.
func machinesOf(live livePool, nodes []liveNode) (machines []pool.Machine) {
	labels, target := bornWith(live.Properties), live.Properties.K8sVersion
	last := map[bool]int{true: 1}
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b liveNode) int {
		return cmp.Or(
			cmp.Compare(last[a.Metadata.State == "READY"], last[b.Metadata.State == "READY"]),
			cmp.Compare(last[!older(a.Properties.K8sVersion, target)], last[!older(b.Properties.K8sVersion, target)]),
			a.Metadata.CreatedDate.Compare(b.Metadata.CreatedDate.Time), cmp.Compare(a.ID, b.ID),
		)
	})
	for _, n := range nodes {
		state, version := view.MachineBusy, n.Properties.K8sVersion
		if n.Metadata.State == "READY" {
			state = view.MachineRunning
		}
		if n.ID != "" {
			machines = append(machines, pool.Machine{
				Machine: view.Machine{
					ID: n.ID, Group: live.ID, Labels: labels, State: state, Status: n.Metadata.State, Version: version, Outdated: older(version, target),
					Address: cmp.Or(n.Properties.PrivateIP, n.Properties.PublicIP), Leaving: goes(n),
				},
				Name: n.Properties.Name, Release: version, Target: target, Healthy: state == view.MachineRunning,
			})
		}
	}
	return machines
}
