package medley

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Namespaces returns the namespaces of every drawn cluster.
func Namespaces() []*corev1.Namespace {
	var all []*corev1.Namespace
	for _, name := range namespaces {
		labels := map[string]string{corev1.LabelMetadataName: name, "team": name + "-team"}
		all = append(all, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	}
	return all
}

// confinement is a way in which a volume is kept to some nodes.
type confinement struct {
	labels     map[string]string
	key, value string
}

var confinements = map[string]confinement{
	"anywhere":      {},
	"zone-affinity": {key: corev1.LabelTopologyZone, value: "zone-a"},
	"node-affinity": {key: corev1.LabelHostname, value: nodeName(1)},
	"zone-label":    {labels: map[string]string{corev1.LabelTopologyZone: "zone-b"}},
	"regional":      {labels: map[string]string{corev1.LabelFailureDomainBetaZone: "zone-a__zone-c"}},
}

func claimNames() []string { return slices.Sorted(maps.Keys(confinements)) }

// Volumes returns the volumes of every drawn cluster, and the claim of each.
func Volumes() (volumes []*corev1.PersistentVolume, claims []*corev1.PersistentVolumeClaim) {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	for _, namespace := range namespaces {
		for _, name := range claimNames() {
			c := confinements[name]
			volume := &corev1.PersistentVolume{
				ObjectMeta: metav1.ObjectMeta{Name: namespace + "-" + name, Labels: c.labels},
				Spec:       corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes},
			}
			volume.Spec.NFS = &corev1.NFSVolumeSource{Server: "files.invalid", Path: "/"}
			if c.key != "" {
				volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{nodeTerm(c.key, corev1.NodeSelectorOpIn, c.value)},
				}}
			}
			volumes = append(volumes, volume)
			claims = append(claims, &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
				Spec: corev1.PersistentVolumeClaimSpec{
					VolumeName: volume.Name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
				},
			})
		}
	}
	return volumes, claims
}
