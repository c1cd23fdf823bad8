package hosts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
)

// Listing is one host, as hosts list shows it.
type Listing struct {
	Host string `json:"host"`
	// Roles holds master, node, etcd, lb and storage, with "new-" before those that it is yet to take.
	Roles   []string `json:"roles"`
	Address string   `json:"address,omitempty"`
	Role
	File     string              `json:"file"`
	Mentions []inventory.Mention `json:"mentions"`
	// Joined, Node and Status need a cluster.
	Joined *bool  `json:"joined,omitempty"`
	Node   string `json:"node,omitempty"`
	Status string `json:"status,omitempty"`
}

// List describes every host. The cluster may be nil. The problems are the variables that could not be read.
func (r *Roster) List(c *Cluster) (listings []Listing, problems []error) {
	var nodes map[string]*corev1.Node
	if c != nil {
		nodes = c.nodesOf(r.Hosts)
	}
	listings = make([]Listing, len(r.Hosts))
	seen := map[string]bool{}
	masters, workers := r.roleGroups()
	for i, host := range r.Hosts {
		l := Listing{Host: host.Name, Roles: rolesOf(host, masters, workers), File: host.At("").File, Mentions: host.Mentions()}
		l.Address = (&texts{vars: host.Vars()}).get("ansible_ssh_host", "ansible_host")
		var err error
		if l.Role, err = roleOf(host); err != nil && !seen[err.Error()] {
			seen[err.Error()], problems = true, append(problems, err)
		}
		l.ControlPlane = l.ControlPlane || len(among(host, masters)) > 0
		if c != nil {
			l.Joined, l.Status = new(nodes[host.Name] != nil), "NotJoined"
		}
		if node := nodes[host.Name]; node != nil {
			l.Node, l.Status = node.Name, statusOf(node)
		}
		listings[i] = l
	}
	return listings, problems
}

func rolesOf(host *inventory.Host, masters, nodes []string) []string {
	roles, groups := []string{}, host.Groups()
	for _, role := range []struct {
		name   string
		groups []string
	}{
		{"master", masters}, {"node", nodes}, {"etcd", []string{etcdGroup}}, {"lb", []string{"lb"}}, {"storage", []string{"nfs"}},
		{"new-master", []string{newMasters}}, {"new-node", []string{newNodes, newWorkers}}, {"new-etcd", []string{"new_etcd"}},
	} {
		if slices.ContainsFunc(role.groups, func(name string) bool { return slices.Contains(groups, name) }) {
			roles = append(roles, role.name)
		}
	}
	return roles
}

func statusOf(node *corev1.Node) string {
	switch {
	case isJoining(node):
		return "Joining"
	case readiness(node) != "":
		return "NotReady"
	}
	return "Ready"
}
