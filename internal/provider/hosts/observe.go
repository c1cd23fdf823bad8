package hosts

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/view"
)

// marksAnnotation records what a Node has from its pool, so that only that is ever taken off it.
const marksAnnotation = "poolwright.dev/pool-marks"

type marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
}

func marksOf(node *corev1.Node) (m marks) {
	_ = json.Unmarshal([]byte(node.Annotations[marksAnnotation]), &m) // A damaged record is written anew.
	return m
}

// Observe implements pool.Reader. It logs in to no host.
func (s *site) Observe(ctx context.Context) ([]*pool.Observed, error) {
	if err := s.cluster.refresh(ctx); err != nil {
		return nil, unsettled(err)
	}
	nodes, inUse := s.cluster.nodesOf(s.roster.Hosts), map[string]bool{}
	for _, node := range s.cluster.nodes {
		inUse[node.Labels[poolLabel]] = true
	}
	var pools []*pool.Observed
	// An inventory has many groups, which overlap. Those are pools that a Pool names, or has named.
	for _, g := range s.roster.Groups {
		if _, named := s.specs[g.Name]; named || inUse[g.Name] {
			pools = append(pools, s.observe(g, nodes))
		}
	}
	return pools, nil
}

func (s *site) observe(g *inventory.Group, nodes map[string]*corev1.Node) *pool.Observed {
	hosts := g.Hosts()
	o := &pool.Observed{
		Shape: pool.Shape{Name: g.Name, PerZone: len(hosts), Zones: []pool.Zone{{}}},
		ID:    g.Name, Selector: map[string]string{poolLabel: g.Name},
		Spec:   v1alpha1.PoolSpec{Hosts: &v1alpha1.HostsPool{Inventory: s.roster.File, Group: g.Name}},
		Listed: fmt.Sprintf("its hosts are those of group %s in %s; list more there and apply, or take some out with hosts remove", g.Name, s.roster.File),
	}
	listed := map[string]bool{}
	for _, host := range hosts {
		node := nodes[host.Name]
		m := s.machineOf(host, node, g.Name)
		if o.Machines = append(o.Machines, m); node != nil {
			listed[node.Name] = true
		}
		if m.Listing.Marks != nil {
			o.Labels, o.Taints = m.Listing.Marks.Labels, m.Listing.Marks.Taints
		}
	}
	o.Spec.Labels = o.Labels
	for _, t := range o.Taints {
		o.Spec.Taints = append(o.Spec.Taints, v1alpha1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	for _, node := range s.cluster.nodes {
		if node.Labels[poolLabel] == g.Name && !listed[node.Name] {
			o.Messages = append(o.Messages, fmt.Sprintf("node %s is no longer listed in group %s, and is left alone; to take it out of the cluster, list its host in any group and run hosts remove", node.Name, g.Name))
		}
	}
	return o
}

func (s *site) machineOf(host *inventory.Host, node *corev1.Node, group string) pool.Machine {
	m := pool.Machine{Machine: view.Machine{ID: host.Name, Group: group, Status: "joined"}, Healthy: true}
	if node == nil || isJoining(node) {
		m.State, m.Status, m.Listing.Absent = view.MachineBusy, "not joined", true
		return m
	}
	m.Name, m.Labels, m.Release = node.Name, node.Labels, node.Status.NodeInfo.KubeletVersion
	if i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }); i >= 0 {
		m.Address = node.Status.Addresses[i].Address
	}
	switch owner := node.Labels[poolLabel]; {
	case owner == group && node.Annotations[view.HostAnnotation] == host.Name:
		recorded := marksOf(node)
		m.Listing.Marks = &pool.Shape{Labels: recorded.Labels, Taints: recorded.Taints}
	case owner != group && slices.Contains(host.Groups(), owner):
		m.Listing.Rival = owner
	default:
		m.State, m.Status = view.MachineBusy, "not in the pool until apply"
	}
	return m
}
