package view

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Resources is an amount of each schedulable resource. Values are never changed in place,
// so they can be shared.
type Resources struct {
	MilliCPU int64 `json:"milliCPU,omitempty"`
	Memory   int64 `json:"memory,omitempty"`
	Storage  int64 `json:"storage,omitempty"`
	Pods     int64 `json:"pods,omitempty"`
	// Extended holds GPUs, huge pages and the like; it is nil for most pods.
	Extended map[corev1.ResourceName]int64 `json:"extended,omitempty"`
}

// ResourcesOf converts a resource list.
func ResourcesOf(list corev1.ResourceList) Resources {
	var r Resources
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			r.MilliCPU = quantity.MilliValue()
		case corev1.ResourceMemory:
			r.Memory = quantity.Value()
		case corev1.ResourceEphemeralStorage:
			r.Storage = quantity.Value()
		case corev1.ResourcePods:
			r.Pods = quantity.Value()
		default:
			if quantity.IsZero() {
				continue
			}
			if r.Extended == nil {
				r.Extended = map[corev1.ResourceName]int64{}
			}
			r.Extended[name] = quantity.Value()
		}
	}
	return r
}

// Plus returns the sum of r and other.
func (r Resources) Plus(other Resources) Resources { return r.combine(other, 1) }

// Minus returns r less other.
func (r Resources) Minus(other Resources) Resources { return r.combine(other, -1) }

func (r Resources) combine(other Resources, sign int64) Resources {
	r.MilliCPU += sign * other.MilliCPU
	r.Memory += sign * other.Memory
	r.Storage += sign * other.Storage
	r.Pods += sign * other.Pods
	if len(other.Extended) > 0 {
		extended := make(map[corev1.ResourceName]int64, len(r.Extended)+1)
		maps.Copy(extended, r.Extended)
		for name, amount := range other.Extended {
			// Drop zeros, so that equal sums are equal maps.
			if extended[name] += sign * amount; extended[name] == 0 {
				delete(extended, name)
			}
		}
		r.Extended = extended
	}
	return r
}

// Insufficient names a resource of which r has less than wanted asks for, or returns "".
func (r Resources) Insufficient(wanted Resources) corev1.ResourceName {
	switch {
	case wanted.Pods > 0 && wanted.Pods > r.Pods:
		return corev1.ResourcePods
	case wanted.MilliCPU > 0 && wanted.MilliCPU > r.MilliCPU:
		return corev1.ResourceCPU
	case wanted.Memory > 0 && wanted.Memory > r.Memory:
		return corev1.ResourceMemory
	case wanted.Storage > 0 && wanted.Storage > r.Storage:
		return corev1.ResourceEphemeralStorage
	}
	var first corev1.ResourceName
	for name, amount := range wanted.Extended {
		if amount > 0 && amount > r.Extended[name] && (first == "" || name < first) {
			first = name
		}
	}
	return first
}
