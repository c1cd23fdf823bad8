package ibm

// The replies of IBM's API, as far as they are read.

type clusterReply struct {
	ID               string   `json:"id"`
	Name             string   `json:"name"`
	Region           string   `json:"region"`
	ResourceGroup    string   `json:"resourceGroup"`
	Provider         string   `json:"provider"`
	Type             string   `json:"type"`
	Version          string   `json:"masterKubeVersion"`
	VPCs             []string `json:"vpcs"`
	OperatingSystems []string `json:"supportedOperatingSystems"`
}

type poolReply struct {
	ID     string            `json:"id"`
	Name   string            `json:"poolName"`
	Flavor string            `json:"flavor"`
	Labels map[string]string `json:"labels"`
	// Taints maps a key to "value:Effect".
	Taints           map[string]string `json:"taints"`
	PerZone          int               `json:"workerCount"`
	VPC              string            `json:"vpcID"`
	Isolation        string            `json:"isolation"`
	OperatingSystem  string            `json:"operatingSystem"`
	License          string            `json:"openshiftLicense"`
	Autoscaled       bool              `json:"autoscaleEnabled"`
	SecondaryStorage struct {
		Name string `json:"name"`
	} `json:"secondaryStorageOption"`
	Lifecycle lifecycle   `json:"lifecycle"`
	Zones     []zoneReply `json:"zones"`
}

type zoneReply struct {
	ID string `json:"id"`
	// Autobalance is nil where IBM does not say.
	Autobalance *bool    `json:"autobalanceEnabled"`
	Messages    []string `json:"messages"`
	Subnets     []struct {
		ID      string `json:"id"`
		Primary bool   `json:"primary"`
	} `json:"subnets"`
}

type lifecycle struct {
	DesiredState     string `json:"desiredState"`
	ActualState      string `json:"actualState"`
	PendingOperation string `json:"pendingOperation"`
	Message          string `json:"message"`
	OperatingSystem  string `json:"actualOperatingSystem"`
}

type workerReply struct {
	ID        string    `json:"id"`
	PoolID    string    `json:"poolID"`
	PoolName  string    `json:"poolName"`
	Flavor    string    `json:"flavor"`
	Zone      string    `json:"location"`
	Lifecycle lifecycle `json:"lifecycle"`
	Health    struct {
		State   string `json:"state"`
		Message string `json:"message"`
	} `json:"health"`
	Version struct {
		Actual string `json:"actual"`
		Target string `json:"target"`
	} `json:"kubeVersion"`
	Interfaces []struct {
		Address string `json:"ipAddress"`
		Primary bool   `json:"primary"`
	} `json:"networkInterfaces"`
}

// classicPoolReply is a pool on the v1 routes, which alone give its VLANs.
type classicPoolReply struct {
	ID          string        `json:"id"`
	Entitlement string        `json:"entitlement"`
	Zones       []classicZone `json:"zones"`
}

// classicZone is both read and sent.
type classicZone struct {
	ID          string `json:"id"`
	PrivateVLAN string `json:"privateVlan"`
	PublicVLAN  string `json:"publicVlan,omitempty"`
}

// classicWorkerReply is a worker on the v1 routes, which alone are known to give its address.
type classicWorkerReply struct {
	ID        string `json:"id"`
	PrivateIP string `json:"privateIP"`
}

// resourceReply is a VPC, a subnet or a VLAN.
type resourceReply struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Type is a VLAN's: private or public.
	Type string `json:"type"`
}

type flavorReply struct {
	Name         string `json:"name"`
	Architecture string `json:"architecture"`
	Deprecated   bool   `json:"deprecated"`
	NoOpenShift  bool   `json:"ocp_unsupported"`
}
