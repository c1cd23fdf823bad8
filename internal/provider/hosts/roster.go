// Package hosts adds your own machines to a cluster, from an Ansible inventory, and updates and removes them.
package hosts

import (
	"context"
	"slices"

	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
)

// VaultPasswordVariable names a password file, where no flag does.
const VaultPasswordVariable = "ANSIBLE_VAULT_PASSWORD_FILE" //nolint:gosec // It is only a name.

// Files names what the hosts are read from: an inventory, or else the quick installer's file.
type Files struct {
	Inventory, Installer string
	VaultPasswords       []string
}

// Roster is the hosts of those files.
type Roster struct {
	*inventory.Inventory
	files Files
	vault *inventory.Vault
	// installer is nil for an inventory. unsaved holds the nodes that were added to it at a prompt.
	installer *inventory.Installer
	unsaved   *inventory.Rewrite
}

// The names that openshift-ansible and kubespray give their groups, the most usual first.
var (
	masterGroups = []string{"masters", "kube_control_plane", "kube-master"}
	nodeGroups   = []string{"nodes", "kube_node", "kube-node", "workers"}
	newGroups    = []string{newMasters, newNodes, newWorkers}
	// Those of k3s-ansible and rke2-ansible are such common words that they count only where the others are absent.
	serverGroups = []string{"server", "rke2_servers", "master"}
	agentGroups  = []string{"agent", "rke2_agents", "node"}
)

const (
	newMasters = "new_masters"
	newNodes   = "new_nodes"
	newWorkers = "new_workers"
	// clusterGroup holds the variables of an OKD 3 cluster.
	clusterGroup = "OSEv3"
)

// Read reads the files.
func Read(ctx context.Context, files Files) (r *Roster, err error) {
	r = &Roster{files: files}
	if r.vault, err = inventory.OpenVault(ctx, files.VaultPasswords...); err != nil {
		return nil, err
	}
	if files.Installer == "" {
		r.Inventory, err = inventory.Load(files.Inventory, r.vault)
	} else if r.installer, err = inventory.LoadInstaller(files.Installer, r.vault); err == nil {
		r.Inventory, err = r.installer.Inventory(func(string) bool { return false })
	}
	return r, err
}

// IsInstaller reports whether the hosts come from the quick installer's file.
func (r *Roster) IsInstaller() bool { return r.installer != nil }

// FindNew makes those of an installer file's hosts new that have not joined, and reports whether any
// host is new. An inventory says so itself.
func (r *Roster) FindNew(ctx context.Context, c *Cluster) (found bool, err error) {
	if r.installer != nil {
		var unfinished []string
		if unfinished, err = c.unfinished(ctx); err != nil {
			return false, err
		}
		joined := c.nodesOf(r.Hosts)
		r.Inventory, err = r.installer.Inventory(func(name string) bool {
			return joined[name] == nil || isJoining(joined[name]) || slices.Contains(unfinished, name)
		})
	}
	return err == nil && len(r.in(newGroups)) > 0, err
}

// Add adds nodes to an installer file. They are saved once a scale-up begins.
func (r *Roster) Add(nodes []inventory.NewNode) (err error) {
	installer, unsaved, err := r.installer.Add(nodes)
	if err != nil {
		return err
	}
	r.installer, r.unsaved = installer, unsaved
	r.Inventory, err = installer.Inventory(func(string) bool { return false })
	return err
}

// roleGroups returns the names that this inventory gives its groups of masters and of nodes.
func (r *Roster) roleGroups() (masters, nodes []string) {
	if len(r.in(masterGroups, nodeGroups)) == 0 {
		return serverGroups, agentGroups
	}
	return masterGroups, nodeGroups
}

// in returns the hosts of some groups, in the file's order.
func (r *Roster) in(groups ...[]string) []*inventory.Host {
	wanted := map[*inventory.Host]bool{}
	for _, name := range slices.Concat(groups...) {
		for _, host := range r.Group(name).Hosts() {
			wanted[host] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Hosts), func(h *inventory.Host) bool { return !wanted[h] })
}

// established returns the hosts of some groups that are not new.
func (r *Roster) established(groups ...[]string) []*inventory.Host {
	return slices.DeleteFunc(r.in(groups...), func(h *inventory.Host) bool { return len(among(h, newGroups)) > 0 })
}

// among returns those of some groups that hold the host.
func among(host *inventory.Host, groups []string) []string {
	own := host.Groups()
	return slices.DeleteFunc(slices.Clone(groups), func(name string) bool { return !slices.Contains(own, name) })
}

// destination returns the group that a new group's hosts belong in once they have joined.
func (r *Roster) destination(newGroup string) string {
	candidates := nodeGroups
	switch newGroup {
	case newMasters:
		candidates = masterGroups
	case newWorkers:
		candidates = append([]string{"workers"}, nodeGroups...)
	}
	return candidates[max(slices.IndexFunc(candidates, func(name string) bool { return r.Group(name) != nil }), 0)]
}

// moved returns the inventory with hosts out of the new groups.
func (r *Roster) moved(hosts []string, gains inventory.Gains) (*inventory.Rewrite, error) {
	var moves []inventory.Move
	for _, name := range hosts {
		if host := r.Host(name); host != nil {
			for _, group := range among(host, newGroups) {
				moves = append(moves, inventory.Move{Host: name, From: group, To: r.destination(group)})
			}
		}
	}
	return r.Move(moves, gains)
}

// without returns the file without some hosts.
func (r *Roster) without(hosts []string) (*inventory.Rewrite, error) {
	if r.installer != nil {
		return r.installer.Remove(hosts...)
	}
	return r.Remove(hosts...)
}
