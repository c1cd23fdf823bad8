package v1alpha1

// The ways to change a pool on IONOS Cloud.
const (
	ViaAPI        = "API"
	ViaCrossplane = "Crossplane"
)

// IONOSPool is a node pool of IONOS Cloud Managed Kubernetes. The datacenter, zone, CPU, RAM and
// disk cannot change in place.
type IONOSPool struct {
	// Cluster is the cluster's name or id.
	// +kubebuilder:validation:MinLength=1
	Cluster string `json:"cluster"`

	// ID selects one existing pool, for when several have the same name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$')",message="not a pool's id, which is a UUID in lower case"
	ID string `json:"id,omitempty"`

	// Datacenter is the datacenter's name or id.
	// +kubebuilder:validation:MinLength=1
	Datacenter string `json:"datacenter"`

	// AvailabilityZone is where in the datacenter the nodes run.
	// +kubebuilder:validation:Enum=AUTO;ZONE_1;ZONE_2
	AvailabilityZone string `json:"availabilityZone"`

	// ServerType says whether the cores are shared. A new pool's default is DedicatedCore.
	// +kubebuilder:validation:Enum=DedicatedCore;VCPU
	ServerType string `json:"serverType,omitempty"`

	// CPUFamily is one that the datacenter offers, such as INTEL_ICELAKE. Without it, IONOS picks.
	// +kubebuilder:validation:MinLength=1
	CPUFamily string `json:"cpuFamily,omitempty"`

	// CoresCount is the number of cores in each node.
	// +kubebuilder:validation:Minimum=1
	CoresCount int32 `json:"coresCount"`

	// RAMSize is each node's memory in MB, as a multiple of 1024.
	// +kubebuilder:validation:Minimum=2048
	// +kubebuilder:validation:XValidation:rule="self % 1024 == 0",messageExpression="'not a multiple of 1024; use %d or %d'.format([self - self % 1024, self - self % 1024 + 1024])"
	RAMSize int32 `json:"ramSize"`

	// StorageType is the kind of each node's disk.
	// +kubebuilder:validation:Enum=HDD;SSD
	StorageType string `json:"storageType"`

	// StorageSize is each node's disk in GB.
	// +kubebuilder:validation:Minimum=10
	StorageSize int32 `json:"storageSize"`

	// K8sVersion is the lowest Kubernetes version to run, as maintenance raises it. Without it, IONOS picks.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,4}([.][0-9]{1,4}){2}$')",message="not a whole version; write it like 1.33.3"
	K8sVersion string `json:"k8sVersion,omitempty"`

	// MaintenanceWindow is when IONOS updates the nodes each week. Without it, IONOS picks.
	MaintenanceWindow *MaintenanceWindow `json:"maintenanceWindow,omitempty"`

	// Annotations are put on the pool's nodes.
	Annotations map[string]string `json:"annotations,omitempty"`

	// LANs are the private LANs that the nodes join.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=lan
	LANs []IONOSLAN `json:"lans,omitempty"`

	// PublicIPs are reserved addresses for the nodes: one more than the maximum number of nodes, for rebuilds.
	PublicIPs *PublicIPs `json:"publicIps,omitempty"`

	// KeepTaints leaves the pool's taints as they are, as Crossplane does.
	KeepTaints bool `json:"keepTaints,omitempty"`

	// Via Crossplane writes the pool's NodePool resource, in the cluster of spec.context. The default is API.
	// +kubebuilder:validation:Enum=API;Crossplane
	Via string `json:"via,omitempty"`

	// Crossplane describes the NodePool resource. It applies only with via: Crossplane.
	Crossplane *CrossplaneResource `json:"crossplane,omitempty"`
}

// MaintenanceWindow is a moment of the week.
type MaintenanceWindow struct {
	// DayOfTheWeek is the day's English name.
	// +kubebuilder:validation:Enum=Monday;Tuesday;Wednesday;Thursday;Friday;Saturday;Sunday
	DayOfTheWeek string `json:"dayOfTheWeek"`

	// Time is HH:MM:SS, in UTC unless an offset follows.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([01][0-9]|2[0-3])(:[0-5][0-9]){2}(Z|[-+](0[0-9]|1[0-4]):[0-5][0-9])?$')",message="not a time of day; write it like 02:00:00Z"
	Time string `json:"time"`
}

// IONOSLAN is a private LAN that a pool's nodes join.
type IONOSLAN struct {
	// LAN is the LAN's name, or its id in quotes.
	// +kubebuilder:validation:MinLength=1
	LAN string `json:"lan"`

	// Datacenter is the name or id of the LAN's datacenter, which must be the pool's.
	// +kubebuilder:validation:MinLength=1
	Datacenter string `json:"datacenter,omitempty"`

	// DHCP gives each node an address in the LAN. The default is true.
	DHCP *bool `json:"dhcp,omitempty"`

	// Routes send traffic through gateways in the LAN.
	// +kubebuilder:validation:MaxItems=100
	Routes []Route `json:"routes,omitempty"`
}

// Route sends a network's traffic to a gateway.
//
// +kubebuilder:validation:XValidation:rule="!has(self.network) || !has(self.gatewayIp) || self.network.contains(':') == self.gatewayIp.contains(':')",fieldPath=".gatewayIp",message="the network and the gateway mix IPv4 and IPv6; use one for both"
type Route struct {
	// Network is in CIDR notation.
	// +kubebuilder:validation:MaxLength=64
	Network string `json:"network"`

	// GatewayIP is the gateway's address.
	// +kubebuilder:validation:MaxLength=64
	GatewayIP string `json:"gatewayIp"`
}

// PublicIPs names reserved addresses, one by one or by their blocks.
//
// +kubebuilder:validation:XValidation:rule="has(self.ips) != has(self.blocks)",message="the addresses are named in one way; give either ips or blocks"
type PublicIPs struct {
	// IPs are the addresses.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +listType=set
	IPs []string `json:"ips,omitempty"`

	// Blocks are the IP blocks that hold them.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Blocks []IPBlock `json:"blocks,omitempty"`
}

// IPBlock picks addresses of a reserved block.
type IPBlock struct {
	// Block is the block's name or id.
	// +kubebuilder:validation:MinLength=1
	Block string `json:"block"`

	// Indexes count from 0. The default is every address.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:Minimum=0
	Indexes []int32 `json:"indexes,omitempty"`
}

// CrossplaneResource is a NodePool of k8s.ionoscloud.crossplane.io.
type CrossplaneResource struct {
	// Name is the resource's name. A new one's default is the Pool's name and the start of the cluster's id.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="not the name of a resource; use lower-case letters, digits, '-' and '.'"
	Name string `json:"name,omitempty"`

	// ProviderConfig names the credentials that Crossplane uses. A new resource's default is "default".
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="not the name of a resource; use lower-case letters, digits, '-' and '.'"
	ProviderConfig string `json:"providerConfig,omitempty"`
}

// ThroughCrossplane reports whether changes go to a NodePool resource.
func (i *IONOSPool) ThroughCrossplane() bool { return i.Via == ViaCrossplane }
