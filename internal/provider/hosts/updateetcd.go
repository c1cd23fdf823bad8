package hosts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/runner"
)

// checkEtcdIsKnown refuses to roll what may be one of several members of an etcd that cannot be asked.
// On OKD 4 a disruption budget guards the quorum, and holds the drain back.
func (s *site) checkEtcdIsKnown(p *pool.Observed) error {
	if s.cluster.Kind != Unknown {
		return nil
	}
	members := map[string]bool{}
	for _, node := range s.cluster.nodes {
		if _, has := node.Labels[rolePrefix+"etcd"]; has || isControlPlane(&node) {
			members[node.Name] = true
		}
	}
	masters, _ := s.roster.roleGroups()
	nodes := s.cluster.nodesOf(s.roster.Hosts)
	for _, host := range s.roster.in(masters, []string{etcdGroup}) {
		if node := nodes[host.Name]; node != nil {
			members[node.Name] = true
		} else {
			members[host.Name] = true
		}
	}
	if i := slices.IndexFunc(p.Machines, func(m pool.Machine) bool { return members[m.Name] }); i >= 0 && len(members) > 1 {
		return fmt.Errorf("host %s may be an etcd member, and etcd cannot be checked on cluster %s, which kubeadm did not make; roll such hosts with roll --selector and an --exec that checks it", p.Machines[i].ID, s.cluster.Name)
	}
	return nil
}

// memberHost is a login on a host that runs an etcd member.
type memberHost struct {
	master
	names machineNames
}

// memberOn returns nil for a host that runs none.
func (u *updater) memberOn(host *inventory.Host, conn *remote.Conn, f facts, request runner.NodeUpdate) *memberHost {
	k, names := u.cluster.kubeadm, append(machineNames{request.Node, f.name}, f.addresses...)
	if k != nil && k.stacked() && (request.Member.ControlPlane || f.hasControlPlane()) || k.hasExternalMember(host, f, names) {
		return &memberHost{master{host.Name, conn, k.etcdAccess(f)}, names}
	}
	return nil
}

// updateMember takes a host down only while the other members are healthy, and lets no other go until it is back.
func (u *updater) updateMember(ctx context.Context, member *memberHost, bootID string, request runner.NodeUpdate) error {
	select {
	case u.etcdTurn <- struct{}{}:
	default:
		request.Note(request.Node + " waits for another etcd member's update to end")
		select {
		case u.etcdTurn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-u.etcdTurn }()
	if err := u.awaitLastMember(ctx, request); err != nil {
		return err
	}
	err := u.update(ctx, member.conn, request, func() error {
		// A Node is Ready before its etcd has caught up, so the member that went before may not count yet.
		return await(ctx, etcdPatience, noting(request), func() (string, error) { return member.etcdTrouble(ctx, member.names) })
	})
	if spec := u.specs[request.Member.Group]; spec.Expect == "" {
		u.lastMember = &updatedMember{request.Node, bootID, request.Member.ControlPlane, err == nil && spec.Reboot, time.Now()}
	}
	return err
}

// lateReboot is how long after its command a host may still go down, as with shutdown -r +1.
const lateReboot = 75 * time.Second

// updatedMember is a member whose update has been sent, and the boot that it was in.
type updatedMember struct {
	node, bootID          string
	controlPlane, reboots bool
	at                    time.Time
}

// awaitLastMember waits for a member that is about to go down, as until then it would pass the check.
func (u *updater) awaitLastMember(ctx context.Context, request runner.NodeUpdate) error {
	last := u.lastMember
	if last == nil || last.node == request.Node || last.controlPlane && request.Member.ControlPlane {
		return nil
	}
	return await(ctx, rebootPatience, noting(request), func() (string, error) {
		node, _ := u.cluster.findNode(ctx, last.node) // The wait goes on, and asks again.
		if node != nil && node.Status.NodeInfo.BootID != last.bootID || !last.reboots && time.Since(last.at) > lateReboot {
			return "", nil
		}
		return "etcd member " + last.node + " to be back", nil
	})
}
