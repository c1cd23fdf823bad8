package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/shell"
)

// A kubelet that kept running would register its Node again.
const stopScript = `logged systemctl disable --now kubelet`

// Removal is the plan for taking hosts out of a cluster, and after Run its outcome.
type Removal struct {
	Cluster    *Cluster     `json:"cluster"`
	File       string       `json:"file"`
	Departures []*Departure `json:"removals"`
	Warnings   []string     `json:"warnings,omitempty"`
	// Drain is nil if none of the hosts has a Node.
	Drain *roll.Removal `json:"-"`

	roster *Roster
	master *master
}

// Departure is one host that leaves.
type Departure struct {
	Host string `json:"host"`
	// Node is empty if it has none any more.
	Node         string `json:"node,omitempty"`
	ControlPlane bool   `json:"controlPlane"`
	LeavesEtcd   bool   `json:"leavesEtcd,omitempty"`
	// Reset is unset for a host that is left as it is.
	Reset   bool   `json:"reset"`
	Removed bool   `json:"removed"`
	Error   string `json:"error,omitempty"`

	host *inventory.Host
	// names are all that the machine goes by. fixed are those of the inventory and the Node, which do not float.
	names, fixed kubeadm.MachineNames
	conn         *remote.Conn
	facts        facts
}

// PlanRemoval checks that hosts, given by inventory or node name, can leave. It changes nothing.
// With skipReset it does not log in to them.
func (r *Roster) PlanRemoval(ctx context.Context, c *Cluster, dialer *remote.Dialer, names []string, skipReset bool, drain roll.Options) (*Removal, error) {
	if err := cmp.Or(c.identify(ctx), c.canDrain(), r.checkOwner(c), c.canChangeHosts()); err != nil {
		return nil, err
	}
	m, nodes := &Removal{Cluster: c, File: r.File, Departures: []*Departure{}, roster: r}, c.nodesOf(r.Hosts)
	for _, name := range names {
		i := slices.IndexFunc(r.Hosts, func(h *inventory.Host) bool { return nodes[h.Name] != nil && nodes[h.Name].Name == name })
		host := r.Host(name)
		switch {
		case host != nil:
		case i >= 0:
			host = r.Hosts[i]
		case c.node(name) != nil:
			return nil, fmt.Errorf("%s lists no host that is node %s, so it cannot be reached; list it in any group", r.File, name)
		default:
			// As after a removal that went through.
			m.Warnings = append(m.Warnings, name+" is neither in the file nor in the cluster; hosts list shows those that are")
			continue
		}
		if node := nodes[host.Name]; skipReset && node != nil && node.Name != name && !isSurely(host, node) {
			return nil, fmt.Errorf("only the start of its name says that %s is node %s, and --skip-reset cannot ask the host; if it is, name the node instead", name, node.Name)
		}
		if !slices.Contains(m.hosts(), host.Name) {
			m.Departures = append(m.Departures, &Departure{Host: host.Name, Reset: !skipReset, host: host})
		}
	}
	inParallel(m.Departures, func(d *Departure) {
		if err := m.examine(ctx, d, dialer, nodes[d.Host]); err != nil {
			d.Error = err.Error()
		}
	})
	var failures []error
	for _, d := range m.Departures {
		if d.Error != "" {
			failures = append(failures, fmt.Errorf("%s: %s", d.Host, d.Error))
		}
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	if _, err := r.without(m.hosts()); err != nil {
		m.Warnings = append(m.Warnings, "the hosts will stay in the file: "+err.Error())
	}
	if err := m.checkMasters(ctx, dialer); err != nil || len(m.nodes()) == 0 {
		return m, err
	}
	kube, err := cluster.Connect(c.config)
	if err == nil {
		m.Drain, err = roll.PlanRemoval(ctx, runner.Runner{Cluster: kube, Clock: clock.RealClock{}}, c.Name, m.nodes(), drain)
	}
	return m, err
}

func (m *Removal) hosts() (names []string) {
	for _, d := range m.Departures {
		names = append(names, d.Host)
	}
	return names
}

func (m *Removal) nodes() (names []string) {
	for _, d := range m.Departures {
		if d.Node != "" {
			names = append(names, d.Node)
		}
	}
	return names
}

func (m *Removal) examine(ctx context.Context, d *Departure, dialer *remote.Dialer, node *corev1.Node) (err error) {
	c := m.Cluster
	if d.Reset {
		if node, err = m.meet(ctx, d, dialer, node); err != nil {
			return err
		}
	}
	d.ControlPlane = len(among(d.host, append([]string{newMasters}, masterGroups...))) > 0 || d.facts.hasControlPlane()
	if d.fixed = aliasesOf(d.host); node == nil {
		d.names = append(d.names, d.fixed...)
	} else {
		d.Node, d.ControlPlane = node.Name, d.ControlPlane || isControlPlane(node)
		d.names, d.fixed = append(d.names, namesOf(node)...), append(d.fixed, namesOf(node)...)
	}
	if d.ControlPlane && c.Kind != Kubeadm {
		return errors.New("it is a control-plane host, and those can be removed only from a kubeadm cluster; follow the distribution's own procedure")
	}
	if c.kubeadm.HasExternalMember(etcdHost(d.host, d.facts, d.names)) {
		return errors.New("it runs an etcd member that kubeadm does not manage; remove that member first, as kubespray's remove-node.yml does, and take the host out of group etcd and of the endpoints in ConfigMap kubeadm-config")
	}
	if d.LeavesEtcd = d.ControlPlane && c.kubeadm.Stacked(); !d.LeavesEtcd || d.conn == nil {
		return nil
	}
	member, err := c.kubeadm.EtcdFrom(d.Host, d.conn, d.facts.etcdctl).MemberName(ctx)
	if member != "" {
		d.names = append(d.names, member)
	}
	return err
}

// meet makes sure that the machine behind the inventory's address is this cluster's, and returns its Node.
func (m *Removal) meet(ctx context.Context, d *Departure, dialer *remote.Dialer, node *corev1.Node) (_ *corev1.Node, err error) {
	if d.conn, err = login(ctx, dialer, d.host); err != nil {
		return nil, fmt.Errorf("%w; if the machine is gone for good, pass --skip-reset", err)
	}
	f, err := m.Cluster.probe(ctx, d.conn)
	if err != nil {
		return nil, err
	}
	if d.facts = f; node == nil {
		node = f.nodeAmong(m.Cluster.nodes)
	}
	switch k := m.Cluster.kubeadm; {
	case node != nil && !isMachineOf(f.machineID, node):
		return nil, fmt.Errorf("the machine at its address is not that of node %s; correct the inventory, or pass --skip-reset", node.Name)
	case k != nil && f.authority != "" && !k.Owns(f.authority):
		return nil, errors.New("it belongs to another cluster; check --context, or pass --skip-reset")
	}
	// Of a host with no Node and none of this cluster's files, nothing is ours to undo.
	d.Reset = node != nil || m.Cluster.kubeadm != nil && (f.authority != "" || m.Cluster.kubeadm.Owns(f.joining))
	d.names = append(kubeadm.MachineNames{f.name}, f.addresses...)
	return node, nil
}

func (m *Removal) checkMasters(ctx context.Context, dialer *remote.Dialer) (err error) {
	if !slices.ContainsFunc(m.Departures, func(d *Departure) bool { return d.ControlPlane }) {
		return nil
	}
	if m.master, err = m.roster.openMaster(ctx, m.Cluster, dialer, m.hosts()...); err != nil {
		return fmt.Errorf("a control-plane host can leave only while another stays: %w", err)
	}
	if err := m.checkEndpoints(ctx); err != nil || !m.Cluster.kubeadm.Stacked() {
		return err
	}
	members, err := m.master.Members(ctx)
	if err != nil {
		return err
	}
	for _, d := range m.Departures {
		if members, err = members.Without(d.names); err != nil {
			return fmt.Errorf("%s: %w", d.Host, err)
		}
	}
	return nil
}

// Run drains and removes the hosts, and takes those that are gone out of the file.
func (m *Removal) Run(ctx context.Context, sink progress.Sink) error {
	if m.Drain != nil {
		if err := m.Drain.Run(ctx, sink); err != nil {
			return err
		}
	}
	b := newBoard(sink, "removing hosts from "+m.Cluster.Name)
	remove := func(d *Departure) {
		var err error
		if d.Node != "" {
			err = m.Drain.Confirm(ctx, d.Node)
		}
		if err == nil {
			err = m.remove(ctx, d, b)
		}
		if err != nil && ctx.Err() != nil {
			err = pool.Stopped(ctx, b.waitingFor(d.Host))
		}
		if d.Removed = err == nil; err != nil {
			d.Error = err.Error()
		}
		b.end(d.Host, "removed", err)
	}
	var workers []*Departure
	for _, d := range m.Departures {
		if d.ControlPlane {
			remove(d)
		} else {
			workers = append(workers, d)
		}
	}
	inParallel(workers, remove)
	var gone []string
	for _, d := range m.Departures {
		if d.Removed {
			gone = append(gone, d.Host)
		}
	}
	rewrite, err := m.roster.without(gone)
	if err != nil {
		return err
	}
	return rewrite.Save()
}

func (m *Removal) remove(ctx context.Context, d *Departure, b *board) error {
	if err := m.checkStillNoNode(ctx, d); err != nil {
		return err
	}
	if d.LeavesEtcd {
		// The drain may have taken long.
		members, err := m.master.Members(ctx)
		if err == nil {
			_, err = members.Without(d.names)
		}
		// Of two members, the one that leaves must still be there to vote for it.
		if err == nil {
			err = m.master.Expel(ctx, d.names, b.phase(d.Host, "leaving etcd", "etcd to drop the member"))
		}
		if err != nil {
			return err
		}
	}
	if d.Reset {
		b.phase(d.Host, "resetting", "")
		if err := runReset(ctx, d.conn, m.resetScript(d)); err != nil {
			return err
		}
	}
	if d.Node == "" {
		return nil
	}
	// The Node goes last, as a later run knows the host by it.
	return pool.Await(ctx, kubeadm.Patience, b.phase(d.Host, "deleting", ""), func() (string, error) {
		err := m.Cluster.deleteNode(ctx, d.Node)
		// A load balancer or a floating address takes a moment to leave a master.
		if err != nil && d.ControlPlane && !apierrors.IsForbidden(err) {
			return fmt.Sprintf("the API server (%v)", err), nil
		}
		return "", err
	})
}

// checkStillNoNode keeps a host that has registered since the plan from being reset with its pods.
func (m *Removal) checkStillNoNode(ctx context.Context, d *Departure) error {
	if d.Node != "" || !d.Reset {
		return nil
	}
	nodes, err := m.Cluster.listNodes(ctx)
	if node := d.facts.nodeAmong(nodes); node != nil {
		return fmt.Errorf("it has registered as node %s meanwhile, and is not drained; run the same command again", node.Name)
	}
	return err
}

func (m *Removal) resetScript(d *Departure) shell.Script {
	if m.Cluster.Kind != Kubeadm {
		return shell.Script{Text: stopScript}
	}
	script := resetOf(m.Cluster.kubeadm, (&texts{vars: d.host.Vars()}).get("cri_socket"), d.LeavesEtcd)
	script.Text += `
rm -f "$state/joining"`
	return script
}
