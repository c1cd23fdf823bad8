package fit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"poolwright.dev/poolwright/internal/view"
)

// deviceClaim is a claim that only a node's own devices can meet.
type deviceClaim struct {
	view.DeviceClaim
	// shared names a ResourceClaim that other pods may have too, and holder is the node where they do, or -1.
	shared view.Key
	holder int
	// resource is set where the claim stands for an extended resource, on the nodes that do not offer that.
	resource corev1.ResourceName
}

// prepareDevices gathers the pod's claims. Without the ResourceSlices they cannot be checked.
func (p *checker) prepareDevices(pod *view.Pod) {
	p.devices = p.devices[:0]
	if len(p.view.DeviceClasses) == 0 || slices.Contains(p.view.Unseen, "resourceslices") {
		return
	}
	for _, claim := range p.deviceClaimsOf(pod) {
		if claim.Requests = slices.DeleteFunc(slices.Clone(claim.Requests), p.metAnywhere); len(claim.Requests) > 0 || claim.resource != "" {
			claim.holder = p.holderOf(claim.shared)
			p.devices = append(p.devices, claim)
		}
	}
}

func (p *checker) deviceClaimsOf(pod *view.Pod) (claims []deviceClaim) {
	for _, ref := range pod.Needs.Devices {
		claim := deviceClaim{DeviceClaim: p.view.DeviceClaimFor(pod, ref)}
		if ref.Claim != "" {
			claim.shared = view.Key{Namespace: pod.Namespace, Name: ref.Claim}
		}
		claims = append(claims, claim)
	}
	amounts := pod.Needs.Requests.Extended
	if len(amounts) == 0 {
		return claims
	}
	for _, class := range slices.Sorted(maps.Keys(p.view.DeviceClasses)) {
		for _, name := range []corev1.ResourceName{p.view.DeviceClasses[class].Resource, corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + class)} {
			if amounts[name] > 0 && !slices.ContainsFunc(claims, func(c deviceClaim) bool { return c.resource == name }) {
				requests := [][]view.DeviceRequest{{{Class: class, Count: int(amounts[name])}}}
				claims = append(claims, deviceClaim{DeviceClaim: view.DeviceClaim{Requests: requests}, resource: name})
			}
		}
	}
	return claims
}

// metAnywhere reports whether a request may be met by devices that belong to no one node.
func (p *checker) metAnywhere(alternatives []view.DeviceRequest) bool {
	remote := allocation{view: p.view, devices: p.view.DevicesOf(nil)}
	return slices.ContainsFunc(alternatives, func(r view.DeviceRequest) bool { return len(remote.selected(&r)) > 0 })
}

// holderOf returns the node whose pods keep a shared claim allocated there, or -1.
func (p *checker) holderOf(claim view.Key) int {
	if claim.Name == "" {
		return -1
	}
	pods := map[int]int32{}
	for _, group := range slices.Concat(p.view.PodGroupsSharing(claim), p.unindexed) {
		if group.Shares(claim) {
			for node, count := range p.podCounts(group, true) {
				pods[node] += count
			}
		}
	}
	for _, node := range slices.Sorted(maps.Keys(pods)) {
		if pods[node] > 0 {
			return node
		}
	}
	return -1
}

// providedByDevices reports whether a node would meet the pod's need of an extended resource from its devices.
func (p *checker) providedByDevices(node *view.Node, name corev1.ResourceName) bool {
	return node.Allocatable.Extended[name] == 0 && slices.ContainsFunc(p.devices, func(c deviceClaim) bool { return c.resource == name })
}

func (p *checker) checkDevices(node *view.Node) refusal {
	var requests [][]view.DeviceRequest
	for i := range p.devices {
		switch claim := &p.devices[i]; {
		case claim.holder == node.Index(), node.Allocatable.Extended[claim.resource] > 0:
		case claim.holder >= 0:
			return refusal{cause: claimElsewhere, subject: claim.shared.Name, transient: true}
		case requests == nil:
			requests = slices.Clip(claim.Requests)
		default:
			requests = append(requests, claim.Requests...)
		}
	}
	if len(requests) == 0 {
		return refusal{}
	}
	if a := p.allocationOn(node); !a.allocate(requests) {
		return refusal{cause: noDevice, subject: requests[a.furthest][0].Class}
	}
	return refusal{}
}

// deviceUse is which devices of a node are taken, for as long as its pods stay the same.
type deviceUse struct {
	revision view.PodsRevision
	taken    []bool
}

// allocationOn returns the node's devices with those that its pods have taken. It is valid until the next call.
func (p *checker) allocationOn(node *view.Node) *allocation {
	a := &p.allocation
	a.reset(p.view, p.view.DevicesOf(node))
	switch use := p.deviceUses[node.Name]; {
	case len(a.devices) == 0:
	case p.deltaAt(node.Index()) != nil:
		p.allocateToPods(a, node)
	case use.revision == node.PodsRevision():
		copy(a.taken, use.taken)
	default:
		if p.allocateToPods(a, node); p.deviceUses == nil {
			p.deviceUses = map[string]deviceUse{}
		}
		p.deviceUses[node.Name] = deviceUse{node.PodsRevision(), slices.Clone(a.taken)}
	}
	return a
}

// allocateToPods gives each pod the devices that it has. One that is only booked or simulated
// has none yet, and gets the first that suit it.
func (p *checker) allocateToPods(a *allocation, node *view.Node) {
	var unallocated []deviceClaim
	var counted []view.Key
	for pod := range p.podsOn(node) {
		for _, claim := range p.deviceClaimsOf(pod) {
			if claim.shared.Name != "" && slices.Contains(counted, claim.shared) || node.Allocatable.Extended[claim.resource] > 0 {
				continue
			}
			if counted = append(counted, claim.shared); !a.take(claim.Allocated) {
				unallocated = append(unallocated, claim)
			}
		}
	}
	for _, claim := range unallocated {
		a.allocate(slices.DeleteFunc(slices.Clone(claim.Requests), p.metAnywhere))
	}
}
