package hypershift

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// The fields that are read back from settings. The last three are the NodePool's, and follow from a Pool's.
const (
	releaseField     = "hypershift.releaseImage"
	reservationField = "hypershift.capacityReservation"
	tagsField        = "hypershift.tags"
	leadField        = "drainLead"
	marketField      = "marketType"
	paceField        = "inPlace.maxUnavailable"
)

const none = "none"

// shapeOf converts a spec, stated or exported. A field that is left out gives no setting.
func shapeOf(name string, spec *v1alpha1.PoolSpec) pool.Shape {
	shape := pool.Shape{
		Name: name, PerZone: spec.TotalSize(), Bounds: spec.Autoscaling, Zones: []pool.Zone{{}},
		Labels: spec.Labels, Taints: pool.TaintsOf(spec), Protected: spec.DeletionProtection,
		Settings: slices.DeleteFunc(settingsOf(spec.HyperShift), func(s pool.Setting) bool { return s.Value == "" }),
	}
	if spec.Autoscaling != nil {
		shape.PerZone = int(spec.Autoscaling.Min)
	}
	return shape
}

// settingsOf lists every setting, with the effect that it has on a Replace pool.
func settingsOf(h *v1alpha1.HyperShiftPool) []pool.Setting {
	volume := ptr.Deref(h.RootVolume, v1alpha1.RootVolume{})
	return []pool.Setting{
		{Field: "hypershift.instanceType", Value: h.InstanceType, Effect: pool.Outdates},
		{Field: "hypershift.arch", Value: h.Arch, Fixed: pool.NewPool},
		{Field: releaseField, Value: h.ReleaseImage, Effect: pool.Outdates},
		{Field: "hypershift.rootVolume.size", Value: numberText(volume.Size), Effect: pool.Outdates},
		{Field: "hypershift.rootVolume.type", Value: volume.Type, Effect: pool.Outdates},
		{Field: "hypershift.rootVolume.iops", Value: numberText(volume.IOPS), Effect: pool.Outdates},
		{Field: "hypershift.rootVolume.encrypted", Value: switchText(volume.Encrypted), Effect: pool.Outdates},
		{Field: "hypershift.rootVolume.encryptionKey", Value: volume.EncryptionKey, Effect: pool.Outdates},
		{Field: "hypershift.subnet", Value: h.Subnet, Effect: pool.Outdates},
		{Field: "hypershift.instanceProfile", Value: h.InstanceProfile, Effect: pool.Outdates},
		{Field: tagsField, Value: tagsText(h.Tags)},
		{Field: "hypershift.autoRepair", Value: switchText(h.AutoRepair)},
		{Field: "hypershift.upgradeType", Value: h.UpgradeType, Fixed: pool.NewPool},
	}
}

// unstatedSettings returns what a NodePool's exported spec has no setting for, so that asking for
// any of it shows as a change.
func (n *nodePool) unstatedSettings(spec *v1alpha1.HyperShiftPool) []pool.Setting {
	var settings []pool.Setting
	for _, setting := range settingsOf(spec) {
		if setting.Value == "" {
			settings = append(settings, pool.Setting{Field: setting.Field, Value: none})
		}
	}
	settings = append(settings, reservationSettings(cmp.Or(n.Spec.Platform.AWS.Placement.CapacityReservation.ID, none), n.marketType(), spec)...)
	if management := &n.Spec.Management; management.UpgradeType == inPlaceType {
		pace := pool.Setting{Field: paceField, Value: "1"}
		if stated := management.InPlace.MaxUnavailable; stated != nil {
			pace.Value = stated.String()
		}
		settings = append(settings, pace)
	}
	return settings
}

func reservationSettings(id, market string, h *v1alpha1.HyperShiftPool) []pool.Setting {
	settings := []pool.Setting{{Field: reservationField, Value: id, Effect: pool.Outdates}, {Field: marketField, Value: market, Effect: pool.Outdates}}
	if market == blockMarket {
		settings = append(settings, pool.Setting{Field: leadField, Value: h.DrainLead().String()})
	}
	return settings
}

// inPlace returns the settings with the effects that they have on an InPlace pool: HyperShift brings
// a release to its nodes by itself, and gives the rest to new nodes only.
func inPlace(settings []pool.Setting) []pool.Setting {
	settings = slices.Clone(settings)
	for i := range settings {
		if settings[i].Effect = pool.Harmless; settings[i].Field == releaseField {
			settings[i].Effect = pool.Upgrades
		}
	}
	return settings
}

func numberText(number int32) string {
	if number == 0 {
		return ""
	}
	return strconv.Itoa(int(number))
}

func switchText(on *bool) string {
	if on == nil {
		return ""
	}
	return strconv.FormatBool(*on)
}

func tagsText(tags map[string]v1alpha1.InstanceTag) string {
	if tags == nil {
		return ""
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		pairs = append(pairs, key+"="+string(tags[key]))
	}
	return cmp.Or(strings.Join(pairs, ", "), none)
}

// bornWith returns the labels of a pool's Node, as far as they are known before it exists.
func (c *cluster) bornWith(name string, spec *v1alpha1.PoolSpec) map[string]string {
	return labels.Merge(labels.Set{
		poolKey:                          name,
		"node-role.kubernetes.io/worker": "",
		corev1.LabelOSStable:             "linux",
		corev1.LabelArchStable:           spec.HyperShift.Arch,
		corev1.LabelInstanceTypeStable:   spec.HyperShift.InstanceType,
		corev1.LabelTopologyRegion:       c.hosted.Spec.Platform.AWS.Region,
	}, spec.Labels)
}
