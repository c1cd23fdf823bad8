package operators

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/workload"
)

const podStart, podStop = 200 * time.Millisecond, 100 * time.Millisecond

var (
	instanceManagerKind = schema.GroupVersionKind{Group: "longhorn.io", Version: "v1beta2", Kind: "InstanceManager"}
	postgresClusterKind = schema.GroupVersionKind{Group: "postgresql.cnpg.io", Version: "v1", Kind: "Cluster"}
	vmKind              = schema.GroupVersionKind{Group: "kubevirt.io", Version: "v1", Kind: "VirtualMachine"}
	vmInstanceKind      = schema.GroupVersionKind{Group: "kubevirt.io", Version: "v1", Kind: "VirtualMachineInstance"}
	cephClusterKind     = schema.GroupVersionKind{Group: "ceph.rook.io", Version: "v1", Kind: "CephCluster"}
)

// define adds the kinds that a plane lacks. All come at once, as each addition takes five seconds.
func define(ctx context.Context, plane *controlplane.Plane) error {
	var missing []*crd.CustomResourceDefinition
	for _, kind := range []schema.GroupVersionKind{instanceManagerKind, postgresClusterKind, vmKind, vmInstanceKind, cephClusterKind} {
		d := controlplane.LooseKind(kind.Group, kind.Version, kind.Kind, crd.NamespaceScoped)
		err := plane.Client.Discovery().RESTClient().Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", d.Name).Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			missing = append(missing, d)
		} else if err != nil {
			return err
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return plane.Define(ctx, missing)
}

// createOwner creates a custom resource, and returns the references of what it controls.
func (r *Running) createOwner(ctx context.Context, kind schema.GroupVersionKind, meta metav1.ObjectMeta) ([]metav1.OwnerReference, error) {
	err := r.create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: meta.Namespace}})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	object := &metav1.PartialObjectMetadata{ObjectMeta: meta}
	object.SetGroupVersionKind(kind)
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	body, err = r.plane.Client.Discovery().RESTClient().Post().
		AbsPath("apis", kind.Group, kind.Version, "namespaces", meta.Namespace, strings.ToLower(kind.Kind)+"s").
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(body).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, object)
	}
	if err != nil {
		return nil, fmt.Errorf("create %s %s: %w", kind.Kind, meta.Name, err)
	}
	return []metav1.OwnerReference{*metav1.NewControllerRef(object, kind)}, nil
}

func (r *Running) create(ctx context.Context, objects ...runtime.Object) error {
	return workload.Create(ctx, r.plane.Client, objects...)
}

func (r *Running) deleteBudget(ctx context.Context, namespace, name string) error {
	return r.plane.Client.PolicyV1().PodDisruptionBudgets(namespace).Delete(ctx, name, metav1.DeleteOptions{})
}

// ownedPod returns a pod with exactly the given name, labels and owners.
func ownedPod(meta metav1.ObjectMeta, spec workload.Pod) *corev1.Pod {
	spec.Start, spec.Stop = podStart, podStop
	pod := workload.BarePod(meta.Name, spec)
	meta.Annotations = pod.Annotations
	pod.ObjectMeta = meta
	return pod
}

func minAvailable(meta metav1.ObjectMeta, pods int, labels map[string]string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt(pods)), Selector: &metav1.LabelSelector{MatchLabels: labels},
	}}
}

func hostPath(name, path string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}
}
