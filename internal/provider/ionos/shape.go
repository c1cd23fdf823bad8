package ionos

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// The fields that are read back from settings.
const (
	serverTypeField = "ionos.serverType"
	versionField    = "ionos.k8sVersion"
	lansField       = "ionos.lans"
	addressesField  = "ionos.publicIps"
)

const none = "none"

// propertiesOf converts a spec that names everything by id: a resolved or an exported one.
func propertiesOf(name string, spec *v1alpha1.PoolSpec) properties {
	i := spec.IONOS
	p := properties{
		Name: name, DatacenterID: i.Datacenter, NodeCount: int32(spec.TotalSize()), ServerType: i.ServerType, CPUFamily: i.CPUFamily,
		CoresCount: i.CoresCount, RAMSize: i.RAMSize, AvailabilityZone: i.AvailabilityZone, StorageType: i.StorageType, StorageSize: i.StorageSize,
		K8sVersion: i.K8sVersion, Labels: spec.Labels, Annotations: withoutKeys(i.Annotations, notesKey), Taints: pool.TaintsOf(spec),
	}
	if spec.DeletionProtection {
		p.Annotations = labels.Merge(p.Annotations, map[string]string{v1alpha1.ProtectionAnnotation: "true"})
	}
	if a := spec.Autoscaling; a != nil {
		p.Bounds, p.NodeCount = bounds{a.Min, a.Max}, min(max(p.NodeCount, a.Min), a.Max)
	}
	if w := i.MaintenanceWindow; w != nil {
		p.Window = window{w.DayOfTheWeek, w.Time}.inUTC()
	}
	for _, stated := range i.LANs {
		id, _ := strconv.ParseInt(stated.LAN, 10, 32) // it has been checked
		p.LANs = append(p.LANs, lan{ID: int32(id), DHCP: ptr.Deref(stated.DHCP, true), Routes: stated.Routes})
	}
	if i.PublicIPs != nil {
		p.PublicIPs = i.PublicIPs.IPs
	}
	return p
}

// export describes a pool as a Pool does.
func (c *cluster) export(p properties) v1alpha1.PoolSpec {
	i := &v1alpha1.IONOSPool{
		Cluster: c.ID, Datacenter: p.DatacenterID, ServerType: p.ServerType, CPUFamily: p.CPUFamily, CoresCount: p.CoresCount, RAMSize: p.RAMSize,
		AvailabilityZone: p.AvailabilityZone, StorageType: p.StorageType, StorageSize: p.StorageSize, K8sVersion: p.K8sVersion, Annotations: p.usersAnnotations(),
	}
	// A type that is newer than this release is kept by leaving it out.
	if !slices.Contains([]string{"DedicatedCore", "VCPU"}, p.ServerType) {
		i.ServerType = ""
	}
	spec := v1alpha1.PoolSpec{Size: new(p.NodeCount), Autoscaling: p.Bounds.export(), Labels: p.usersLabels(), Taints: pool.SpecTaints(p.Taints), DeletionProtection: p.protected(), IONOS: i}
	if w := p.Window.inUTC(); w != (window{}) {
		i.MaintenanceWindow = &v1alpha1.MaintenanceWindow{DayOfTheWeek: w.Day, Time: w.Time}
	}
	for _, l := range p.LANs {
		i.LANs = append(i.LANs, v1alpha1.IONOSLAN{LAN: strconv.Itoa(int(l.ID)), DHCP: new(l.DHCP), Routes: slices.Concat(l.Routes)})
	}
	if len(p.PublicIPs) > 0 {
		i.PublicIPs = &v1alpha1.PublicIPs{IPs: p.PublicIPs}
	}
	return spec
}

func (b bounds) export() *v1alpha1.Autoscaling {
	if !b.on() {
		return nil
	}
	return &v1alpha1.Autoscaling{Min: b.Min, Max: b.Max}
}

func (p properties) protected() bool { return p.Annotations[v1alpha1.ProtectionAnnotation] != "" }

