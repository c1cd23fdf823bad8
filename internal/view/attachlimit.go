package view

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// attachLimitsOf returns how many volumes each CSI driver can attach to a CSINode's node, for those that say.
func attachLimitsOf(n *storagev1.CSINode) map[string]int {
	limits := map[string]int{}
	for _, driver := range n.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	return limits
}

// AttachLimit returns how many volumes of a CSI driver a node of the View can have, if that is limited.
func (s *Surroundings) AttachLimit(node *Node, driver string) (limit int, limited bool) {
	limit, limited = s.AttachLimits[node.model][driver]
	return limit, limited
}

// driverOf names a volume's CSI driver, or the one to which its built-in plugin has been migrated.
func driverOf(source *corev1.PersistentVolumeSource) string {
	switch {
	case source.CSI != nil:
		return source.CSI.Driver
	case source.AWSElasticBlockStore != nil:
		return "ebs.csi.aws.com"
	case source.GCEPersistentDisk != nil:
		return "pd.csi.storage.gke.io"
	case source.AzureDisk != nil:
		return "disk.csi.azure.com"
	case source.Cinder != nil:
		return "cinder.csi.openstack.org"
	case source.VsphereVolume != nil:
		return "csi.vsphere.vmware.com"
	}
	return ""
}

// ClaimCount is how many volumes a pod mounts through claims.
func (n *Needs) ClaimCount() int { return len(n.Claims) + len(n.EphemeralVolumes) }

// ClaimCount sums that of the node's pods, and so counts a shared volume for each pod.
func (n *Node) ClaimCount() int { return n.residents.claims }

// VolumeName returns the PersistentVolume behind one of a pod's ClaimCount claims; "" if it has none.
func (s *Surroundings) VolumeName(pod *Pod, claim int) string {
	needs := pod.Needs
	if claim < len(needs.Claims) {
		return s.Claims[Key{pod.Namespace, needs.Claims[claim]}].Volume
	}
	return s.Claims[Key{pod.Namespace, pod.Name + "-" + needs.EphemeralVolumes[claim-len(needs.Claims)]}].Volume
}
