package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"poolwright.dev/poolwright/internal/view"
)

// emptyObjects makes an object of each kind that a View holds. The group matters: OpenShift
// has a Node of its own, for one.
var emptyObjects = map[schema.GroupKind]func() metav1.Object{
	{Kind: "Node"}:                  newObject[corev1.Node],
	{Kind: "Pod"}:                   newObject[corev1.Pod],
	{Kind: "Namespace"}:             newObject[corev1.Namespace],
	{Kind: "ConfigMap"}:             newObject[corev1.ConfigMap],
	{Kind: "PersistentVolume"}:      newObject[corev1.PersistentVolume],
	{Kind: "PersistentVolumeClaim"}: newObject[corev1.PersistentVolumeClaim],

	{Group: "apps", Kind: "DaemonSet"}:   newObject[appsv1.DaemonSet],
	{Group: "apps", Kind: "Deployment"}:  newObject[appsv1.Deployment],
	{Group: "apps", Kind: "ReplicaSet"}:  newObject[appsv1.ReplicaSet],
	{Group: "apps", Kind: "StatefulSet"}: newObject[appsv1.StatefulSet],

	{Group: "batch", Kind: "Job"}:     newObject[batchv1.Job],
	{Group: "batch", Kind: "CronJob"}: newObject[batchv1.CronJob],

	{Group: "policy", Kind: "PodDisruptionBudget"}: newObject[policyv1.PodDisruptionBudget],

	{Group: "storage.k8s.io", Kind: "VolumeAttachment"}: newObject[storagev1.VolumeAttachment],
	{Group: "storage.k8s.io", Kind: "CSINode"}:          newObject[storagev1.CSINode],

	{Group: "resource.k8s.io", Kind: "ResourceSlice"}:         newObject[resourcev1.ResourceSlice],
	{Group: "resource.k8s.io", Kind: "DeviceClass"}:           newObject[resourcev1.DeviceClass],
	{Group: "resource.k8s.io", Kind: "ResourceClaim"}:         newObject[resourcev1.ResourceClaim],
	{Group: "resource.k8s.io", Kind: "ResourceClaimTemplate"}: newObject[resourcev1.ResourceClaimTemplate],

	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: newObject[admissionv1.ValidatingWebhookConfiguration],
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   newObject[admissionv1.MutatingWebhookConfiguration],

	{Group: "machineconfiguration.openshift.io", Kind: "MachineConfigPool"}: newObject[view.MachineConfigPool],
}

func newObject[T any, P interface {
	*T
	metav1.Object
}]() metav1.Object {
	return P(new(T))
}

// identity is what every object states.
type identity struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
}

func (id identity) String() string {
	if id.Metadata.Namespace == "" {
		return id.Kind + " " + id.Metadata.Name
	}
	return id.Kind + " " + id.Metadata.Namespace + "/" + id.Metadata.Name
}

// decodeObject returns nil for a kind that a View has no use for.
func decodeObject(text []byte, listed string) (metav1.Object, error) {
	// Most of a dump is pods, and trying that first spares them a second pass.
	pod := new(corev1.Pod)
	if json.Unmarshal(text, pod) == nil && pod.Kind == "Pod" && pod.APIVersion == "v1" && whole(pod) {
		return pod, nil
	}
	var id identity
	if json.Unmarshal(text, &id) != nil {
		return nil, errForeign
	}
	id.Kind = cmp.Or(id.Kind, listed)
	empty := emptyOf(id)
	switch {
	case id.Kind == "" && id.APIVersion == "" && id.Metadata.Name == "":
		return nil, errForeign
	case id.Kind == "":
		return nil, errors.New("an object has no kind, so the file is truncated or not from kubectl get")
	case empty == nil:
		return nil, nil
	case id.Metadata.Name == "":
		return nil, fmt.Errorf("a %s has no name", id.Kind)
	}
	object := empty()
	if err := json.Unmarshal(text, object); err != nil {
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("%s: %s cannot be this %s", id, mistyped.Field, mistyped.Value)
		}
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	if !whole(object) {
		return nil, fmt.Errorf("%s has no status, so the file is truncated or holds manifests", id)
	}
	return object, nil
}

func emptyOf(id identity) func() metav1.Object {
	if id.GroupVersionKind().Group == resourcev1.GroupName && id.APIVersion != resourcev1.SchemeGroupVersion.String() {
		return nil // Its earlier versions have other fields.
	}
	if id.APIVersion != "" {
		return emptyObjects[id.GroupVersionKind().GroupKind()]
	}
	for kind, empty := range emptyObjects {
		if kind.Kind == id.Kind {
			return empty
		}
	}
	return nil
}

// whole reports whether an object has what an API server always gives it.
func whole(object metav1.Object) bool {
	if pod, ok := object.(*corev1.Pod); ok && pod.Status.Phase == "" {
		return false
	}
	return object.GetName() != ""
}
