package hosts

import (
	"context"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
)

// etcdGroup holds the members in the inventories of kubespray and openshift-ansible.
const etcdGroup = "etcd"

// master is a login on an established control-plane or etcd host, for certificates and etcd.
type master struct {
	name string
	conn *remote.Conn
	*kubeadm.Etcd
}

// openMaster logs in to the first of the inventory's masters that answers, but none of except.
func (r *Roster) openMaster(ctx context.Context, c *Cluster, dialer *remote.Dialer, except ...string) (*master, error) {
	nodes := c.nodesOf(r.Hosts)
	candidates := slices.DeleteFunc(slices.Clone(r.Hosts), func(h *inventory.Host) bool {
		node := nodes[h.Name]
		return node == nil || !isControlPlane(node) || isJoining(node) || slices.Contains(except, h.Name)
	})
	err := fmt.Errorf("%s lists no other control-plane host of cluster %s; add one to [%s]", r.File, c.Name, r.destination(newMasters))
	for _, host := range candidates {
		var conn *remote.Conn
		if conn, err = login(ctx, dialer, host); err == nil {
			return &master{host.Name, conn, c.kubeadm.EtcdFrom(host.Name, conn, nil)}, nil
		}
		err = fmt.Errorf("master %s: %w", host.Name, err)
	}
	return nil, err
}

// etcdHost describes a host for the question whether it runs a member of an external etcd.
func etcdHost(host *inventory.Host, f facts, names kubeadm.MachineNames) kubeadm.Host {
	return kubeadm.Host{
		Names: slices.Concat(names, aliasesOf(host)), Listed: slices.Contains(host.Groups(), etcdGroup),
		ControlPlane: f.hasControlPlane(), RunsEtcd: f.runsEtcd, Etcdctl: f.etcdctl,
	}
}
