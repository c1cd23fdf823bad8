package fit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"poolwright.dev/poolwright/internal/view"
)

// zoneLabels pairs each label that confines a volume with the one that may stand in for it on a node.
var zoneLabels = [...]struct{ key, successor string }{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
}

// volume is a PersistentVolume that a pod has to be able to mount.
type volume struct {
	view.Volume
	name     string
	selector *nodeaffinity.LazyErrorNodeSelector
}

// appendVolumes skips claims that are unbound or unknown: nothing says where they will be.
func appendVolumes(volumes []volume, v *view.View, pod *view.Pod) []volume {
	for _, claim := range pod.Needs.VolumeClaims {
		name := v.VolumeClaims[view.Key{Namespace: pod.Namespace, Name: claim}].Volume
		source, known := v.Volumes[name]
		if !known {
			continue
		}
		bound := volume{Volume: source, name: name}
		if source.Nodes != nil {
			bound.selector = nodeaffinity.NewLazyErrorNodeSelector(source.Nodes)
		}
		volumes = append(volumes, bound)
	}
	return volumes
}

func (v *volume) reaches(node *view.Node) bool {
	if v.selector != nil {
		if matches, _ := v.selector.Match(node.Stub()); !matches {
			return false
		}
	}
	return len(v.Labels) == 0 || v.sharesZone(node)
}

// sharesZone lets a node with no zone labels at all pass, as in a cluster of one zone.
func (v *volume) sharesZone(node *view.Node) bool {
	zoned, shared := false, true
	for _, label := range zoneLabels {
		value, has := node.Labels[label.key]
		zoned = zoned || has
		if !has {
			value, has = node.Labels[label.successor]
		}
		// A regional disk lists its zones with "__" between them.
		if allowed := v.Labels[label.key]; allowed != "" && (!has || !slices.Contains(strings.Split(allowed, "__"), value)) {
			shared = false
		}
	}
	return shared || !zoned
}

// livesOn reports whether the volume's affinity singles out node.
func (v *volume) livesOn(cluster *view.View, node *view.Node) bool {
	return cluster.LocalNodeOf(v.Volume) == node && v.reaches(node)
}
