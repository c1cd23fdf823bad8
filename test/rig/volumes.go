package rig

import (
	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/sandbox/workload"
)

// BindLocal makes a local volume on a node, with a claim that no pod mounts, and returns the name of both.
func (r *Rig) BindLocal(node string) string {
	r.T.Helper()
	name, host := "data-"+node, r.Node(node).Labels[corev1.LabelHostname]
	r.Check(workload.Bind(r.T.Context(), r.Plane.Client, name, corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/data"}},
		NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{workload.OnHost(host)}}},
	}))
	return name
}
