// Package v1alpha1 defines Pool and Rollout, which are both Poolwright's file formats and its custom resources.
//
// The markers on these types are the format's rules: controller-gen turns them into the CRD in
// deploy/chart, and the file reader enforces that same CRD.
//
// +kubebuilder:object:generate=true
// +groupName=poolwright.dev
package v1alpha1

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd paths=. output:crd:dir=../../deploy/chart
//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd:maxDescLen=0 paths=. output:crd:dir=../../internal/manifest

const (
	// APIVersion is the apiVersion of both kinds.
	APIVersion = "poolwright.dev/v1alpha1"
	// PoolKind is the kind of a Pool.
	PoolKind = "Pool"
	// RolloutKind is the kind of a Rollout.
	RolloutKind = "Rollout"
)
