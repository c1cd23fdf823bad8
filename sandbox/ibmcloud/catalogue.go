package ibmcloud

import (
	"fmt"
	"slices"
	"strings"
)

// Provider is the infrastructure under a cluster.
type Provider string

// The providers, as the API spells them.
const (
	VPC     Provider = "vpc-gen2"
	Classic Provider = "classic"
)

const (
	region    = "us-south"
	accountID = "5a4d0b0c5a4d0b0c5a4d0b0c5a4d0b0c"
	// DefaultResourceGroup is the id of the group that holds clusters which name no other.
	DefaultResourceGroup = "defa0170defa0170defa0170defa0170"

	encryptedSuffix = ".encrypted"
)

func (p Provider) zones() []string {
	if p == Classic {
		return []string{"dal10", "dal12", "dal13"}
	}
	return []string{"us-south-1", "us-south-2", "us-south-3"}
}

type flavor struct {
	name                  string
	cores, memoryGB, gpus int
	bareMetal             bool
	// onlyIn is set for a flavor that a single zone offers.
	onlyIn string
}

func (p Provider) flavors() []flavor {
	if p == Classic {
		return []flavor{
			{name: "u3c.2x4", cores: 2, memoryGB: 4},
			{name: "b3c.4x16", cores: 4, memoryGB: 16},
			{name: "b3c.16x64", cores: 16, memoryGB: 64},
			{name: "mg4c.32x384.2xp100", cores: 32, memoryGB: 384, gpus: 2, bareMetal: true},
			{name: "mg4c.48x384.2xv100", cores: 48, memoryGB: 384, gpus: 2, bareMetal: true, onlyIn: "dal12"},
		}
	}
	return []flavor{
		{name: "cx2.2x4", cores: 2, memoryGB: 4},
		{name: "bx2.4x16", cores: 4, memoryGB: 16},
		{name: "bx2.16x64", cores: 16, memoryGB: 64},
		{name: "mx2.8x64", cores: 8, memoryGB: 64},
		{name: "bx2d.metal.96x384", cores: 96, memoryGB: 384, bareMetal: true},
		{name: "gx3.16x80.l4", cores: 16, memoryGB: 80, gpus: 1},
		{name: "gx3.32x160.2l4", cores: 32, memoryGB: 160, gpus: 2},
		{name: "gx3.64x320.4l4", cores: 64, memoryGB: 320, gpus: 4},
		{name: "gx3.24x120.l40s", cores: 24, memoryGB: 120, gpus: 1},
		{name: "gx3.48x240.2l40s", cores: 48, memoryGB: 240, gpus: 2},
		{name: "gx3d.24x120.a100p", cores: 24, memoryGB: 120, gpus: 1, onlyIn: "us-south-2"},
		{name: "gx3d.48x240.2a100p", cores: 48, memoryGB: 240, gpus: 2, onlyIn: "us-south-2"},
		{name: "gx3d.160x1792.8h100", cores: 160, memoryGB: 1792, gpus: 8, onlyIn: "us-south-2"},
		{name: "gx3d.160x1792.8h200", cores: 160, memoryGB: 1792, gpus: 8, onlyIn: "us-south-2"},
	}
}

func (f flavor) offeredIn(zone string) bool { return f.onlyIn == "" || f.onlyIn == zone }

func (p Provider) flavor(name string) (flavor, bool) {
	if p == Classic {
		name = strings.TrimSuffix(name, encryptedSuffix)
	}
	return find(p.flavors(), func(f flavor) bool { return f.name == name })
}

// network is a VPC subnet or a classic VLAN.
type network struct {
	id, zone string
	// name is a subnet's, and kind ("private" or "public") a VLAN's.
	name, kind string
}

func accountVLANs() []network {
	return []network{
		{id: "2299005", zone: "dal10", kind: "private"}, {id: "2299016", zone: "dal10", kind: "public"},
		{id: "2299001", zone: "dal12", kind: "private"}, {id: "2299012", zone: "dal12", kind: "public"},
		{id: "2299003", zone: "dal13", kind: "private"}, {id: "2299014", zone: "dal13", kind: "public"},
	}
}

// version is a Kubernetes or OpenShift version. The zero value is that of a worker with none yet.
type version struct {
	openShift    bool
	minor, patch int
}

func (v version) String() string {
	switch {
	case v.minor == 0:
		return ""
	case v.openShift:
		return fmt.Sprintf("4.%d.%d_%d_openshift", v.minor, v.patch, 1500+v.patch)
	default:
		return fmt.Sprintf("1.%d.%d_%d", v.minor, v.patch, 1535+v.patch)
	}
}

func (v version) kubelet() string {
	if v.openShift {
		const kubernetesLead = 13 // OpenShift 4.21 is Kubernetes 1.34
		return fmt.Sprintf("v1.%d.%d", v.minor+kubernetesLead, v.patch)
	}
	return fmt.Sprintf("v1.%d.%d+IKS", v.minor, v.patch)
}

func find[T any](items []T, match func(T) bool) (T, bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	var none T
	return none, false
}
