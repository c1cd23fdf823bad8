package cluster

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/view"
)

const podsKind = "pods"

// change is one edit of a view.
type change func(*view.View)

// kind is one resource that a view is made from.
type kind struct {
	name string
	// required kinds must be readable; the others end up in View.Unseen.
	required bool
	fields   string
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// convert returns how to put an object into a view and how to take it out. Neither keeps the object.
	convert func(runtime.Object) (put, drop change)
}

type source[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func kindOf[List, Object runtime.Object](name string, from source[List], convert func(Object) (put, drop change)) kind {
	return kind{
		name:    name,
		list:    func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return from.List(ctx, o) },
		watch:   from.Watch,
		convert: func(object runtime.Object) (put, drop change) { return convert(object.(Object)) },
	}
}

func (k kind) needed() kind {
	k.required = true
	return k
}

func (k kind) named(name string) kind {
	k.fields = fields.OneTermEqualSelector("metadata.name", name).String()
	return k
}

func keyOf(object metav1.Object) view.Key {
	return view.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// entry returns the changes for a value that lives in one of the view's maps.
func entry[K comparable, V any](table func(*view.View) map[K]V, key K, value V) (put, drop change) {
	return func(v *view.View) { table(v)[key] = value }, func(v *view.View) { delete(table(v), key) }
}

func (c *Cluster) kinds() []kind {
	core, apps := c.Client.CoreV1(), c.Client.AppsV1()
	return []kind{
		kindOf("nodes", core.Nodes(), convertNode).needed(),
		kindOf(podsKind, core.Pods(""), convertPod).needed(),
		kindOf("poddisruptionbudgets", c.Client.PolicyV1().PodDisruptionBudgets(""), convertBudget).needed(),
		kindOf("configmaps", core.ConfigMaps(budget.UpdateConfigNamespace), convertUpdateConfig).named(budget.UpdateConfigName),
		kindOf("daemonsets", apps.DaemonSets(""), func(d *appsv1.DaemonSet) (put, drop change) {
			return entry(func(v *view.View) map[view.Key]view.DaemonSet { return v.DaemonSets }, keyOf(d), view.DaemonSetOf(d))
		}),
		kindOf("deployments", apps.Deployments(""), func(d *appsv1.Deployment) (put, drop change) {
			return entry(func(v *view.View) map[view.Key]view.Deployment { return v.Deployments }, keyOf(d), view.DeploymentOf(d))
		}),
		kindOf("persistentvolumeclaims", core.PersistentVolumeClaims(""), func(p *corev1.PersistentVolumeClaim) (put, drop change) {
			return entry(func(v *view.View) map[view.Key]view.Claim { return v.Claims }, keyOf(p), view.ClaimOf(p))
		}),
		kindOf("persistentvolumes", core.PersistentVolumes(), func(p *corev1.PersistentVolume) (put, drop change) {
			return entry(func(v *view.View) map[string]view.Volume { return v.Volumes }, p.Name, view.VolumeOf(p))
		}),
		kindOf("namespaces", core.Namespaces(), func(n *corev1.Namespace) (put, drop change) {
			return entry(func(v *view.View) map[string]map[string]string { return v.Namespaces }, n.Name, n.Labels)
		}),
		kindOf("volumeattachments", c.Client.StorageV1().VolumeAttachments(), convertAttachment),
		kindOf("machineconfigpools", c.Dynamic.Resource(configPools), convertConfigPool),
		kindOf("machinehealthchecks", c.Dynamic.Resource(healthChecks), convertHealthCheck),
	}
}

func convertNode(n *corev1.Node) (put, drop change) {
	node, name := view.NodeOf(n), n.Name
	return func(v *view.View) { v.SetNode(node) }, func(v *view.View) { v.DeleteNode(name) }
}

func convertPod(p *corev1.Pod) (put, drop change) {
	pod, key := view.PodOf(p), keyOf(p)
	drop = func(v *view.View) { v.DeletePod(key) }
	if pod == nil {
		return drop, drop
	}
	return func(v *view.View) { v.SetPod(pod) }, drop
}

func convertBudget(b *policyv1.PodDisruptionBudget) (put, drop change) {
	converted, key := view.DisruptionBudgetOf(b), keyOf(b)
	return func(v *view.View) { v.SetBudget(converted) }, func(v *view.View) { v.DeleteBudget(key) }
}

func convertUpdateConfig(m *corev1.ConfigMap) (put, drop change) {
	data := m.Data
	if data == nil {
		data = map[string]string{}
	}
	return func(v *view.View) { v.UpdateConfig = data }, func(v *view.View) { v.UpdateConfig = nil }
}

func convertAttachment(a *storagev1.VolumeAttachment) (put, drop change) {
	node, name := a.Spec.NodeName, a.Name
	return func(v *view.View) { v.SetAttachment(a) }, func(v *view.View) { v.DeleteAttachment(node, name) }
}
