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

func marksOf(node *corev1.Node) (m pool.NodeMetadata) {
	_ = json.Unmarshal([]byte(node.Annotations[marksAnnotation]), &m) // A damaged record is written anew.
	return m
}

// Observe implements pool.Cluster. It logs in to no host.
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
		Spec: v1alpha1.PoolSpec{Hosts: &v1alpha1.HostsPool{Inventory: s.roster.File, Group: g.Name}},
	}
	listed, members := map[string]bool{}, memberships{}
	o.Details = members
	for _, host := range hosts {
		node := nodes[host.Name]
		m, member := machineOf(host, node, g.Name)
		if o.Machines = append(o.Machines, m); node != nil {
			listed[node.Name] = true
		}
		if members[m.ID] = member; member.applied != nil {
			o.Labels, o.Taints = member.applied.Labels, member.applied.Taints
		}
	}
	o.Spec.Labels, o.Spec.Taints = o.Labels, pool.SpecTaints(o.Taints)
	for _, node := range s.cluster.nodes {
		if node.Labels[poolLabel] == g.Name && !listed[node.Name] {
			o.Messages = append(o.Messages, fmt.Sprintf("node %s is no longer listed in group %s, and is left alone; to take it out of the cluster, list its host in any group and run hosts remove", node.Name, g.Name))
		}
	}
	return o
}

func machineOf(host *inventory.Host, node *corev1.Node, group string) (m pool.Machine, member membership) {
	m = pool.Machine{Machine: view.Machine{ID: host.Name, Pool: group, Group: group, Status: "joined"}, Healthy: true}
	if node == nil || isJoining(node) {
		m.State, m.Status, member.absent = view.MachineBusy, "not joined", true
		return m, member
	}
	m.Name, m.Labels, m.Release = node.Name, node.Labels, node.Status.NodeInfo.KubeletVersion
	if i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }); i >= 0 {
		m.Address = node.Status.Addresses[i].Address
	}
	switch owner := node.Labels[poolLabel]; {
	case owner == group && node.Annotations[hostAnnotation] == host.Name:
		member.applied = new(marksOf(node))
	case owner != group && slices.Contains(host.Groups(), owner):
		member.rival = owner
	default:
		m.State, m.Status = view.MachineBusy, "not in the pool until apply"
	}
	return m, member
}
