package ionos

import (
	"slices"

	sdk "github.com/ionos-cloud/sdk-go/v6"
	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// item is any of the API's resources.
type item[T any] struct {
	ID       string
	Metadata struct {
		State, Etag string
		// CreatedDate may lack its zone.
		CreatedDate sdk.IonosTime
	}
	Properties T
}

type collection[T any] struct {
	Items []item[T]
	Links struct{ Next string } `json:"_links"`
}

type (
	livePool = item[properties]
	liveNode = item[nodeProperties]
)

// properties are a pool's. Crossplane's forProvider has the same names for most.
type properties struct {
	Name                     string            `json:"name"`
	DatacenterID             string            `json:"datacenterId"`
	NodeCount                int32             `json:"nodeCount"`
	ServerType               string            `json:"serverType"`
	CPUFamily                string            `json:"cpuFamily"`
	CoresCount               int32             `json:"coresCount"`
	RAMSize                  int32             `json:"ramSize"`
	AvailabilityZone         string            `json:"availabilityZone"`
	StorageType              string            `json:"storageType"`
	StorageSize              int32             `json:"storageSize"`
	K8sVersion               string            `json:"k8sVersion"`
	Window                   window            `json:"maintenanceWindow"`
	Bounds                   bounds            `json:"autoScaling"`
	LANs                     []lan             `json:"lans"`
	Labels                   map[string]string `json:"labels"`
	Annotations              map[string]string `json:"annotations"`
	Taints                   []corev1.Taint    `json:"taints"`
	PublicIPs                []string          `json:"publicIps"`
	AvailableUpgradeVersions []string          `json:"availableUpgradeVersions"`
}

type window struct {
	Day  string `json:"dayOfTheWeek"`
	Time string `json:"time"`
}

// bounds of 0 and 0 mean that autoscaling is off.
type bounds struct {
	Min int32 `json:"minNodeCount"`
	Max int32 `json:"maxNodeCount"`
}

func (b bounds) on() bool { return b.Max > 0 }

type lan struct {
	ID     int32            `json:"id"`
	DHCP   bool             `json:"dhcp"`
	Routes []v1alpha1.Route `json:"routes"`
}

func (l lan) equal(other lan) bool {
	return l.ID == other.ID && l.DHCP == other.DHCP && slices.Equal(l.Routes, other.Routes)
}

type nodeProperties struct{ Name, PublicIP, PrivateIP, K8sVersion string }

// named is the part that everything with a name shares.
type named struct{ Name string }

func (n named) title() string { return n.Name }

type clusterProperties struct {
	named
	ViableNodePoolVersions []string
}

type datacenterProperties struct {
	named
	Location        string
	CPUArchitecture []struct {
		CPUFamily        string
		MaxCores, MaxRAM int32
	}
}

type lanProperties struct {
	named
	Public bool
}

type blockProperties struct {
	named
	Location    string
	IPs         []string
	IPConsumers []struct{ IP, ServerName, ServerID, K8sNodePoolUUID string }
}
