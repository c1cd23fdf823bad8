package operators

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	longhornNamespace = "longhorn-system"
	longhornDriver    = "driver.longhorn.io"
	detachTime        = 200 * time.Millisecond
)

// Longhorn runs an instance manager on each node, under a budget that allows nothing. It deletes
// the budget once the node is cordoned, has no volume attached, and holds no volume's last replica.
// It follows longhorn-manager's instance_manager_controller.go, with the default drain policy.
type Longhorn struct {
	Nodes   []string
	Volumes []Volume
	// Rebuild is how long a replica takes to be healthy again once its instance manager is back.
	Rebuild time.Duration
}

// Volume is a Longhorn volume, with a StatefulSet of the same name whose one pod writes to it.
type Volume struct {
	Name string
	// User is the node of that pod at the start, and Replicas are those that hold the data.
	User     string
	Replicas []string
}

type longhorn struct {
	*Running
	rebuild  time.Duration
	managers map[string]*instanceManager // by node
	volumes  []*volume
}

type instanceManager struct {
	node   string
	owners []metav1.OwnerReference
	process
}

func (m *instanceManager) name() string { return "instance-manager-" + m.node }

func (m *instanceManager) labels() map[string]string {
	return map[string]string{"longhorn.io/component": "instance-manager", "longhorn.io/node": m.node}
}

type volume struct {
	Volume
	// failed holds the rebuild of each replica that is not healthy, by node.
	failed     map[string]*timer
	attachedTo string
	unused     timer
}

func (v *volume) healthyReplicas() []string {
	return slices.DeleteFunc(slices.Clone(v.Replicas), func(node string) bool { return v.failed[node] != nil })
}

func (config Longhorn) install(ctx context.Context, r *Running) (controller, error) {
	l := &longhorn{Running: r, rebuild: config.Rebuild, managers: map[string]*instanceManager{}}
	for _, node := range config.Nodes {
		m := &instanceManager{node: node}
		var err error
		if m.owners, err = r.createOwner(ctx, instanceManagerKind, metav1.ObjectMeta{Namespace: longhornNamespace, Name: m.name()}); err != nil {
			return nil, err
		}
		l.managers[node] = m
	}
	for _, v := range config.Volumes {
		source := corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: longhornDriver, VolumeHandle: v.Name}}
		if err := workload.Bind(ctx, r.plane.Client, v.Name, corev1.PersistentVolumeSpec{PersistentVolumeSource: source}); err != nil {
			return nil, err
		}
		user := workload.Pod{Prefer: v.User, Volumes: []corev1.Volume{workload.Claimed(v.Name)}, Start: podStart, Stop: podStop}
		if err := r.create(ctx, workload.StatefulSet(v.Name, 1, user)); err != nil {
			return nil, err
		}
		l.volumes = append(l.volumes, &volume{Volume: v, failed: map[string]*timer{}})
	}
	return l, nil
}

func (l *longhorn) reconcile(ctx context.Context, v *view) error {
	for _, m := range l.managers {
		if m.died(v, v.pod(longhornNamespace, m.name())) {
			l.lose(m.node)
		}
	}
	for _, vol := range l.volumes {
		for node, rebuilding := range vol.failed {
			if rebuilding.held(l.serves(v, node) && len(vol.healthyReplicas()) > 0, l.rebuild) {
				delete(vol.failed, node)
			}
		}
		if err := l.attach(ctx, v, vol); err != nil {
			return err
		}
	}
	for _, m := range l.managers {
		if err := l.manage(ctx, v, m); err != nil {
			return err
		}
	}
	return nil
}

// lose ends the engines and replicas that ran in a node's instance manager.
func (l *longhorn) lose(node string) {
	for _, vol := range l.volumes {
		if vol.attachedTo == node {
			l.harm("Longhorn volume %s lost its engine while attached to %s", vol.Name, node)
		}
		if slices.Equal(vol.healthyReplicas(), []string{node}) {
			l.harm("Longhorn volume %s lost its last healthy replica, on %s", vol.Name, node)
		}
		if slices.Contains(vol.Replicas, node) {
			vol.failed[node] = &timer{}
		}
	}
}

func (l *longhorn) serves(v *view, node string) bool {
	m := l.managers[node]
	return m != nil && v.ready(v.pod(longhornNamespace, m.name()))
}

func (l *longhorn) protected(v *view, node string) bool {
	return l.serves(v, node) && v.budget(longhornNamespace, l.managers[node].name()) != nil
}

// attach has a volume follow its pod. Its engine needs the instance manager of the pod's node.
func (l *longhorn) attach(ctx context.Context, v *view, vol *volume) error {
	wanted := ""
	if pod := v.pod(metav1.NamespaceDefault, vol.Name+"-0"); pod != nil {
		wanted = pod.Spec.NodeName
	}
	attachments := l.plane.Client.StorageV1().VolumeAttachments()
	switch {
	case vol.unused.held(vol.attachedTo != "" && vol.attachedTo != wanted, detachTime):
		vol.attachedTo = ""
		return attachments.Delete(ctx, vol.Name, metav1.DeleteOptions{})
	case vol.attachedTo == "" && l.protected(v, wanted):
		vol.attachedTo = wanted
		attachment, err := attachments.Create(ctx, &storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: vol.Name},
			Spec: storagev1.VolumeAttachmentSpec{
				Attacher: longhornDriver, NodeName: wanted, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &vol.Name},
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		attachment.Status.Attached = true
		_, err = attachments.UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
		return err
	}
	return nil
}

func (l *longhorn) manage(ctx context.Context, v *view, m *instanceManager) error {
	meta := metav1.ObjectMeta{Namespace: longhornNamespace, Name: m.name()}
	schedulable, protected := v.schedulable(m.node), l.protected(v, m.node)
	switch {
	case schedulable && v.pod(longhornNamespace, m.name()) == nil:
		// The pod names its node and so would pass a cordon. Longhorn itself holds it back.
		meta.Labels, meta.OwnerReferences = m.labels(), m.owners
		return l.create(ctx, ownedPod(meta, workload.Pod{
			Node: m.node, CPU: "480m", Volumes: []corev1.Volume{hostPath("host", "/")},
			Edit: func(spec *corev1.PodSpec) { spec.RestartPolicy = corev1.RestartPolicyNever },
		}))
	case schedulable && !protected && l.serves(v, m.node):
		// Unlike the pod, the budget has no owner.
		return l.create(ctx, minAvailable(meta, 1, m.labels()))
	case !schedulable && protected && l.dispensable(v, m.node):
		l.did(BudgetRemoved)
		return l.deleteBudget(ctx, longhornNamespace, m.name())
	}
	return nil
}

// dispensable counts a replica elsewhere only if its node is schedulable, so two cordoned nodes
// that hold a volume between them both wait.
func (l *longhorn) dispensable(v *view, node string) bool {
	safe := func(other string) bool { return v.schedulable(other) && l.protected(v, other) }
	return !slices.ContainsFunc(l.volumes, func(vol *volume) bool {
		return vol.attachedTo == node || slices.Contains(vol.Replicas, node) && !slices.ContainsFunc(vol.healthyReplicas(), safe)
	})
}

func (l *longhorn) healthy(v *view) bool {
	for node := range l.managers {
		if !l.protected(v, node) {
			return false
		}
	}
	return !slices.ContainsFunc(l.volumes, func(vol *volume) bool { return vol.attachedTo == "" })
}
