package cluster

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	required       bool
	fields, labels string
	// api is set for a kind that not every cluster has.
	api   schema.GroupVersion
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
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

func (k kind) onlyIn(api schema.GroupVersion) kind {
	k.api = api
	return k
}

func (k kind) named(name string) kind {
	k.fields = fields.OneTermEqualSelector("metadata.name", name).String()
	return k
}

func (k kind) labelled(selector string) kind {
	k.labels = selector
	return k
}

// withOwner also records who owns each object, which is a workload of the named kind.
func (k kind) withOwner(name string) kind {
	convert := k.convert
	k.convert = func(object runtime.Object) (put, drop change) {
		putObject, dropObject := convert(object)
		meta := object.(metav1.Object)
		workload, owner := view.Workload{Kind: name, Key: keyOf(meta)}, view.OwnerOf(meta)
		return func(v *view.View) { putObject(v); v.SetOwner(workload, owner) },
			func(v *view.View) { dropObject(v); v.SetOwner(workload, view.Owner{}) }
	}
	return k
}

func unchanged(runtime.Object) (put, drop change) { return func(*view.View) {}, func(*view.View) {} }

func webhooks(configuration string, hooks []view.Webhook) (put, drop change) {
	return func(v *view.View) { v.SetWebhooks(configuration, hooks) }, func(v *view.View) { v.SetWebhooks(configuration, nil) }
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
	batch, admission := c.Client.BatchV1(), c.Client.AdmissionregistrationV1()
	return append([]kind{
		kindOf("nodes", core.Nodes(), c.convertNode).needed(),
		kindOf(podsKind, core.Pods(""), convertPod).needed(),
		kindOf("poddisruptionbudgets", c.Client.PolicyV1().PodDisruptionBudgets(""), convertBudget).needed(),
		kindOf("configmaps", core.ConfigMaps(budget.UpdateConfigNamespace), convertUpdateConfig).named(budget.UpdateConfigName),
		kindOf("daemonsets", apps.DaemonSets(""), func(d *appsv1.DaemonSet) (put, drop change) {
			return entry(func(v *view.View) map[view.Key]view.DaemonSet { return v.DaemonSets }, keyOf(d), view.DaemonSetOf(d))
		}).withOwner("DaemonSet"),
		kindOf("deployments", apps.Deployments(""), func(d *appsv1.Deployment) (put, drop change) {
			return entry(func(v *view.View) map[view.Key]view.Deployment { return v.Deployments }, keyOf(d), view.DeploymentOf(d))
		}).withOwner("Deployment"),
		kindOf("jobs", batch.Jobs(""), func(j *batchv1.Job) (put, drop change) {
			return entry(func(v *view.View) map[view.Key]view.Job { return v.Jobs }, keyOf(j), view.JobOf(j))
		}).withOwner("Job"),
		kindOf("cronjobs", batch.CronJobs(""), unchanged).withOwner("CronJob"),
		kindOf("statefulsets", apps.StatefulSets(""), unchanged).withOwner("StatefulSet"),
		// Those of Deployments are many, and their pods' names already tell the Deployment.
		kindOf("replicasets", apps.ReplicaSets(""), unchanged).withOwner("ReplicaSet").labelled("!" + appsv1.DefaultDeploymentUniqueLabelKey),
		kindOf("validatingwebhookconfigurations", admission.ValidatingWebhookConfigurations(), func(w *admissionv1.ValidatingWebhookConfiguration) (put, drop change) {
			return webhooks("ValidatingWebhookConfiguration/"+w.Name, view.ValidatingWebhooksOf(w))
		}),
		kindOf("mutatingwebhookconfigurations", admission.MutatingWebhookConfigurations(), func(w *admissionv1.MutatingWebhookConfiguration) (put, drop change) {
			return webhooks("MutatingWebhookConfiguration/"+w.Name, view.MutatingWebhooksOf(w))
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
		kindOf("csinodes", c.Client.StorageV1().CSINodes(), func(n *storagev1.CSINode) (put, drop change) {
			return entry(func(v *view.View) map[string]map[string]int { return v.AttachLimits }, n.Name, view.AttachLimitsOf(n))
		}),
		kindOf("machineconfigpools", c.Dynamic.Resource(configPools), convertConfigPool).onlyIn(configPools.GroupVersion()),
		kindOf("machinehealthchecks", c.Dynamic.Resource(healthChecks), convertHealthCheck).onlyIn(healthChecks.GroupVersion()),
	}, c.deviceKinds()...)
}

func (c *Cluster) convertNode(n *corev1.Node) (put, drop change) {
	node, name := view.NodeOf(n), n.Name
	if c.MachineID != nil {
		node.Machine = c.MachineID(n)
	}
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
