package pool

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
)

func (s *Shape) sizeField() string {
	if s.Unspread() {
		return totalField
	}
	return sizeField
}

func diffBounds(have, want *v1alpha1.Autoscaling) []Change {
	show := func(bounds *v1alpha1.Autoscaling) map[string]string {
		if bounds == nil {
			return nil
		}
		return map[string]string{"": fmt.Sprintf("%d to %d nodes", bounds.Min, bounds.Max)}
	}
	return DiffMaps(boundsField, show(have), show(want))
}

// DiffSize compares the sizes and the autoscaler's bounds.
func DiffSize(sized *Shape, observed *Observed) []Change {
	diff := diffBounds(observed.Bounds, sized.Bounds)
	if sized.PerZone != observed.PerZone {
		diff = append(diff, Change{sized.sizeField(), strconv.Itoa(observed.PerZone), strconv.Itoa(sized.PerZone)})
	}
	return diff
}

// Added shows settings as new.
func Added(prefix string, settings []Setting) []Change {
	var diff []Change
	for _, setting := range settings {
		diff = append(diff, Change{Field: prefix + setting.Field, To: setting.String()})
	}
	return diff
}

func diffProtection(have, want bool) []Change {
	switch {
	case want && !have:
		return []Change{{Field: protectionField, To: "true"}}
	case have && !want:
		return []Change{{Field: protectionField, From: "true"}}
	}
	return nil
}

// DiffLabels compares labels.
func DiffLabels(have, want map[string]string) []Change {
	show := func(labels map[string]string) map[string]string {
		shown := map[string]string{}
		for key, value := range labels {
			shown[key] = key + "=" + value
		}
		return shown
	}
	return DiffMaps(labelField, show(have), show(want))
}

// DiffTaints compares taints.
func DiffTaints(have, want []corev1.Taint) []Change {
	show := func(taints []corev1.Taint) map[string]string {
		shown := map[string]string{}
		for _, taint := range taints {
			shown[taint.Key+":"+string(taint.Effect)] = taint.ToString()
		}
		return shown
	}
	return DiffMaps(taintField, show(have), show(want))
}

// DiffMaps returns a change for each key whose value differs, in order of key.
func DiffMaps(field string, have, want map[string]string) []Change {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(have)), maps.Keys(want))
	slices.Sort(keys)
	var diff []Change
	for _, key := range slices.Compact(keys) {
		if have[key] != want[key] {
			diff = append(diff, Change{field, have[key], want[key]})
		}
	}
	return diff
}
