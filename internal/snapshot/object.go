package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"poolwright.dev/poolwright/internal/view"
)

// emptyObjects makes an object of each kind that a View holds. The group matters: OpenShift
// has a Node of its own, for one.
var emptyObjects = map[schema.GroupKind]func() metav1.Object{
	{Kind: "Node"}:                                      func() metav1.Object { return new(corev1.Node) },
	{Kind: "Pod"}:                                       func() metav1.Object { return new(corev1.Pod) },
	{Kind: "Namespace"}:                                 func() metav1.Object { return new(corev1.Namespace) },
	{Kind: "ConfigMap"}:                                 func() metav1.Object { return new(corev1.ConfigMap) },
	{Kind: "PersistentVolume"}:                          func() metav1.Object { return new(corev1.PersistentVolume) },
	{Kind: "PersistentVolumeClaim"}:                     func() metav1.Object { return new(corev1.PersistentVolumeClaim) },
	{Group: "apps", Kind: "DaemonSet"}:                  func() metav1.Object { return new(appsv1.DaemonSet) },
	{Group: "apps", Kind: "Deployment"}:                 func() metav1.Object { return new(appsv1.Deployment) },
	{Group: "policy", Kind: "PodDisruptionBudget"}:      func() metav1.Object { return new(policyv1.PodDisruptionBudget) },
	{Group: "storage.k8s.io", Kind: "VolumeAttachment"}: func() metav1.Object { return new(storagev1.VolumeAttachment) },

	{Group: "machineconfiguration.openshift.io", Kind: "MachineConfigPool"}: func() metav1.Object { return new(view.MachineConfigPool) },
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
