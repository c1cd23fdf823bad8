package hosts

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
)

var (
	nameVars    = []string{"openshift_kubelet_name_override", "kube_override_hostname", "openshift_hostname"}
	addressVars = []string{"ip", "openshift_ip"}
)

// aliasesOf returns what the inventory calls a host, the best evidence first.
func aliasesOf(host *inventory.Host) []string {
	// A value that cannot be read is only one clue fewer.
	t := texts{vars: host.Vars()}
	aliases := []string{t.get(nameVars...), host.Name, t.get(addressVars...), t.get("access_ip"), t.get("ansible_ssh_host", "ansible_host")}
	for i, alias := range aliases {
		aliases[i] = strings.ToLower(alias)
	}
	return slices.DeleteFunc(aliases, func(alias string) bool { return alias == "" })
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func shortName(name string) string {
	if short, _, _ := strings.Cut(name, "."); !isAddress(name) {
		return short
	}
	return name
}

// nodesOf finds the Nodes of hosts, by inventory name, without logging in to any.
func (c *Cluster) nodesOf(hosts []*inventory.Host) map[string]*corev1.Node {
	index := map[string][]*corev1.Node{}
	for i := range c.nodes {
		node := &c.nodes[i]
		keys := []string{"host " + node.Annotations[hostAnnotation], "name " + node.Name}
		if short := shortName(node.Name); short != node.Name {
			keys = append(keys, "short "+short)
		}
		for _, address := range node.Status.Addresses {
			keys = append(keys, "address "+strings.ToLower(address.Address))
		}
		for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
			index[key] = append(index[key], node)
		}
	}
	found, taken := map[string]*corev1.Node{}, map[*corev1.Node]bool{}
	aliases := make([][]string, len(hosts))
	for i, host := range hosts {
		if nodes := index["host "+host.Name]; len(nodes) == 1 {
			found[host.Name], taken[nodes[0]] = nodes[0], true
		}
		aliases[i] = aliasesOf(host)
	}
	// Every host gets its strong evidence before any gets its weak. Two full names never match by their start.
	for _, keyOf := range []func(string) string{
		func(alias string) string { return "name " + alias },
		func(alias string) string { return "address " + alias },
		func(alias string) string { return "name " + shortName(alias) },
		func(alias string) string { return "short " + alias },
	} {
		for i, host := range hosts {
			for _, alias := range aliases[i] {
				if nodes := index[keyOf(alias)]; found[host.Name] == nil && len(nodes) == 1 && !taken[nodes[0]] {
					found[host.Name], taken[nodes[0]] = nodes[0], true
				}
			}
		}
	}
	return found
}

// isSurely reports whether more than the start of a name shows a Node to be a host's.
func isSurely(host *inventory.Host, node *corev1.Node) bool {
	return node.Annotations[hostAnnotation] == host.Name || slices.ContainsFunc(aliasesOf(host), namesOf(node).Has)
}

func namesOf(node *corev1.Node) kubeadm.MachineNames {
	names := kubeadm.MachineNames{node.Name}
	for _, address := range node.Status.Addresses {
		names = append(names, address.Address)
	}
	return names
}

// nodeAmong finds a machine's Node, whatever that is called. Clones share an id, so it takes a name or an address too.
func (f facts) nodeAmong(nodes []corev1.Node) *corev1.Node {
	for i := range nodes {
		if node := &nodes[i]; isMachineOf(f.machineID, node) && slices.ContainsFunc(append([]string{f.name}, f.addresses...), namesOf(node).Has) {
			return node
		}
	}
	return nil
}

// checkOwner refuses a cluster that has none of the inventory's established hosts.
func (r *Roster) checkOwner(c *Cluster) error {
	listed := r.established(r.roleGroups())
	if len(listed) == 0 || len(c.nodesOf(listed)) > 0 {
		return nil
	}
	return fmt.Errorf("cluster %s has none of the hosts of %s, such as %s; choose the inventory's cluster with --context or --kubeconfig", c.Name, r.File, listed[0].Name)
}
