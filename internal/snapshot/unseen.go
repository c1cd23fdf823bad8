package snapshot

import (
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// laterSections names the resources behind each section that the first files of the format lack.
var laterSections = map[string][]string{
	"jobs":         {"jobs"},
	"owners":       {"cronjobs", "replicasets", "statefulsets"},
	"webhooks":     {"mutatingwebhookconfigurations", "validatingwebhookconfigurations"},
	"attachLimits": {"csinodes"},
	"deviceSlices": {"deviceclasses", "resourceclaims", "resourceclaimtemplates", "resourceslices"},
}

// noteAbsent keeps what a file's writer never read from passing for something that the cluster lacked.
func noteAbsent(v *view.View, present map[string]bool) {
	for section, kinds := range laterSections {
		if !present[section] {
			v.Unseen = append(v.Unseen, kinds...)
		}
	}
	slices.Sort(v.Unseen)
	if v.Unseen = slices.Compact(v.Unseen); !present["owners"] {
		inferOperators(v)
	}
}

// inferOperators takes an owner of a kind that Kubernetes lacks for a custom resource.
func inferOperators(v *view.View) {
	builtIn := []string{"", "DaemonSet", "Deployment", "Job", "Node", "Pod", "ReplicaSet", "ReplicationController", "StatefulSet"}
	for _, pod := range slices.Collect(v.Pods()) {
		if !slices.Contains(builtIn, pod.Workload.Kind) {
			operated := *pod
			operated.Operator = &view.Owner{Kind: pod.Workload.Kind, Name: pod.Workload.Name, Custom: true}
			v.SetPod(&operated)
		}
	}
}
