package hosts

import (
	"context"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// Updates implements pool.Cluster.
func (s *site) Updates(_ context.Context, pools []*pool.Observed, _ string) (pool.Updates, error) {
	updates := pool.Updates{Operation: rollout.Operation{Name: "update"}, Updater: &updater{site: s, etcdTurn: make(chan struct{}, 1)}, Fleet: s.fleet(pools)}
	for i, p := range pools {
		spec := s.specs[p.Name]
		if stray := slices.IndexFunc(p.Machines, func(m pool.Machine) bool { return membershipOf(p, m).applied == nil }); stray >= 0 {
			return updates, fmt.Errorf("host %s is not yet a node of pool %s; apply the pool first", p.Machines[stray].ID, p.Name)
		}
		if err := s.checkEtcdIsKnown(p); err != nil {
			return updates, err
		}
		switch {
		case spec.UpdateCommand == "" && !spec.Reboot:
			return updates, fmt.Errorf("pool %s does not say how its hosts are updated; pass a file that sets spec.hosts.updateCommand or spec.hosts.reboot", p.Name)
		case i > 0 && spec.Reboot != s.specs[pools[0].Name].Reboot:
			return updates, fmt.Errorf("only one of pools %s and %s reboots its hosts; roll one and then the other", pools[0].Name, p.Name)
		case i > 0 && spec.Expect != s.specs[pools[0].Name].Expect:
			return updates, fmt.Errorf("only one of pools %s and %s sets expect; roll one and then the other", pools[0].Name, p.Name)
		case spec.Expect != "":
			updates.Expect = rollout.ExpectExit
		case spec.Reboot:
			updates.Name, updates.Expect = "update and reboot", rollout.ExpectReboot
		}
		updates.Commands = append(updates.Commands, spec.UpdateCommand)
	}
	return updates, nil
}

// fleet is the hosts of all pools. The list never changes, as nothing replaces a host.
type fleet []view.Machine

func (s *site) fleet(rolled []*pool.Observed) (machines fleet) {
	listed := map[string]bool{"": true}
	for _, observed := range rolled {
		for _, m := range observed.Machines {
			machines, listed[m.ID] = append(machines, m.Machine), true
		}
	}
	for i := range s.cluster.nodes {
		if node := &s.cluster.nodes[i]; !listed[s.MachineID(node)] {
			machines = append(machines, view.Machine{ID: s.MachineID(node), Group: node.Labels[poolLabel], Labels: node.Labels, Status: "joined"})
		}
	}
	return machines
}

// Machines implements runner.Fleet.
func (f fleet) Machines(context.Context) ([]view.Machine, error) { return f, nil }

type updater struct {
	*site
	// etcdTurn is held while an etcd member is updated. The rollout takes masters singly, but not workers.
	etcdTurn chan struct{}
	// lastMember is the one that held it last.
	lastMember *updatedMember
}

// Update implements runner.Updater.
func (u *updater) Update(ctx context.Context, request runner.NodeUpdate) error {
	host, spec := u.roster.Host(request.Member.Machine), u.specs[request.Member.Group]
	if host == nil {
		return fmt.Errorf("%s no longer lists %s; skip its node", u.roster.File, request.Member.Machine)
	}
	dialer := remote.NewDialer()
	defer dialer.Close()
	var conn *remote.Conn
	// An earlier runner may have rebooted it.
	err := await(ctx, rebootPatience, noting(request), func() (waiting string, err error) {
		if conn, err = login(ctx, dialer, host); err != nil && request.Resumed {
			return fmt.Sprintf("the host to answer (%v)", err), nil
		}
		return "", err
	})
	if err != nil {
		return err
	}
	f, err := u.cluster.probe(ctx, conn)
	if err != nil {
		return err
	}
	if node := u.cluster.node(request.Node); node != nil && !f.isMachineOf(node) {
		return fmt.Errorf("the machine at the inventory's address is %s, and not that of node %s; correct the inventory", f.name, node.Name)
	}
	if f.updated == request.Key && (!spec.Reboot || f.updatedIn != f.bootID) {
		return nil
	}
	if request.Resumed {
		if err := request.Confirm(ctx); err != nil {
			return err
		}
	}
	if member := u.memberOn(host, conn, f, request); member != nil {
		return u.updateMember(ctx, member, f.bootID, request)
	}
	return u.update(ctx, conn, request, func() error { return nil })
}

// noting tells the user of each new thing that an update waits for.
func noting(request runner.NodeUpdate) func(string) {
	last := ""
	return func(waiting string) {
		if waiting != last {
			request.Note(request.Node + " waits for " + waiting)
		}
		last = waiting
	}
}
