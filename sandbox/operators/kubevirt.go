package operators

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	vmNamespace    = "vms"
	createdByLabel = "kubevirt.io/created-by"
)

// KubeVirt runs VMs with the eviction strategy LiveMigrate. Its webhook refuses the eviction of a
// VM's pod and starts a migration, after which the old pod ends by itself. It follows the
// operator's pod-eviction-admitter.go and its migration and disruption budget controllers.
type KubeVirt struct {
	VMs []VM
	// Budgets plays the older releases. Their webhook hears every eviction in the cluster and
	// refuses only the first, and then a budget for each VM does.
	Budgets bool
	// Migration is how long a VM takes to move once its new pod is ready.
	Migration time.Duration
}

// VM is a virtual machine and the node on which it starts.
type VM struct {
	Name, Node string
	// Unmigratable VMs refuse every eviction and never move.
	Unmigratable bool
}

type kubeVirt struct {
	*Running
	KubeVirt
	vms []*vm
}

type vm struct {
	VM
	owners []metav1.OwnerReference
	// generation numbers the pod that runs the VM. The next is the target of a migration.
	generation         int
	guest              process
	evacuating, killed bool
	copying            timer
}

func (m *vm) podName(generation int) string {
	return fmt.Sprintf("virt-launcher-%s-%d", m.Name, generation)
}

func (m *vm) budgetName() string { return "kubevirt-disruption-budget-" + m.Name }

func (m *vm) identity() map[string]string {
	return map[string]string{createdByLabel: string(m.owners[0].UID)}
}

func (config KubeVirt) install(ctx context.Context, r *Running) (controller, error) {
	k := &kubeVirt{Running: r, KubeVirt: config}
	for _, spec := range config.VMs {
		m, err := k.boot(ctx, spec)
		if err != nil {
			return nil, err
		}
		k.vms = append(k.vms, m)
	}
	webhook := controlplane.EvictionWebhook{Name: "virt-launcher-eviction-interceptor.kubevirt.io", Review: k.review}
	if !config.Budgets {
		webhook.MatchCondition = `object.metadata.name.startsWith("virt-launcher")`
	}
	stop, err := r.plane.ServeEvictions(ctx, webhook)
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, stop)
	return k, nil
}

func (k *kubeVirt) boot(ctx context.Context, spec VM) (m *vm, err error) {
	meta := metav1.ObjectMeta{Namespace: vmNamespace, Name: spec.Name}
	for _, kind := range []schema.GroupVersionKind{vmKind, vmInstanceKind} {
		if meta.OwnerReferences, err = k.createOwner(ctx, kind, meta); err != nil {
			return nil, err
		}
	}
	m = &vm{VM: spec, owners: meta.OwnerReferences}
	if k.Budgets {
		meta.Name = m.budgetName()
		if err := k.create(ctx, minAvailable(meta, 1, m.identity())); err != nil {
			return nil, err
		}
	}
	return m, k.create(ctx, k.launcher(m, 0, workload.Pod{Prefer: spec.Node}))
}

func (k *kubeVirt) launcher(m *vm, generation int, spec workload.Pod) *corev1.Pod {
	spec.CPU, spec.Memory = "1", "2Gi"
	for _, name := range []string{"private", "public", "sockets", "virt-bin-share-dir", "libvirt-runtime", "ephemeral-disks"} {
		spec.Volumes = append(spec.Volumes, workload.EmptyDir(name, corev1.StorageMediumDefault))
	}
	if !k.Budgets {
		spec.Annotations = map[string]string{"descheduler.alpha.kubernetes.io/request-evict-only": ""}
	}
	pod := ownedPod(metav1.ObjectMeta{Namespace: vmNamespace, Name: m.podName(generation), Labels: m.identity(), OwnerReferences: m.owners}, spec)
	pod.Labels["kubevirt.io"], pod.Spec.RestartPolicy = "virt-launcher", corev1.RestartPolicyNever
	if generation > 0 {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: m.identity()}},
			},
		}}
	}
	return pod
}

func (k *kubeVirt) review(_ context.Context, e controlplane.Eviction) *metav1.Status {
	k.mu.Lock()
	defer k.mu.Unlock()
	i := slices.IndexFunc(k.vms, func(m *vm) bool { return e.Pod == m.podName(m.generation) || e.Pod == m.podName(m.generation+1) })
	if e.Namespace != vmNamespace || i < 0 {
		return nil
	}
	m := k.vms[i]
	triggered := fmt.Sprintf("Eviction triggered evacuation of VMI %q", vmNamespace+"/"+m.Name)
	switch {
	case m.Unmigratable:
		return controlplane.Refusal(http.StatusTooManyRequests, "VMI "+m.Name+" is configured with an eviction strategy but is not live-migratable")
	case m.evacuating && k.Budgets:
		return nil
	case m.evacuating:
		return controlplane.Refusal(http.StatusTooManyRequests, "Evacuation in progress: "+triggered)
	}
	m.evacuating = !e.DryRun
	return controlplane.Refusal(http.StatusTooManyRequests, triggered)
}

func (k *kubeVirt) reconcile(ctx context.Context, v *view) error {
	for _, m := range k.vms {
		if m.guest.died(v, v.pod(vmNamespace, m.podName(m.generation))) && !m.killed {
			m.killed = true
			k.harm("VM %s was killed", m.Name)
		}
	}
	for _, m := range k.vms {
		if m.killed {
			continue
		}
		covered, err := k.resizeBudget(ctx, v, m)
		if err == nil && covered && m.evacuating {
			err = k.migrate(ctx, v, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resizeBudget has a VM's budget cover both pods of a migration, and reports whether it is in force.
func (k *kubeVirt) resizeBudget(ctx context.Context, v *view, m *vm) (bool, error) {
	budget := v.budget(vmNamespace, m.budgetName())
	if budget == nil {
		return true, nil
	}
	wanted := 1
	if m.evacuating || budget.Status.CurrentHealthy > 1 {
		wanted = 2
	}
	if budget.Spec.MinAvailable.IntValue() == wanted {
		return budget.Status.ObservedGeneration == budget.Generation, nil
	}
	patch := fmt.Appendf(nil, `{"spec":{"minAvailable":%d}}`, wanted)
	_, err := k.plane.Client.PolicyV1().PodDisruptionBudgets(vmNamespace).Patch(ctx, budget.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return false, err
}

func (k *kubeVirt) migrate(ctx context.Context, v *view, m *vm) error {
	source, target := m.podName(m.generation), v.pod(vmNamespace, m.podName(m.generation+1))
	if !m.copying.held(v.ready(target), k.Migration) {
		if target == nil {
			return k.create(ctx, k.launcher(m, m.generation+1, workload.Pod{}))
		}
		return nil
	}
	k.did(Migration)
	m.generation, m.evacuating, m.copying = m.generation+1, false, timer{}
	m.guest.died(v, target)
	// The old pod stays on its node, completed.
	const completed = `{"status":{"phase":"Succeeded","conditions":[{"type":"Ready","status":"False","reason":"PodCompleted"}]}}`
	_, err := k.plane.Client.CoreV1().Pods(vmNamespace).Patch(ctx, source, types.StrategicMergePatchType, []byte(completed), metav1.PatchOptions{}, "status")
	return err
}

func (k *kubeVirt) healthy(v *view) bool {
	return !slices.ContainsFunc(k.vms, func(m *vm) bool { return !v.ready(v.pod(vmNamespace, m.podName(m.generation))) })
}
