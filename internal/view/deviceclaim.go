package view

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// DeviceClaimRef is one of a pod's resourceClaims. It names a ResourceClaim, which other pods may
// share, or a template from which each pod gets its own.
type DeviceClaimRef struct {
	Name     string `json:"name"`
	Claim    string `json:"claim,omitempty"`
	Template string `json:"template,omitempty"`
}

// DeviceClaim is a ResourceClaim or a ResourceClaimTemplate.
type DeviceClaim struct {
	// Requests must all be met, each by the first of its alternatives that can be.
	Requests [][]DeviceRequest `json:"requests,omitempty"`
	// Allocated holds the ids of the devices that other claims cannot have.
	Allocated []string `json:"allocated,omitempty"`
}

// DeviceRequest asks for devices of one class.
type DeviceRequest struct {
	Class string `json:"class"`
	// Selectors are CEL expressions, which apply in addition to those of the class.
	Selectors []string `json:"selectors,omitempty"`
	// Count is 0 for all the matching devices of a node.
	Count int `json:"count"`
	// Admin access can use a device that is allocated to another claim.
	Admin       bool                          `json:"admin,omitempty"`
	Tolerations []resourcev1.DeviceToleration `json:"tolerations,omitempty"`
}

// DeviceClass is a DeviceClass of dynamic resource allocation.
type DeviceClass struct {
	Selectors []string `json:"selectors,omitempty"`
	// Resource is the extended resource, if any, that its devices also provide.
	Resource corev1.ResourceName `json:"resource,omitempty"`
}

func deviceClaimRefsOf(spec *corev1.PodSpec) (refs []DeviceClaimRef) {
	for _, c := range spec.ResourceClaims {
		refs = append(refs, DeviceClaimRef{c.Name, ptr.Deref(c.ResourceClaimName, ""), ptr.Deref(c.ResourceClaimTemplateName, "")})
	}
	return refs
}

// deviceClaimKey is a claim's key in DeviceClaims. A claim made from a template has a random name, so
// its key is the pod's UID and the pod's name for the claim.
func deviceClaimKey(c *resourcev1.ResourceClaim) Key {
	owner, ref := metav1.GetControllerOfNoCopy(c), c.Annotations[resourcev1.PodResourceClaimAnnotation]
	if owner == nil || owner.Kind != "Pod" || ref == "" {
		return Key{c.Namespace, c.Name}
	}
	return generatedKey(c.Namespace, string(owner.UID), ref)
}

func generatedKey(namespace, podUID, ref string) Key { return Key{namespace, podUID + "/" + ref} }

// DeviceClaimFor returns what a pod's reference stands for; zero if that is unknown.
func (s *Objects) DeviceClaimFor(pod *Pod, ref DeviceClaimRef) DeviceClaim {
	if ref.Claim != "" {
		return s.DeviceClaims[Key{pod.Namespace, ref.Claim}]
	}
	if own, generated := s.DeviceClaims[generatedKey(pod.Namespace, pod.UID, ref.Name)]; generated {
		return own
	}
	return s.DeviceTemplates[Key{pod.Namespace, ref.Template}]
}

func deviceClaimOf(c *resourcev1.ResourceClaim) DeviceClaim {
	claim := DeviceClaim{Requests: requestsOf(&c.Spec)}
	if c.Status.Allocation == nil {
		return claim
	}
	for _, r := range c.Status.Allocation.Devices.Results {
		if !ptr.Deref(r.AdminAccess, false) {
			claim.Allocated = append(claim.Allocated, deviceID(r.Driver, r.Pool, r.Device))
		}
	}
	return claim
}

func requestsOf(spec *resourcev1.ResourceClaimSpec) (requests [][]DeviceRequest) {
	for _, r := range spec.Devices.Requests {
		var alternatives []DeviceRequest
		if e := r.Exactly; e != nil {
			alternatives = append(alternatives, DeviceRequest{
				e.DeviceClassName, expressionsOf(e.Selectors), countOf(e.AllocationMode, e.Count), ptr.Deref(e.AdminAccess, false), e.Tolerations,
			})
		}
		for _, e := range r.FirstAvailable {
			alternatives = append(alternatives, DeviceRequest{e.DeviceClassName, expressionsOf(e.Selectors), countOf(e.AllocationMode, e.Count), false, e.Tolerations})
		}
		if len(alternatives) > 0 {
			requests = append(requests, alternatives)
		}
	}
	return requests
}

func countOf(mode resourcev1.DeviceAllocationMode, count int64) int {
	if mode == resourcev1.DeviceAllocationModeAll {
		return 0
	}
	return int(max(count, 1))
}

func expressionsOf(selectors []resourcev1.DeviceSelector) (expressions []string) {
	for _, s := range selectors {
		if s.CEL != nil {
			expressions = append(expressions, s.CEL.Expression)
		}
	}
	return expressions
}

// Shares reports whether the group's pods name a ResourceClaim.
func (f *PodGroup) Shares(claim Key) bool {
	return f.Namespace == claim.Namespace && slices.ContainsFunc(f.Needs.Devices, func(ref DeviceClaimRef) bool { return ref.Claim == claim.Name })
}

// PodGroupsSharing returns the pod groups whose pods name a ResourceClaim, in no fixed order.
func (v *View) PodGroupsSharing(claim Key) (groups []*PodGroup) {
	for c := range v.candidates(claim.Namespace, nil) {
		for _, f := range c.groups {
			if f.Shares(claim) {
				groups = append(groups, f)
			}
		}
	}
	return groups
}
