package ionoscloud

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Properties are a pool's, as on the wire.
type Properties struct {
	Name             string            `json:"name"`
	DatacenterID     string            `json:"datacenterId"`
	NodeCount        int               `json:"nodeCount"`
	CPUFamily        string            `json:"cpuFamily,omitempty"`
	ServerType       string            `json:"serverType,omitempty"`
	CoresCount       int               `json:"coresCount"`
	RAMSize          int               `json:"ramSize"`
	AvailabilityZone string            `json:"availabilityZone"`
	StorageType      string            `json:"storageType"`
	StorageSize      int               `json:"storageSize"`
	K8sVersion       string            `json:"k8sVersion,omitempty"`
	Window           Window            `json:"maintenanceWindow,omitzero"`
	AutoScaling      AutoScaling       `json:"autoScaling"`
	LANs             []LAN             `json:"lans,omitempty"`
	Labels           map[string]string `json:"labels,omitempty"`
	Annotations      map[string]string `json:"annotations,omitempty"`
	Taints           []Taint           `json:"taints,omitempty"`
	PublicIPs        []string          `json:"publicIps,omitempty"`
}

// Window is a maintenance window.
type Window struct {
	Day  string `json:"dayOfTheWeek"`
	Time string `json:"time"`
}

// AutoScaling is off at 0 and 0.
type AutoScaling struct {
	Min int `json:"minNodeCount"`
	Max int `json:"maxNodeCount"`
}

// LAN is a pool's place in a LAN.
type LAN struct {
	ID     int     `json:"id"`
	DHCP   bool    `json:"dhcp"`
	Routes []Route `json:"routes,omitempty"`
	// DatacenterID is refused even when it is empty, as it takes a privilege.
	DatacenterID *string `json:"datacenterId,omitempty"`
}

// Route is a route through a LAN.
type Route struct {
	Network   string `json:"network"`
	GatewayIP string `json:"gatewayIp"`
}

// Taint is a taint of a pool's nodes.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// fields are the properties of a request, of which each replaces the old value whole.
type fields map[string]json.RawMessage

func fieldsOf(p Properties) (f fields) {
	text, _ := json.Marshal(p)   // it holds only plain values,
	_ = json.Unmarshal(text, &f) // and is an object
	return f
}

func (f fields) properties() (p Properties, _ *refusal) {
	text, _ := json.Marshal(f) // it was read from JSON
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return p, invalid("[(root).properties] %v", err)
	}
	for _, key := range []string{"cpuFamily", "k8sVersion", "serverType"} {
		if string(f[key]) == `""` {
			return p, invalid("[(root).properties.%s] Attribute must not be empty.", key)
		}
	}
	return p, nil
}

func (p Properties) clone() Properties {
	copied, _ := fieldsOf(p).properties() // they were valid
	return copied
}

// withDefaults fills in what the server picks.
func (p Properties) withDefaults() Properties {
	p.CPUFamily, p.ServerType = cmp.Or(p.CPUFamily, DefaultCPUFamily), cmp.Or(p.ServerType, "DedicatedCore")
	p.K8sVersion, p.Window = cmp.Or(p.K8sVersion, CurrentVersion), cmp.Or(p.Window, Window{"Thursday", "13:37:11Z"})
	if len(p.Window.Time) == len("15:04:05") {
		p.Window.Time += "Z"
	}
	return p
}

var (
	poolName   = regexp.MustCompile(`^[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$`)
	weekday    = regexp.MustCompile(`^(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day$`)
	windowTime = regexp.MustCompile(`^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(Z|[-+]\d\d:\d\d)$`)
)

