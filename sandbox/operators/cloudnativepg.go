package operators

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	postgresNamespace = "databases"
	postgresName      = "db"
	clusterLabel      = "cnpg.io/cluster"
	roleLabel         = "cnpg.io/instanceRole"
)

// CloudNativePG runs a Postgres cluster whose primary is under a budget that allows nothing. Once
// the primary's node is cordoned and every replica is ready on another, it promotes one of them,
// and the budget's label moves. It follows replicas.go and poddisruptionbudget.go of the operator.
type CloudNativePG struct {
	// Nodes has the first node of each instance, beginning with the primary.
	Nodes []string
	// Switchover is how long a promotion takes.
	Switchover time.Duration
	// ReleaseScratch gives the pods the cluster autoscaler's annotation for their emptyDir on disk.
	// The operator adds none: its users do, through inheritedMetadata.
	ReleaseScratch bool
}

type postgres struct {
	*Running
	CloudNativePG
	owners []metav1.OwnerReference

	primary   int
	server    process
	promotion timer
	// placed is set once the first pods exist. Later ones go where the scheduler likes.
	placed bool
}

func (config CloudNativePG) install(ctx context.Context, r *Running) (controller, error) {
	owners, err := r.createOwner(ctx, postgresClusterKind, metav1.ObjectMeta{Namespace: postgresNamespace, Name: postgresName})
	if err != nil {
		return nil, err
	}
	p := &postgres{Running: r, CloudNativePG: config, owners: owners}
	if replicas := len(config.Nodes) - 1; replicas > 1 {
		if err := r.create(ctx, minAvailable(p.meta(postgresName), replicas-1, withRole("replica"))); err != nil {
			return nil, err
		}
	}
	return p, r.create(ctx, minAvailable(p.meta(postgresName+"-primary"), 1, withRole("primary")))
}

func withRole(role string) map[string]string {
	return map[string]string{clusterLabel: postgresName, roleLabel: role}
}

func instanceName(instance int) string { return fmt.Sprintf("%s-%d", postgresName, instance+1) }

func (p *postgres) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: postgresNamespace, Name: name, OwnerReferences: p.owners}
}

// instances has nil for an instance that has no pod.
func (p *postgres) instances(v *view) []*corev1.Pod {
	pods := make([]*corev1.Pod, len(p.Nodes))
	for i := range pods {
		pods[i] = v.pod(postgresNamespace, instanceName(i))
	}
	return pods
}

func (p *postgres) reconcile(ctx context.Context, v *view) error {
	pods := p.instances(v)
	if p.server.died(v, pods[p.primary]) {
		p.harm("the Postgres primary %s was stopped with no switchover", instanceName(p.primary))
	}
	if next := p.successor(v, pods); p.promotion.held(next >= 0, p.Switchover) {
		p.did(Switchover)
		p.primary, p.server = next, process{}
		p.server.died(v, pods[next])
	}
	// The primary comes last. The real one starts only once the old has stopped, so the budget never counts two.
	for offset := range pods {
		i := (p.primary + 1 + offset) % len(pods)
		if err := p.manage(ctx, i, pods[i]); err != nil {
			return err
		}
	}
	p.placed = true
	return nil
}

// successor returns the instance to promote, or -1 if there is no need or it is too early.
func (p *postgres) successor(v *view, pods []*corev1.Pod) int {
	if !p.healthy(v) || v.schedulable(pods[p.primary].Spec.NodeName) {
		return -1
	}
	for i, pod := range pods {
		if i != p.primary && pod.Spec.NodeName == pods[p.primary].Spec.NodeName {
			return -1
		}
	}
	return slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return v.schedulable(pod.Spec.NodeName) })
}

func (p *postgres) manage(ctx context.Context, instance int, pod *corev1.Pod) error {
	role := "replica"
	if instance == p.primary {
		role = "primary"
	}
	if pod == nil {
		return p.create(ctx, p.newPod(instance, role))
	}
	if pod.Labels[roleLabel] == role {
		return nil
	}
	// A demoted primary restarts as a replica, and is not ready meanwhile.
	status := "{}"
	if role == "replica" {
		status = `{"conditions":[{"type":"Ready","status":"False"}]}`
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}},"status":%s}`, roleLabel, role, status)
	_, err := p.plane.Client.CoreV1().Pods(postgresNamespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func (p *postgres) newPod(instance int, role string) *corev1.Pod {
	meta := p.meta(instanceName(instance))
	meta.Labels = withRole(role)
	spec := workload.Pod{CPU: "500m", Volumes: []corev1.Volume{
		workload.EmptyDir("scratch-data", corev1.StorageMediumDefault), workload.EmptyDir("shm", corev1.StorageMediumMemory),
	}}
	if p.ReleaseScratch {
		spec.Annotations = map[string]string{workload.ReleasedVolumes: "scratch-data"}
	}
	if !p.placed {
		spec.Prefer = p.Nodes[instance]
	}
	return ownedPod(meta, spec)
}

func (p *postgres) healthy(v *view) bool {
	return !slices.ContainsFunc(p.instances(v), func(pod *corev1.Pod) bool { return !v.ready(pod) })
}
