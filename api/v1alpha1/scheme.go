package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// PoolList is what the API server answers a list with.
//
// +kubebuilder:object:root=true
type PoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Pool `json:"items"`
}

// RolloutList is what the API server answers a list with.
//
// +kubebuilder:object:root=true
type RolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Rollout `json:"items"`
}

// AddToScheme lets a Kubernetes client read and write Pools and Rollouts.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.FromAPIVersionAndKind(APIVersion, PoolKind).GroupVersion()
	scheme.AddKnownTypes(version, &Pool{}, &PoolList{}, &Rollout{}, &RolloutList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}
