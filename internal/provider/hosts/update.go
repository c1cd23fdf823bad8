package hosts

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// The mark "updated" holds the request's key, and "updated-in" the boot that it ended in. By them
// neither the command nor the reboot is repeated, however often the scripts are sent.
const (
	updateScript = `if [ "$(cat "$state/updated" 2>/dev/null)" = "$1" ]; then exit 0; fi
export POOLWRIGHT_NODE="$3"
logged sh -c "$2"
cat /proc/sys/kernel/random/boot_id >"$state/updated-in"
echo "$1" >"$state/updated"`
	rebootScript = `if [ "$(cat "$state/updated-in")" = "$(cat /proc/sys/kernel/random/boot_id)" ]; then sync "$state/updated" "$state/updated-in"; systemctl reboot; fi`
)

// Updates implements pool.Cluster.
func (s *site) Updates(_ context.Context, pools []*pool.Observed, reload bool) (pool.Updates, error) {
	if reload {
		return pool.Updates{}, errors.New("your own hosts cannot be reinstalled from here; leave out --reload")
	}
	updates := pool.Updates{Operation: "update", Updater: updater{s}, Fleet: s.fleet()}
	for i, p := range pools {
		spec := s.specs[p.Name]
		if stray := slices.IndexFunc(p.Machines, func(m pool.Machine) bool { return m.Listing.Marks == nil }); stray >= 0 {
			return updates, fmt.Errorf("host %s is not yet a node of pool %s; apply the pool first", p.Machines[stray].ID, p.Name)
		}
		switch {
		case spec.UpdateCommand == "" && !spec.Reboot:
			return updates, fmt.Errorf("pool %s does not say how its hosts are updated; pass a file that sets spec.hosts.updateCommand or spec.hosts.reboot", p.Name)
		case i > 0 && spec.Reboot != s.specs[pools[0].Name].Reboot:
			return updates, fmt.Errorf("only one of pools %s and %s reboots its hosts; roll one and then the other", pools[0].Name, p.Name)
		case spec.Reboot:
			updates.Operation, updates.Expect = "update and reboot", rollout.ExpectReboot
		}
		updates.Identity += fmt.Sprintf(" %q", spec.UpdateCommand)
	}
	return updates, nil
}

// fleet is every Node's machine. The list never changes, as nothing replaces a host.
type fleet []view.Machine

func (s *site) fleet() (machines fleet) {
	for i := range s.cluster.nodes {
		if node := view.NodeOf(&s.cluster.nodes[i]); node.Machine != "" {
			machines = append(machines, view.Machine{ID: node.Machine, Group: node.Labels[poolLabel], Labels: node.Labels, Status: "joined"})
		}
	}
	return machines
}

// Machines implements runner.Fleet.
func (f fleet) Machines(context.Context) ([]view.Machine, error) { return f, nil }

type updater struct{ *site }

// Update implements runner.Updater.
func (u updater) Update(ctx context.Context, request runner.Request) error {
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
	if err == nil {
		err = u.checkBeforeUpdate(ctx, conn, request)
	}
	if err != nil {
		return err
	}
	if _, err := conn.Run(ctx, exclusively(remote.Script{Text: updateScript, Args: []string{request.Key, spec.UpdateCommand, request.Node}})); err != nil {
		return fmt.Errorf("updateCommand: %w; %s/log on the host has the rest", err, stateFolder)
	}
	if !spec.Reboot {
		return nil
	}
	// A reboot may well take the connection or the shell with it. The new boot id is the proof.
	_, err = conn.Run(ctx, exclusively(remote.Script{Text: rebootScript}))
	if exit, ran := errors.AsType[*remote.ExitError](err); err == nil || errors.Is(err, remote.ErrLost) || ran && exit.Code > 128 {
		return nil
	}
	return fmt.Errorf("the reboot: %w", err)
}

func (u updater) checkBeforeUpdate(ctx context.Context, conn *remote.Conn, request runner.Request) error {
	f, err := probe(ctx, conn, false)
	if err != nil {
		return err
	}
	if node := u.cluster.node(request.Node); node != nil && !f.isMachineOf(node) {
		return fmt.Errorf("the machine at the inventory's address is %s, and not that of node %s; correct the inventory", f.name, node.Name)
	}
	if f.updated == request.Key {
		return nil
	}
	if request.Resumed {
		if err := request.Confirm(ctx); err != nil {
			return err
		}
	}
	if k := u.cluster.kubeadm; !request.Member.ControlPlane || k == nil || !k.stacked() {
		return nil
	}
	// A Node is Ready before its etcd has caught up, so the master that went before may not count yet.
	own := &master{request.Member.Machine, conn, u.cluster.kubeadm}
	return await(ctx, etcdPatience, noting(request), func() (string, error) {
		return own.etcdTrouble(ctx, append(machineNames{request.Node}, f.addresses...))
	})
}

// noting tells the user of each new thing that an update waits for.
func noting(request runner.Request) func(string) {
	last := ""
	return func(waiting string) {
		if waiting != last {
			request.Note(request.Node + " waits for " + waiting)
		}
		last = waiting
	}
}
