package ibm

import (
	"slices"
	"strconv"
	"strings"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// The fields that are read back from settings.
const (
	entitlementField = "ibm.entitlement"
	vpcField         = "ibm.vpc"
	storageField     = "ibm.secondaryStorage"
	subnetField      = "subnet"
	privateVLANField = "privateVLAN"
	publicVLANField  = "publicVLAN"
)

// shapeOf converts a spec, stated or exported. A field that is left out gives no setting.
func shapeOf(name string, spec *v1alpha1.PoolSpec) pool.Shape {
	ibm := spec.IBM
	flavor, encryption := strings.TrimSuffix(ibm.Flavor, encryptedSuffix), ""
	switch {
	case ibm.DiskEncryption != nil:
		encryption = strconv.FormatBool(*ibm.DiskEncryption)
	case flavor != ibm.Flavor:
		encryption = "true"
	}
	shape := pool.Shape{Name: name, Protected: spec.DeletionProtection, Labels: spec.Labels, Taints: pool.TaintsOf(spec), Settings: stated(
		pool.Setting{Field: "ibm.flavor", Value: flavor, Fixed: pool.NewPool},
		pool.Setting{Field: "ibm.operatingSystem", Value: ibm.OperatingSystem, Fixed: "set it with ibmcloud ks worker-pool operating-system set, then roll the pool"},
		pool.Setting{Field: entitlementField, Value: ibm.Entitlement, Fixed: pool.NewPool},
		pool.Setting{Field: vpcField, Value: ibm.VPC, Fixed: pool.NewPool},
		pool.Setting{Field: storageField, Value: ibm.SecondaryStorage, Fixed: pool.NewPool},
		pool.Setting{Field: "ibm.securityGroups", Value: strings.Join(ibm.SecurityGroups, ", "), Fixed: pool.NewPool},
		pool.Setting{Field: "ibm.isolation", Value: ibm.Isolation, Fixed: pool.NewPool},
		pool.Setting{Field: "ibm.diskEncryption", Value: encryption, Fixed: pool.NewPool},
	)}
	switch {
	case ibm.SizePerZone != nil:
		shape.PerZone = int(*ibm.SizePerZone)
	case len(ibm.Zones) > 0:
		shape.PerZone = spec.TotalSize() / len(ibm.Zones)
	}
	for _, zone := range ibm.Zones {
		shape.Zones = append(shape.Zones, zoneShape(zone))
	}
	return shape
}

func zoneShape(zone v1alpha1.IBMZone) pool.Zone {
	const again = "apply the pool without the zone, then with it"
	return pool.Zone{Name: zone.Name, Settings: stated(
		pool.Setting{Field: subnetField, Value: zone.Subnet, Fixed: again},
		pool.Setting{Field: privateVLANField, Value: zone.PrivateVLAN, Fixed: again},
		pool.Setting{Field: publicVLANField, Value: zone.PublicVLAN, Fixed: again},
	)}
}

func stated(settings ...pool.Setting) []pool.Setting {
	return slices.DeleteFunc(settings, func(s pool.Setting) bool { return s.Value == "" })
}

// reportAbsences adds the options that a pool is known to lack, so that asking for one is refused
// and not passed over.
func reportAbsences(o *pool.Observed) {
	absent := func(settings []pool.Setting, field string) []pool.Setting {
		if pool.ValueOf(settings, field) != "" {
			return settings
		}
		return append(settings, pool.Setting{Field: field, Value: "none"})
	}
	o.Settings = absent(absent(o.Settings, storageField), entitlementField)
	for i, zone := range o.Zones {
		if pool.ValueOf(zone.Settings, privateVLANField) != "" {
			o.Zones[i].Settings = absent(zone.Settings, publicVLANField)
		}
	}
}
