package hosts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/hostupdate"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/shell"
	"poolwright.dev/poolwright/internal/view"
)

// Updates implements pool.Cluster.
func (s *site) Updates(_ context.Context, pools []*pool.Observed, _ string) (pool.Updates, error) {
	dial, machines, err := s.Login(pools)
	if err != nil {
		return pool.Updates{}, err
	}
	updates := pool.Updates{Operation: rollout.Operation{Name: "update"}, Fleet: machines}
	for i, p := range pools {
		switch spec := s.specs[p.Name]; {
		case spec.UpdateCommand == "" && !spec.Reboot:
			return updates, fmt.Errorf("pool %s does not say how its hosts are updated; pass --packages, --reboot or --run, or a file that sets spec.hosts.updateCommand or spec.hosts.reboot", p.Name)
		case i > 0 && spec.Reboot != s.specs[pools[0].Name].Reboot:
			return updates, fmt.Errorf("only one of pools %s and %s reboots its hosts; roll one and then the other", pools[0].Name, p.Name)
		case i > 0 && spec.Expect != s.specs[pools[0].Name].Expect:
			return updates, fmt.Errorf("only one of pools %s and %s sets expect; roll one and then the other", pools[0].Name, p.Name)
		case spec.Expect != "":
			updates.Expect = rollout.ExpectExit
		case spec.Reboot:
			updates.Name, updates.Expect = "update and reboot", rollout.ExpectReboot
		}
		updates.Commands = append(updates.Commands, s.specs[p.Name].UpdateCommand)
	}
	updater := hostupdate.New(s.cluster.client, dial, updates.Operation)
	updater.StepsOf, updates.Updater = s.stepsOf, updater
	return updates, nil
}

func (s *site) stepsOf(request *runner.NodeUpdate) (steps rollout.HostUpdate) {
	spec := s.specs[request.Member.Group]
	if spec.Reboot {
		steps.Reboot = rollout.RebootAlways
	}
	if steps.Run = spec.UpdateCommand; steps.Run != "" && request.Resumed {
		// In a rollout that the first release began, this file is what says that the command has run.
		steps.Run = fmt.Sprintf("[ \"$(cat %s/updated 2>/dev/null)\" != %s ] || exit 0\n%s", stateFolder, shell.Quote(request.Key), steps.Run)
	}
	return steps
}

var _ pool.HostLogin = (*site)(nil)

// Login implements pool.HostLogin.
func (s *site) Login(pools []*pool.Observed) (shell.Dialer, runner.Fleet, error) {
	for _, p := range pools {
		if stray := slices.IndexFunc(p.Machines, func(m pool.Machine) bool { return membershipOf(p, m).applied == nil }); stray >= 0 {
			return nil, nil, fmt.Errorf("host %s is not yet a node of pool %s; apply the pool first", p.Machines[stray].ID, p.Name)
		}
		if err := s.checkEtcdIsKnown(p); err != nil {
			return nil, nil, err
		}
	}
	dialer := remote.NewDialer()
	return func(ctx context.Context, node, machine string) (*shell.Host, error) {
		return s.dial(ctx, dialer, node, machine)
	}, s.fleet(pools), nil
}

func (s *site) dial(ctx context.Context, dialer *remote.Dialer, name, machine string) (*shell.Host, error) {
	host := s.roster.Host(machine)
	if host == nil {
		return nil, fmt.Errorf("%s no longer lists %s; skip its node", s.roster.File, machine)
	}
	ignored, err := ignoredChecksOf(host)
	if err != nil {
		return nil, err
	}
	conn, err := login(ctx, dialer, host)
	if err != nil {
		return nil, err
	}
	id, err := conn.Run(ctx, shell.Script{Text: "cat /etc/machine-id 2>/dev/null || true"})
	if node := s.cluster.node(name); err == nil && node != nil && !isMachineOf(strings.TrimSpace(id), node) {
		err = fmt.Errorf("the machine at the inventory's address is not that of node %s; correct the inventory", name)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &shell.Host{Conn: conn, IgnoredChecks: ignored, Aliases: aliasesOf(host), InEtcdGroup: slices.Contains(host.Groups(), etcdGroup)}, nil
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