func (p properties) usersLabels() map[string]string { return withoutKeys(p.Labels, poolLabel) }

func (p properties) usersAnnotations() map[string]string {
	return withoutKeys(p.Annotations, notesKey, v1alpha1.ProtectionAnnotation)
}

// shapeOf has the datacenter as its first setting. One that IONOS is left to pick has no value.
func shapeOf(p properties) pool.Shape {
	number := func(n int32) string { return strconv.Itoa(int(n)) }
	return pool.Shape{
		Name: p.Name, PerZone: int(p.NodeCount), Bounds: p.Bounds.export(), Zones: []pool.Zone{{}},
		Labels: p.usersLabels(), Taints: p.Taints, Protected: p.protected(), Settings: []pool.Setting{
			{Field: "ionos.datacenter", Value: p.DatacenterID, Fixed: pool.NewPool},
			{Field: "ionos.availabilityZone", Value: p.AvailabilityZone, Fixed: pool.NewPool},
			{Field: serverTypeField, Value: p.ServerType, Effect: pool.Upgrades},
			{Field: "ionos.cpuFamily", Value: p.CPUFamily, Fixed: pool.NewPool},
			{Field: "ionos.coresCount", Value: number(p.CoresCount), Fixed: pool.NewPool},
			{Field: "ionos.ramSize", Value: number(p.RAMSize), Fixed: pool.NewPool},
			{Field: "ionos.storageType", Value: p.StorageType, Fixed: pool.NewPool},
			{Field: "ionos.storageSize", Value: number(p.StorageSize), Fixed: pool.NewPool},
			{Field: versionField, Value: p.K8sVersion, Effect: pool.Upgrades, Late: true},
			{Field: "ionos.maintenanceWindow", Value: p.Window.String()},
			{Field: "ionos.annotations", Value: mapText(p.usersAnnotations())},
			{Field: lansField, Value: lansText(p.LANs), Effect: pool.Upgrades},
			// IONOS refuses fewer addresses until the nodes are fewer.
			{Field: addressesField, Value: setText(p.PublicIPs), Effect: pool.Upgrades, Late: true},
		},
	}
}

func setText(texts []string) string {
	return cmp.Or(strings.Join(slices.Sorted(slices.Values(texts)), ", "), none)
}

func mapText(entries map[string]string) string {
	var pairs []string
	for key, value := range entries {
		pairs = append(pairs, key+"="+strconv.Quote(value))
	}
	return setText(pairs)
}

func lansText(lans []lan) string {
	var texts []string
	for _, l := range lans {
		details := []string{map[bool]string{true: "DHCP", false: "no DHCP"}[l.DHCP]}
		for _, r := range l.Routes {
			details = append(details, r.Network+" via "+r.GatewayIP)
		}
		slices.Sort(details[1:])
		texts = append(texts, fmt.Sprintf("LAN %d (%s)", l.ID, strings.Join(details, "; ")))
	}
	return setText(texts)
}

// inUTC gives one spelling to each moment of the week.
func (w window) inUTC() window {
	clock, err := time.Parse("15:04:05Z07:00", w.Time)
	if err != nil {
		clock, err = time.Parse(time.TimeOnly, w.Time)
	}
	for day := range 7 {
		moment := clock.AddDate(0, 0, day)
		if err == nil && moment.Weekday().String() == w.Day {
			return window{moment.UTC().Weekday().String(), moment.UTC().Format("15:04:05Z")}
		}
	}
	return w
}

func (w window) String() string {
	w = w.inUTC()
	return strings.TrimSpace(w.Day + " " + w.Time)
}

// older is false where either is no version.
func older(a, b string) bool {
	first, err := version.ParseGeneric(a)
	second, other := version.ParseGeneric(b)
	return err == nil && other == nil && first.LessThan(second)
}

// withoutKeys returns nil if nothing is left.
func withoutKeys(entries map[string]string, keys ...string) map[string]string {
	return pool.WithoutKeys(entries, sets.New(keys...).Has)
}
