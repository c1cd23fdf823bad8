package snapshot

import (
	"cmp"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/view"
)

// The kinds of a dump, as View.Unseen names them.
const (
	nodes       = "nodes"
	pods        = "pods"
	budgets     = "poddisruptionbudgets"
	daemonSets  = "daemonsets"
	deployments = "deployments"
	claims      = "persistentvolumeclaims"
	volumes     = "persistentvolumes"
	attachments = "volumeattachments"
	namespaces  = "namespaces"
	configMaps  = "configmaps"
	configPools = "machineconfigpools"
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
	case *appsv1.DaemonSet:
		d.seen[daemonSets], v.DaemonSets[key] = true, view.DaemonSetOf(o)
	case *appsv1.Deployment:
		d.seen[deployments], v.Deployments[key] = true, view.DeploymentOf(o)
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
	for _, kind := range []string{configMaps, daemonSets, deployments, namespaces, claims, volumes, budgets, attachments} {
		if !d.seen[kind] {
			d.view.Unseen = append(d.view.Unseen, kind)
		}
	}
	if !d.seen[deployments] {
		d.inferDeployments()
	}
	return &Snapshot{View: d.view, Taken: d.latest.UTC()}, nil
}

// inferDeployments takes each Deployment to want as many replicas as it has.
func (d *dump) inferDeployments() {
	for pod := range d.view.Pods() {
		if key := pod.Workload.Key; pod.Workload.Kind == "Deployment" && !pod.Stopping() && pod.Detached == "" {
			d.view.Deployments[key] = view.Deployment{Replicas: d.view.Deployments[key].Replicas + 1}
		}
	}
}
