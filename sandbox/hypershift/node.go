package hypershift

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/sandbox/machine"
)

// addresses counts those given out. Several hosted clusters may share one control plane.
var addresses atomic.Int32

func nextAddress() string {
	serial := addresses.Add(1)
	return fmt.Sprintf("10.0.%d.%d", 128+serial/240, 10+serial%240)
}

// register makes the Node, with none of its pool's labels or taints, and no word of its Machine.
func (c *Cluster) register(ctx context.Context, p *pool, m *instance) error {
	name := "ip-" + strings.ReplaceAll(m.address, ".", "-") + ".ec2.internal"
	err := machine.Register(ctx, c.config.Hosted.Client, machine.Spec{
		Name: name, ProviderID: m.providerID(), Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address}},
		Labels: map[string]string{
			"node-role.kubernetes.io/worker": "", corev1.LabelArchStable: p.accepted.Spec.Arch, corev1.LabelInstanceTypeStable: m.InstanceType,
			corev1.LabelTopologyZone: m.zone, corev1.LabelTopologyRegion: c.config.EC2.Region(),
		},
	})
	if err == nil {
		m.node = name
	}
	return err
}

// label is the one sync that a Node gets. It appends the taints, so the API server refuses it if the Node has any of them.
func (c *Cluster) label(ctx context.Context, p *pool, m *instance) error {
	nodes := c.config.Hosted.Client.CoreV1().Nodes()
	node, err := nodes.Get(ctx, m.node, metav1.GetOptions{})
	if err != nil {
		return err
	}
	maps.Copy(node.Labels, m.labels)
	node.Labels[poolKey] = p.name
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, hyperShiftGroup+"/labelsSynced", "true")
	node.Spec.Taints = append(node.Spec.Taints, p.accepted.Spec.Taints...)
	_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
	return err
}

// offerGPUs plays the GPU operator.
func (c *Cluster) offerGPUs(ctx context.Context, m *instance) error {
	gpus := map[byte]string{'p': "8", 'g': "1"}[m.InstanceType[0]]
	if gpus == "" {
		return nil
	}
	return machine.SetAllocatable(ctx, c.config.Hosted.Client, m.node, corev1.ResourceList{"nvidia.com/gpu": resource.MustParse(gpus)})
}

// tenantsOf returns the pods that a drain of the machine has to move.
func (c *Cluster) tenantsOf(ctx context.Context, m *instance) ([]corev1.Pod, error) {
	if m.node == "" {
		return nil, nil
	}
	pods, err := c.config.Hosted.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{
		FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + m.node,
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return owner != nil && owner.Kind == "DaemonSet"
	}), nil
}

// drain is one turn of the drain before an upgrade in place, which a disruption budget can hold up for ever.
func (c *Cluster) drain(ctx context.Context, m *instance) (empty bool, err error) {
	pods, err := c.tenantsOf(ctx, m)
	if err != nil || len(pods) == 0 {
		return err == nil, err
	}
	if err := c.cordon(ctx, m, true); err != nil {
		return false, err
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		// A refusal carries a Retry-After, which the client would sit out.
		err := c.config.Hosted.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			MaxRetries(0).Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}).Do(ctx).Error()
		if err != nil && !apierrors.IsTooManyRequests(err) {
			return false, err
		}
	}
	return false, nil
}

func (c *Cluster) cordon(ctx context.Context, m *instance, on bool) error {
	patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
	_, err := c.config.Hosted.Client.CoreV1().Nodes().Patch(ctx, m.node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// upgradeInPlace brings a running machine of an InPlace pool to its pool's version.
func (c *Cluster) upgradeInPlace(ctx context.Context, p *pool, m *instance) (err error) {
	limit, _ := intstr.GetScaledValueFromIntOrPercent(&p.accepted.Spec.Management.InPlace.MaxUnavailable, p.replicas, false)
	busy := p.count(func(m *instance) bool { return m.stage == draining || m.stage == upgrading })
	switch {
	case !p.accepted.inPlace() || c.upgradeFailure != "":
	case m.stage == running && m.template.version != p.template.version && busy < max(limit, 1):
		if err = c.cordon(ctx, m, true); err == nil {
			m.enter(draining, 0)
		}
	case m.stage == draining:
		var empty bool
		if empty, err = c.drain(ctx, m); empty {
			m.enter(upgrading, c.config.Delays.Upgrade)
		}
	case m.stage == upgrading:
		if err = c.cordon(ctx, m, false); err == nil {
			m.template.version = p.template.version
			m.enter(running, 0)
			err = c.patch(ctx, "Machine", m.name, object{"spec": object{"version": m.template.version}})
		}
	}
	return err
}
