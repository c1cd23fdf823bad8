package hosts

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/shell"
)

const (
	resolveScript = `getent ahosts "$1"; true`
	// takeoverScript finds kube-vip's manifest, or a file of keepalived or Pacemaker, that names an address.
	// kubeadm's own manifests name the other masters.
	takeoverScript = `grep -rlwF --exclude=etcd.yaml --exclude=kube-apiserver.yaml -e "$1" -- /etc/kubernetes/manifests /etc/keepalived /var/lib/pacemaker/cib 2>/dev/null; true`
)

// checkEndpoints refuses to remove the masters that the nodes, or this program, reach the API through.
func (m *Removal) checkEndpoints(ctx context.Context) error {
	k := m.Cluster.kubeadm
	var names []string
	for _, endpoint := range []string{k.Endpoint, k.Settings.ControlPlaneEndpoint} {
		name, _, err := net.SplitHostPort(endpoint)
		if err != nil {
			name = endpoint
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
			if err := m.checkEndpoint(ctx, name); err != nil {
				return err
			}
		}
	}
	server := m.Cluster.server.Hostname()
	if slices.Contains(names, server) {
		return nil
	}
	addresses, _ := net.DefaultResolver.LookupHost(ctx, server) // Behind a proxy, only the name is known.
	if d := m.soleServer(ctx, server, addresses); d != nil {
		return fmt.Errorf("%s: the kubeconfig reaches the API only through it, at %s; use one for %s or for another master", d.Host, server, k.Endpoint)
	}
	return nil
}

// checkEndpoint resolves the name on the masters, as the nodes' DNS or /etc/hosts need not be ours.
func (m *Removal) checkEndpoint(ctx context.Context, name string) error {
	views := [][]string{{name}}
	if !isAddress(name) {
		var err error
		if views, err = m.resolveOnMasters(ctx, name); err != nil {
			return err
		}
	}
	for _, addresses := range views {
		if d := m.soleServer(ctx, name, addresses); d != nil {
			return fmt.Errorf("%s: every node reaches the API at its address %s; first move controlPlaneEndpoint to a load balancer or another host",
				d.Host, strings.Join(slices.Compact(append([]string{name}, addresses...)), ", "))
		}
	}
	if len(slices.Concat(views...)) == 0 {
		return fmt.Errorf("%s, where the nodes reach the API, does not resolve on master %s, so it may lead to a host that leaves; mend its DNS", name, m.master.name)
	}
	for _, address := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(views...)))) {
		if m.leavesWith(ctx, name, address) != nil {
			m.Warnings = append(m.Warnings, fmt.Sprintf("take %s out of the addresses of %s; until then the nodes fall back on the others", address, name))
		}
	}
	return nil
}

func (m *Removal) resolveOnMasters(ctx context.Context, name string) (views [][]string, _ error) {
	conns := []*remote.Conn{m.master.conn}
	for _, d := range m.Departures {
		if d.ControlPlane && d.conn != nil {
			conns = append(conns, d.conn)
		}
	}
	for _, conn := range conns {
		output, err := conn.Run(ctx, shell.Script{Text: resolveScript, Args: []string{name}})
		if err != nil {
			return nil, fmt.Errorf("resolving %s on a master: %w", name, err)
		}
		var addresses []string
		for line := range strings.Lines(output) {
			if address, _, _ := strings.Cut(line, " "); isAddress(address) && !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
		views = append(views, addresses)
	}
	return views, nil
}

// soleServer returns a master that leaves, if a name is its own or all the name's addresses leave.
func (m *Removal) soleServer(ctx context.Context, name string, addresses []string) (d *Departure) {
	if d := m.leavesWith(ctx, name, name); d != nil {
		return d
	}
	for _, address := range addresses {
		if d = m.leavesWith(ctx, name, address); d == nil {
			return nil
		}
	}
	return d
}

// leavesWith returns the master that takes one of a name's addresses away, or nil.
func (m *Removal) leavesWith(ctx context.Context, name, address string) *Departure {
	// Loopback is each machine's own: a local load balancer, or a tunnel.
	if ip, err := netip.ParseAddr(address); err == nil && ip.IsLoopback() {
		return nil
	}
	for _, d := range m.Departures {
		if d.ControlPlane && (d.fixed.Has(address) || d.names.Has(address) && !m.floats(ctx, name, address)) {
			return d
		}
	}
	return nil
}

// floats reports whether a master that stays is set up to take an address over. Without proof it is not.
func (m *Removal) floats(ctx context.Context, name, address string) bool {
	if !isAddress(address) {
		return false
	}
	for _, word := range slices.Compact([]string{address, name}) {
		if files, err := m.master.conn.Run(ctx, shell.Script{Text: takeoverScript, Args: []string{word}}); err == nil && strings.TrimSpace(files) != "" {
			return true
		}
	}
	// kube-vip may be a DaemonSet.
	pods, err := m.Cluster.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
	return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return !slices.Contains(m.nodes(), pod.Spec.NodeName) && slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool {
			return (v.Name == "address" || v.Name == "vip_address") && (v.Value == address || v.Value == name)
		})
	})
}
