package ibmcloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"poolwright.dev/poolwright/sandbox/machine"
)

const (
	gpuResource  corev1.ResourceName = "nvidia.com/gpu"
	versionLabel                     = ibmPrefix + "worker-version"
)

// machine describes the worker's Node, with the pool's labels and taints as they are now.
func (w *worker) machine() (machine.Spec, Pool) {
	c := w.cluster
	c.cloud.mu.Lock()
	defer c.cloud.mu.Unlock()
	p := w.pool.clone()
	labels := map[string]string{
		ibmPrefix + "worker-id":        w.id,
		poolIDLabel:                    p.ID,
		ibmPrefix + "worker-pool-name": p.Name,
		versionLabel:                   w.desired.String(),
		ibmPrefix + "machine-type":     p.Flavor,
		ibmPrefix + "zone":             w.zone,
		ibmPrefix + "region":           region,
		ibmPrefix + "internal-ip":      w.address,
		ibmPrefix + "iaas-provider":    "g2",

		corev1.LabelInstanceTypeStable:      p.Flavor,
		corev1.LabelTopologyZone:            w.zone,
		corev1.LabelTopologyRegion:          region,
		corev1.LabelFailureDomainBetaZone:   w.zone,
		corev1.LabelFailureDomainBetaRegion: region,
	}
	if zone := p.zone(w.zone); zone != nil && c.spec.Provider == Classic {
		labels[ibmPrefix+"iaas-provider"], labels["privateVLAN"] = "softlayer", zone.PrivateVLAN
		if zone.PublicVLAN != "" {
			labels["publicVLAN"] = zone.PublicVLAN
		}
	}
	maps.Copy(labels, p.Labels)
	return machine.Spec{
		Name:           w.address,
		Labels:         labels,
		Taints:         p.nodeTaints(),
		ProviderID:     fmt.Sprintf("ibm://%s///%s/%s", accountID, c.id, w.id),
		Addresses:      []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: w.address}},
		KubeletVersion: w.desired.kubelet(),
		Allocatable: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse(fmt.Sprint(w.flavor.cores)),
			corev1.ResourceMemory: resource.MustParse(fmt.Sprintf("%dGi", w.flavor.memoryGB)),
		},
	}, p
}

func (p *Pool) nodeTaints() []corev1.Taint {
	var taints []corev1.Taint
	for _, key := range slices.Sorted(maps.Keys(p.Taints)) {
		taints = append(taints, parseTaint(key, p.Taints[key]))
	}
	return taints
}

// onNode runs act if the worker has a Node. A user may have deleted that, which is no error of IBM's.
func (w *worker) onNode(act func() error) error {
	w.nodeMu.Lock()
	defer w.nodeMu.Unlock()
	if w.given == nil {
		return nil
	}
	err := act()
	if apierrors.IsNotFound(err) {
		w.given = nil
		return nil
	}
	return err
}

// register gives the worker a Node, if it has none.
func (w *worker) register(ctx context.Context, ready bool) error {
	w.nodeMu.Lock()
	defer w.nodeMu.Unlock()
	if w.cluster.spec.Kube == nil || w.given != nil {
		return nil
	}
	spec, pool := w.machine()
	spec.Off, w.given = !ready, &pool
	return w.cluster.registerNode(ctx, spec)
}

func (w *worker) registerDuplicate(ctx context.Context) error {
	return w.onNode(func() error {
		spec, _ := w.machine()
		spec.Name, spec.Off = "169"+strings.TrimPrefix(w.address, "10"), true
		spec.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: spec.Name}}
		if err := w.cluster.registerNode(ctx, spec); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
}

func (c *Cluster) registerNode(ctx context.Context, spec machine.Spec) error {
	c.cloud.locked(func() { c.nodes[spec.Name] = true })
	// An abandoned request could still create the Node after the job that was to remove it.
	return machine.Register(context.WithoutCancel(ctx), c.spec.Kube, spec)
}

func (w *worker) boot(ctx context.Context) error {
	return w.onNode(func() error {
		spec, _ := w.machine()
		return machine.Boot(ctx, w.cluster.spec.Kube, w.address, func(node *corev1.Node) {
			node.Labels[versionLabel], node.Status.NodeInfo.KubeletVersion = spec.Labels[versionLabel], spec.KubeletVersion
			delete(node.Status.Allocatable, gpuResource)
			delete(node.Status.Capacity, gpuResource)
		})
	})
}

func (w *worker) offerGPUs(ctx context.Context) error {
	if w.flavor.gpus == 0 {
		return nil
	}
	gpus := corev1.ResourceList{gpuResource: *resource.NewQuantity(int64(w.flavor.gpus), resource.DecimalSI)}
	return w.onNode(func() error { return machine.SetAllocatable(ctx, w.cluster.spec.Kube, w.address, gpus) })
}

func (w *worker) powerOff(ctx context.Context) error {
	return w.onNode(func() error { return machine.PowerOff(ctx, w.cluster.spec.Kube, w.address) })
}

func (w *worker) removeNode(ctx context.Context) error {
	return w.onNode(func() error {
		if err := machine.Remove(ctx, w.cluster.spec.Kube, w.address); err != nil {
			return err
		}
		w.given = nil
		w.cluster.cloud.locked(func() { delete(w.cluster.nodes, w.address) })
		return nil
	})
}

func (c *Cluster) removeNodes(ctx context.Context) (err error) {
	for name := range c.nodes {
		err = errors.Join(err, machine.Remove(ctx, c.spec.Kube, name))
	}
	return err
}

func (w *worker) noteUndrained(ctx context.Context) error {
	return w.onNode(func() error {
		c := w.cluster
		pods, err := c.spec.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{
			FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + w.address,
		})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if owner := metav1.GetControllerOf(&pod); owner == nil || owner.Kind != "DaemonSet" {
				c.cloud.locked(func() { c.undrained = append(c.undrained, pod.Namespace+"/"+pod.Name) })
			}
		}
		return nil
	})
}

// propagate carries a pool's labels and taints to the Nodes that it has, a while later.
func (c *Cluster) propagate(p *Pool) {
	for _, w := range c.workers {
		if w.pool != p || w.leaving() {
			continue
		}
		c.cloud.background(c.cloud.ctx, func(ctx context.Context) error {
			if err := sleep(ctx, c.cloud.config.Delays.Propagate); err != nil {
				return err
			}
			return w.onNode(func() error { return w.restamp(ctx) })
		})
	}
}

// restamp swaps the labels and taints that the Node got from its pool, and leaves all others.
func (w *worker) restamp(ctx context.Context) error {
	var pool Pool
	nodes := w.cluster.spec.Kube.CoreV1().Nodes()
	patience := retry.DefaultRetry
	patience.Steps = 50
	err := retry.RetryOnConflict(patience, func() error {
		node, err := nodes.Get(ctx, w.address, metav1.GetOptions{})
		if err != nil {
			return err
		}
		// Read after the Node, so that the write cannot bring back what the pool has since dropped.
		_, pool = w.machine()
		for key := range w.given.Labels {
			delete(node.Labels, key)
		}
		maps.Copy(node.Labels, pool.Labels)
		others := slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return w.given.Taints[t.Key] != "" || pool.Taints[t.Key] != ""
		})
		node.Spec.Taints = slices.Concat(others, pool.nodeTaints())
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err == nil {
		w.given = &pool
	}
	return err
}
