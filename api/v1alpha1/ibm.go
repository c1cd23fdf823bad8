package v1alpha1

// IBMPool is a worker pool on IBM Cloud. The cluster decides whether it is a VPC or a classic one.
type IBMPool struct {
	// Cluster is the cluster's name or id.
	// +kubebuilder:validation:MinLength=1
	Cluster string `json:"cluster"`

	// ResourceGroup is the id of the resource group in which the cluster's name is looked up.
	ResourceGroup string `json:"resourceGroup,omitempty"`

	// Flavor is the machine type, such as bx2.4x16. It cannot change in place.
	// +kubebuilder:validation:MinLength=1
	Flavor string `json:"flavor"`

	// SizePerZone is the number of nodes in each zone. Use this or spec.size.
	// +kubebuilder:validation:Minimum=0
	SizePerZone *int32 `json:"sizePerZone,omitempty"`

	// Zones are where the nodes run.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	Zones []IBMZone `json:"zones"`

	// OperatingSystem is IBM's name for the nodes' system, such as UBUNTU_24_64 or RHCOS.
	OperatingSystem string `json:"operatingSystem,omitempty"`

	// Entitlement names an OpenShift licence that you already have, such as cloud_pak.
	Entitlement string `json:"entitlement,omitempty"`

	// VPC is the name or id of the VPC. The default is the cluster's. VPC only.
	VPC string `json:"vpc,omitempty"`

	// SecondaryStorage is the secondary disk option, such as 900gb.5iops-tier. VPC only.
	SecondaryStorage string `json:"secondaryStorage,omitempty"`

	// SecurityGroups are the ids of further security groups, used only at creation. VPC only.
	// +listType=set
	SecurityGroups []string `json:"securityGroups,omitempty"`

	// Isolation is public for shared hardware and private for dedicated. The default is public. Classic only.
	// +kubebuilder:validation:Enum=public;private
	Isolation string `json:"isolation,omitempty"`

	// DiskEncryption encrypts the nodes' secondary disk. The default is true. Classic only.
	DiskEncryption *bool `json:"diskEncryption,omitempty"`
}

// IBMZone is one zone of a pool and its network there. What is left out is looked up.
//
// +kubebuilder:validation:XValidation:rule="!has(self.subnet) || !(has(self.privateVLAN) || has(self.publicVLAN))",message="a subnet is for VPC and VLANs are for classic; keep the kind that the cluster uses"
type IBMZone struct {
	// Name is the zone, such as us-south-1 or dal12.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`

	// Subnet is a subnet's name or id, needed where the zone has several. VPC only.
	Subnet string `json:"subnet,omitempty"`

	// PrivateVLAN is the id of the private VLAN. Classic only.
	PrivateVLAN string `json:"privateVLAN,omitempty"`

	// PublicVLAN is the id of the public VLAN. Classic only.
	PublicVLAN string `json:"publicVLAN,omitempty"`
}
