package cluster

import corev1 "k8s.io/api/core/v1"

// objectPatch is a JSON merge patch.
type objectPatch struct {
	Metadata metadataPatch  `json:"metadata"`
	Spec     *nodeSpecPatch `json:"spec,omitempty"`
}

// metadataPatch removes the keys whose value is nil. UID and ResourceVersion are preconditions.
type metadataPatch struct {
	UID             string             `json:"uid,omitempty"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
}

type nodeSpecPatch struct {
	Unschedulable *bool `json:"unschedulable,omitempty"`
	// Taints replaces the whole list, which the version in the patch makes safe.
	Taints []corev1.Taint `json:"taints"`
}

func changedKeys(before, after map[string]string) map[string]*string {
	changed := map[string]*string{}
	for key := range before {
		if _, kept := after[key]; !kept {
			changed[key] = nil
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			changed[key] = &value
		}
	}
	return changed
}
