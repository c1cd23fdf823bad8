package ionoscloud

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"poolwright.dev/poolwright/sandbox/machine"
)

// PoolLabel holds the name of a Node's pool.
const PoolLabel = "cloud.ionos.com/nodepool-name"

// The states of a node.
const (
	provisioning = "PROVISIONING"
	provisioned  = "PROVISIONED"
	ready        = "READY"
	rebuilding   = "REBUILDING"
	terminating  = "TERMINATING"
)

type node struct {
	pool                                   *pool
	id, name, version, privateIP, publicIP string
	created                                time.Time

	state string
	// known is set once the node is listed with its id.
	known bool
}

// newNode lists a node. The cloud's lock is held.
func (p *pool) newNode(version string) *node {
	p.cluster.born++
	high, low := byte(p.cluster.born>>8), byte(p.cluster.born)
	n := &node{pool: p, id: newID(), version: version, state: provisioning, created: time.Now()}
	n.name = strings.ToLower(strings.ReplaceAll(p.Name[:min(len(p.Name), 50)], "_", "-")) + "-" + n.id[:8]
	n.privateIP, n.publicIP = netip.AddrFrom4([4]byte{10, 7, high, low}).String(), netip.AddrFrom4([4]byte{198, 19, high, low}).String()
	for _, ip := range slices.Backward(p.PublicIPs) {
		if first(p.nodes, func(other *node) bool { return other.publicIP == ip }) == nil {
			n.publicIP = ip
		}
	}
	p.nodes = append(p.nodes, n)
	return n
}

// provision takes a node to READY. One that fails is struck off the list.
func (n *node) provision(ctx context.Context) error {
	cluster := n.pool.cluster
	c, delays := cluster.cloud, cluster.cloud.config.Delays
	if err := pause(ctx, delays.Provision/2); err != nil {
		return err
	}
	c.locked(func() { n.known = true })
	if err := pause(ctx, delays.Provision/2); err != nil {
		return err
	}
	if cluster.currentQuirks().FailProvisioning {
		n.strike()
		return errFailed
	}
	if err := n.register(ctx, delays.Boot == 0); err != nil {
		return err
	}
	c.locked(func() { n.state = provisioned })
	if delays.Boot > 0 && cluster.kube != nil {
		if err := pause(ctx, delays.Boot); err != nil {
			return err
		}
		if err := machine.Boot(ctx, cluster.kube, n.name); err != nil {
			return err
		}
	}
	c.locked(func() { n.state = ready })
	return nil
}

func (n *node) register(ctx context.Context, on bool) error {
	cluster := n.pool.cluster
	if cluster.kube == nil {
		return nil
	}
	var p Properties
	cluster.cloud.locked(func() { p = n.pool.clone() })
	spec := machine.Spec{
		Name: n.name, ProviderID: "ionos://" + n.id, KubeletVersion: "v" + n.version, Annotations: p.Annotations, Off: !on,
		Labels:    map[string]string{PoolLabel: p.Name, corev1.LabelTopologyZone: p.AvailabilityZone},
		Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.privateIP}, {Type: corev1.NodeExternalIP, Address: n.publicIP}},
		Allocatable: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse(fmt.Sprint(p.CoresCount)),
			corev1.ResourceMemory: resource.MustParse(fmt.Sprintf("%dMi", p.RAMSize)),
		},
	}
	maps.Copy(spec.Labels, p.Labels)
	for _, t := range p.Taints {
		spec.Taints = append(spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	// An abandoned request could still create the Node on a plane that the next test has.
	return machine.Register(context.WithoutCancel(ctx), cluster.kube, spec)
}

func (n *node) terminate(ctx context.Context) error {
	cluster := n.pool.cluster
	cluster.cloud.locked(func() { n.state = terminating })
	if err := pause(ctx, cluster.cloud.config.Delays.Terminate); err != nil {
		return err
	}
	if cluster.kube != nil {
		if err := machine.Remove(ctx, cluster.kube, n.name); err != nil {
			return err
		}
	}
	n.strike()
	return nil
}

func (n *node) strike() {
	n.pool.cluster.cloud.locked(func() {
		n.pool.nodes = slices.DeleteFunc(n.pool.nodes, func(other *node) bool { return other == n })
	})
}
