package snapshot

import (
	"cmp"
	"errors"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/view"
)

// dump builds a View from kubectl's objects. Of two with one name, the later counts.
type dump struct {
	view   *view.View
	seen   map[string]bool
	latest time.Time
}

func newDump() *dump { return &dump{view: view.New(), seen: map[string]bool{}} }

func (d *dump) add(object metav1.Object) {
	d.noteTimes(object)
	v, key := d.view, view.Key{Namespace: cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), Name: object.GetName()}
	switch o := object.(type) {
	case *corev1.Node:
		d.seen[nodes] = true
		v.SetNode(view.NodeOf(o))
	case *corev1.Pod:
		d.seen[pods], o.Namespace = true, key.Namespace
		if pod := view.PodOf(o); pod != nil {
			v.SetPod(pod)
		} else {
			v.DeletePod(key)
		}
	case *policyv1.PodDisruptionBudget:
		d.seen[budgets], o.Namespace = true, key.Namespace
		v.SetBudget(view.DisruptionBudgetOf(o))
	case *admissionv1.ValidatingWebhookConfiguration:
		d.seen[validatingWebhooks] = true
		v.SetWebhooks("ValidatingWebhookConfiguration/"+o.Name, view.ValidatingWebhooksOf(o))
	case *admissionv1.MutatingWebhookConfiguration:
		d.seen[mutatingWebhooks] = true
		v.SetWebhooks("MutatingWebhookConfiguration/"+o.Name, view.MutatingWebhooksOf(o))
	case *storagev1.CSINode:
		d.seen[csiNodes], v.AttachLimits[o.Name] = true, view.AttachLimitsOf(o)
	case *corev1.PersistentVolumeClaim:
		d.seen[claims], v.Claims[key] = true, view.ClaimOf(o)
	case *corev1.PersistentVolume:
		d.seen[volumes], v.Volumes[o.Name] = true, view.VolumeOf(o)
	case *storagev1.VolumeAttachment:
		d.seen[attachments] = true
		v.SetAttachment(o)
	case *corev1.Namespace:
		d.seen[namespaces], v.Namespaces[o.Name] = true, o.Labels
	case *corev1.ConfigMap:
		d.addConfigMap(o)
	case *view.MachineConfigPool:
		d.seen[configPools], v.ConfigPools[o.Name] = true, view.ConfigPoolOf(o)
	default:
		d.addWorkload(object, key)
		d.addDevices(object, key)
	}
}

func (d *dump) addWorkload(object metav1.Object, key view.Key) {
	v, kind := d.view, ""
	switch o := object.(type) {
	case *appsv1.DaemonSet:
		kind, d.seen[daemonSets], v.DaemonSets[key] = "DaemonSet", true, view.DaemonSetOf(o)
	case *appsv1.Deployment:
		kind, d.seen[deployments], v.Deployments[key] = "Deployment", true, view.DeploymentOf(o)
	case *batchv1.Job:
		kind, d.seen[jobs], v.Jobs[key] = "Job", true, view.JobOf(o)
	case *batchv1.CronJob:
		kind, d.seen[cronJobs] = "CronJob", true
	case *appsv1.StatefulSet:
		kind, d.seen[statefulSets] = "StatefulSet", true
	case *appsv1.ReplicaSet:
		// The pods of a Deployment's ReplicaSet go by the Deployment.
		if d.seen[replicaSets] = true; !metav1.HasLabel(o.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey) {
			kind = "ReplicaSet"
		}
	}
	if kind != "" {
		v.SetOwner(view.Workload{Kind: kind, Key: key}, view.OwnerOf(object))
	}
}

