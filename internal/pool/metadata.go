package pool

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// DroppedMetadata is the labels and taints that were removed from a pool and may still be on its
// Nodes. A provider that does not remove them from Nodes itself stores this on the pool.
type DroppedMetadata struct {
	DroppedLabels map[string]string `json:"droppedLabels,omitempty"`
	DroppedTaints []corev1.Taint    `json:"droppedTaints,omitempty"`
}

// TrackDropped adds what a change to the pool removes, and forgets what it puts back.
func (d *DroppedMetadata) TrackDropped(before, after NodeMetadata) {
	d.DroppedLabels = WithoutKeys(labels.Merge(d.DroppedLabels, before.Labels), labels.Set(after.Labels).Has)
	d.DroppedTaints = WithoutTaints(append(without(d.DroppedTaints, before.Taints), before.Taints...), after.Taints)
}

// Dropped returns the value for Observed.Dropped.
func (d *DroppedMetadata) Dropped() NodeMetadata {
	return NodeMetadata{d.DroppedLabels, d.DroppedTaints}
}

// WithoutKeys returns a copy without the keys that match, or nil if none is left.
func WithoutKeys(entries map[string]string, matches func(key string) bool) map[string]string {
	left := maps.Clone(entries)
	if maps.DeleteFunc(left, func(key, _ string) bool { return matches(key) }); len(left) == 0 {
		return nil
	}
	return left
}

// WithoutTaints returns the taints whose key and effect match none of the others.
func WithoutTaints(taints, others []corev1.Taint) (left []corev1.Taint) {
	for _, taint := range taints {
		if !slices.ContainsFunc(others, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			left = append(left, taint)
		}
	}
	return left
}

// SpecTaints is the inverse of TaintsOf.
func SpecTaints(taints []corev1.Taint) (converted []v1alpha1.Taint) {
	for _, t := range taints {
		converted = append(converted, v1alpha1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return converted
}

// UnlessDeleting returns nil for a pool that is being deleted. O may be nil.
func (o *Observed) UnlessDeleting() *Observed {
	if !o.Exists() {
		return nil
	}
	return o
}