// judge holds the rules for the properties of a pool, which is nil for a new one.
func (c *Cloud) judge(p Properties, of *pool) *refusal {
	home, bounds := c.datacenter(p.DatacenterID), p.AutoScaling
	if home == nil {
		return invalid("[(root).properties.datacenterId] The datacenter does not exist.")
	}
	for field, valid := range map[string]bool{
		"name": poolName.MatchString(p.Name), "nodeCount": p.NodeCount >= 1,
		"cpuFamily":  p.CPUFamily == DefaultCPUFamily || p.CPUFamily == OtherCPUFamily,
		"serverType": p.ServerType == "DedicatedCore" || p.ServerType == "VCPU",
		"coresCount": p.CoresCount >= 1 && p.CoresCount <= MaxCores, "ramSize": p.RAMSize >= 2048 && p.RAMSize <= MaxRAM && p.RAMSize%1024 == 0,
		"availabilityZone": slices.Contains([]string{"AUTO", "ZONE_1", "ZONE_2"}, p.AvailabilityZone),
		"storageType":      p.StorageType == "HDD" || p.StorageType == "SSD", "storageSize": p.StorageSize >= 10,
		"maintenanceWindow": weekday.MatchString(p.Window.Day) && windowTime.MatchString(p.Window.Time),
		"labels":            validLabels(p.Labels), "taints": validTaints(p.Taints),
	} {
		if !valid {
			return invalid("[(root).properties.%s] Attribute is not valid.", field)
		}
	}
	switch {
	case !slices.Contains(viableVersions(), p.K8sVersion):
		return invalid("[VDC-14-1830] Version %s is not a viable node pool version of the cluster.", p.K8sVersion)
	case of != nil && p.K8sVersion != of.K8sVersion && !slices.Contains(versionsAbove(of.K8sVersion), p.K8sVersion):
		return invalid("[(root).properties.k8sVersion] A node pool cannot be downgraded from %s to %s.", of.K8sVersion, p.K8sVersion)
	case bounds != AutoScaling{} && (bounds.Min < 1 || bounds.Min > p.NodeCount || p.NodeCount > bounds.Max):
		return invalid("[(root).properties.autoScaling] The node count %d must lie from the minimum %d to the maximum %d.", p.NodeCount, bounds.Min, bounds.Max)
	}
	return cmp.Or(home.judgeLANs(p.LANs), c.judgeIPs(p, home, of))
}

func validLabels(labels map[string]string) bool {
	for key, value := range labels {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return false
		}
	}
	return true
}

func validTaints(taints []Taint) bool {
	return len(taints) <= 50 && !slices.ContainsFunc(taints, func(t Taint) bool {
		return !validLabels(map[string]string{t.Key: t.Value}) || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, t.Effect)
	})
}

func (d *Datacenter) judgeLANs(lans []LAN) *refusal {
	for _, lan := range lans {
		switch {
		case lan.DatacenterID != nil:
			return invalid("[(root).properties.lans.datacenterId] The contract lacks the privilege to set this attribute.")
		case lan.ID < 1 || lan.ID > len(d.lans) || d.lans[lan.ID-1].public:
			return invalid("[(root).properties.lans.id] %d is no private LAN of the datacenter.", lan.ID)
		}
		for _, route := range lan.Routes {
			_, badNetwork := netip.ParsePrefix(route.Network)
			if _, badGateway := netip.ParseAddr(route.GatewayIP); badNetwork != nil || badGateway != nil {
				return invalid("[(root).properties.lans.routes] The route is not valid.")
			}
		}
	}
	return nil
}

func (c *Cloud) judgeIPs(p Properties, home *Datacenter, of *pool) *refusal {
	for i, ip := range p.PublicIPs {
		switch block, holder := c.blockOf(ip), c.holderOf(ip); {
		case block == nil || block.Location != home.Location || slices.Index(p.PublicIPs, ip) < i:
			return invalid("[(root).properties.publicIps] %s is not reserved in %s.", ip, home.Location)
		case block.servers[ip] != "" || holder != nil && holder != of:
			return invalid("[(root).properties.publicIps] The IP %s is already in use.", ip)
		}
	}
	if most := max(p.NodeCount, p.AutoScaling.Max); len(p.PublicIPs) > 0 && len(p.PublicIPs) <= most {
		return invalid("[(root).properties.publicIps] %d nodes need %d IPs.", most, most+1)
	}
	return nil
}