func (d *dump) addDevices(object metav1.Object, key view.Key) {
	switch o := object.(type) {
	case *resourcev1.ResourceSlice:
		d.seen[deviceSlices] = true
		d.view.SetDeviceSlice(o.Name, view.DeviceSliceOf(o))
	case *resourcev1.DeviceClass:
		d.seen[deviceClasses], d.view.DeviceClasses[o.Name] = true, view.DeviceClassOf(o)
	case *resourcev1.ResourceClaim:
		d.seen[deviceClaims], o.Namespace = true, key.Namespace
		d.view.DeviceClaims[view.DeviceClaimKey(o)] = view.DeviceClaimOf(o)
	case *resourcev1.ResourceClaimTemplate:
		d.seen[deviceTemplates], d.view.DeviceTemplates[key] = true, view.DeviceTemplateOf(o)
	}
}

func (d *dump) addConfigMap(c *corev1.ConfigMap) {
	if c.Namespace != view.UpdateConfigNamespace {
		return
	}
	d.seen[configMaps] = true
	if c.Name != view.UpdateConfigName {
		return
	}
	// Even an empty one has an effect, which nil would not.
	if d.view.UpdateConfig = c.Data; c.Data == nil {
		d.view.UpdateConfig = map[string]string{}
	}
}

func (d *dump) noteTimes(object metav1.Object) {
	note := func(t time.Time) {
		if t.After(d.latest) {
			d.latest = t
		}
	}
	note(object.GetCreationTimestamp().Time)
	// A deletion's timestamp is the end of its grace period, which may still be to come.
	if end, grace := object.GetDeletionTimestamp(), object.GetDeletionGracePeriodSeconds(); end != nil && grace != nil {
		note(end.Add(-time.Duration(*grace) * time.Second))
	}
	switch o := object.(type) {
	case *corev1.Node:
		for _, condition := range o.Status.Conditions {
			note(condition.LastHeartbeatTime.Time)
			note(condition.LastTransitionTime.Time)
		}
	case *corev1.Pod:
		for _, condition := range o.Status.Conditions {
			note(condition.LastTransitionTime.Time)
		}
	case *policyv1.PodDisruptionBudget:
		for _, condition := range o.Status.Conditions {
			note(condition.LastTransitionTime.Time)
		}
	}
}

func (d *dump) snapshot() (*Snapshot, error) {
	switch {
	case !d.seen[nodes] && !d.seen[pods]:
		return nil, errors.New("the file holds no Nodes and no Pods")
	case !d.seen[nodes]:
		return nil, errors.New("the file holds no Nodes")
	case !d.seen[pods]:
		return nil, errors.New("the file holds no Pods")
	}
	// A dump cannot tell a kind that was not asked for from one that the cluster has none of.
	expected := []string{
		configMaps, daemonSets, deployments, statefulSets, replicaSets, jobs, cronJobs, validatingWebhooks, mutatingWebhooks,
		namespaces, claims, volumes, budgets, attachments, csiNodes,
	}
	if d.claimsDevices() {
		expected = append(expected, deviceSlices, deviceClasses, deviceClaims, deviceTemplates)
	}
	d.view.Unseen = slices.DeleteFunc(slices.Sorted(slices.Values(expected)), func(kind string) bool { return d.seen[kind] })
	if !d.seen[deployments] {
		d.inferDeployments()
	}
	return &Snapshot{View: d.view, Taken: d.latest.UTC()}, nil
}

// claimsDevices reports whether the kinds that describe devices matter. Many clusters do not have them.
func (d *dump) claimsDevices() bool {
	for pod := range d.view.Pods() {
		if len(pod.Needs.Devices) > 0 {
			return true
		}
	}
	return d.seen[deviceClasses]
}

// inferDeployments takes each Deployment to want as many replicas as it has.
func (d *dump) inferDeployments() {
	for pod := range d.view.Pods() {
		if key := pod.Workload.Key; pod.Workload.Kind == "Deployment" && !pod.Stopping() && pod.Detached == "" {
			d.view.Deployments[key] = view.Deployment{Replicas: d.view.Deployments[key].Replicas + 1}
		}
	}
}
