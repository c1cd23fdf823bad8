package cluster

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"poolwright.dev/poolwright/internal/view"
)

const podsKind = "pods"

// kind is one resource that a view is built from.
type kind struct {
	name string
	// required kinds must be readable; the others end up in View.Unseen.
	required       bool
	fields, labels string
	// api is set for a kind that not every cluster has.
	api     schema.GroupVersion
	list    func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
	convert func(metav1.Object) (put, drop view.Change)
}

type source[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// kindOf completes k with the client that serves it.
func kindOf[List runtime.Object](from source[List], k kind) kind {
	k.list = func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return from.List(ctx, o) }
	if k.watch = from.Watch; k.convert == nil {
		k.convert = view.ChangesOf
	}
	return k
}

func named(name string) string {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
}

func (c *Cluster) kinds() []kind {
	core, apps, batch, storage := c.Client.CoreV1(), c.Client.AppsV1(), c.Client.BatchV1(), c.Client.StorageV1()
	admission, devices := c.Client.AdmissionregistrationV1(), c.Client.ResourceV1()
	return []kind{
		kindOf(core.Nodes(), kind{name: "nodes", required: true, convert: c.convertNode}),
		kindOf(core.Pods(""), kind{name: podsKind, required: true}),
		kindOf(c.Client.PolicyV1().PodDisruptionBudgets(""), kind{name: "poddisruptionbudgets", required: true}),
		kindOf(core.ConfigMaps(view.UpdateConfigNamespace), kind{name: "configmaps", fields: named(view.UpdateConfigName)}),
		kindOf(apps.DaemonSets(""), kind{name: "daemonsets"}),
		kindOf(apps.Deployments(""), kind{name: "deployments"}),
		kindOf(batch.Jobs(""), kind{name: "jobs"}),
		kindOf(batch.CronJobs(""), kind{name: "cronjobs"}),
		kindOf(apps.StatefulSets(""), kind{name: "statefulsets"}),
		// The ReplicaSets of Deployments are many, and a view does not need them.
		kindOf(apps.ReplicaSets(""), kind{name: "replicasets", labels: "!" + appsv1.DefaultDeploymentUniqueLabelKey}),
		kindOf(admission.ValidatingWebhookConfigurations(), kind{name: "validatingwebhookconfigurations"}),
		kindOf(admission.MutatingWebhookConfigurations(), kind{name: "mutatingwebhookconfigurations"}),
		kindOf(core.PersistentVolumeClaims(""), kind{name: "persistentvolumeclaims"}),
		kindOf(core.PersistentVolumes(), kind{name: "persistentvolumes"}),
		kindOf(core.Namespaces(), kind{name: "namespaces"}),
		kindOf(storage.VolumeAttachments(), kind{name: "volumeattachments"}),
		kindOf(storage.CSINodes(), kind{name: "csinodes"}),
		kindOf(c.Dynamic.Resource(configPools), kind{name: configPools.Resource, api: configPools.GroupVersion(), convert: convertConfigPool}),
		kindOf(c.Dynamic.Resource(healthChecks), kind{name: healthChecks.Resource, api: healthChecks.GroupVersion(), convert: convertHealthCheck}),
		// Clusters serve dynamic resource allocation from Kubernetes 1.34 on.
		kindOf(devices.ResourceSlices(), kind{name: "resourceslices", api: resourcev1.SchemeGroupVersion}),
		kindOf(devices.DeviceClasses(), kind{name: "deviceclasses", api: resourcev1.SchemeGroupVersion}),
		kindOf(devices.ResourceClaims(""), kind{name: "resourceclaims", api: resourcev1.SchemeGroupVersion}),
		kindOf(devices.ResourceClaimTemplates(""), kind{name: "resourceclaimtemplates", api: resourcev1.SchemeGroupVersion}),
	}
}

// convertNode adds the machine's id, which only the provider can tell.
func (c *Cluster) convertNode(object metav1.Object) (put, drop view.Change) {
	source := object.(*corev1.Node)
	node, name := view.NodeOf(source), source.Name
	if c.MachineID != nil {
		node.Machine = c.MachineID(source)
	}
	return func(v *view.View) { v.SetNode(node) }, func(v *view.View) { v.DeleteNode(name) }
}
