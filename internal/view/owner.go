package view

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxOwnerDepth bounds the walk up a chain of owners, because Kubernetes allows loops.
const maxOwnerDepth = 8

// Owner is an object's owner, in the same namespace. It is zero for an object that has none.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Custom is set for a custom resource, behind which there is an operator.
	Custom bool `json:"custom,omitempty"`
}

func (o Owner) String() string { return o.Kind + " " + o.Name }

// OwnerOf returns the custom resource among an object's owners, or else its controller.
func OwnerOf(object metav1.Object) Owner {
	var owner Owner
	for _, ref := range object.GetOwnerReferences() {
		// The groups of Kubernetes' own workloads have no dot, and that of a custom resource must have one.
		group, _, _ := strings.Cut(ref.APIVersion, "/")
		custom, controls := strings.Contains(group, "."), ref.Controller != nil && *ref.Controller
		if custom && (controls || !owner.Custom) || controls && !owner.Custom {
			owner = Owner{ref.Kind, ref.Name, custom}
		}
	}
	return owner
}

// SetOwner records the owner of a Deployment, a StatefulSet or the like. A zero owner forgets it.
func (s *Objects) SetOwner(of Workload, owner Owner) {
	if owner == (Owner{}) {
		delete(s.Owners, of)
		return
	}
	s.Owners[of] = owner
}

// OperatorOf returns the custom resource to which a pod belongs through any chain of owners, or zero.
func (v *View) OperatorOf(pod *Pod) Owner { return v.operatorAbove(pod.Namespace, pod.owner()) }

func (p *Pod) owner() Owner {
	if p.Operator != nil {
		return *p.Operator
	}
	return Owner{Kind: p.Workload.Kind, Name: p.Workload.Name}
}

// OperatorOfBudget returns the custom resource to which a disruption budget itself belongs, or zero.
func (v *View) OperatorOfBudget(b *DisruptionBudget) Owner {
	return v.operatorAbove(b.Namespace, b.Owner)
}

func (v *View) operatorAbove(namespace string, owner Owner) Owner {
	for range maxOwnerDepth {
		key := Key{namespace, owner.Name}
		switch {
		case owner.Custom || owner.Kind == "":
			return owner
		case owner.Kind == "Pod" && v.pods[key] != nil:
			owner = v.pods[key].owner()
		default:
			owner = v.Owners[Workload{owner.Kind, key}]
		}
	}
	return Owner{}
}
