package view

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// VolumeClaim is a PersistentVolumeClaim.
type VolumeClaim struct {
	// Volume is empty while the claim is unbound.
	Volume string            `json:"volume,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Shared is set when pods on two nodes can mount it at once.
	Shared bool `json:"shared,omitempty"`
	// Ephemeral is set for a claim that is deleted with its pod.
	Ephemeral bool `json:"ephemeral,omitempty"`
}

// Volume is a PersistentVolume.
type Volume struct {
	// Nodes selects where it can be used; nil for anywhere.
	Nodes  *corev1.NodeSelector `json:"nodes,omitempty"`
	Labels map[string]string    `json:"labels,omitempty"`
	// Local is set for data that lives on one node's disk.
	Local bool `json:"local,omitempty"`
	// Driver is the CSI driver, if it has one.
	Driver string `json:"driver,omitempty"`
}

// VolumeClaimOf converts a PersistentVolumeClaim.
func VolumeClaimOf(c *corev1.PersistentVolumeClaim) VolumeClaim {
	modes, owner := c.Spec.AccessModes, metav1.GetControllerOfNoCopy(c)
	return VolumeClaim{
		Volume: c.Spec.VolumeName,
		Labels: c.Labels,
		Shared: slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany),
		// A StatefulSet can also make a pod the owner of a claim, but does not name the claim after the pod.
		Ephemeral: owner != nil && owner.Kind == "Pod" && strings.HasPrefix(c.Name, owner.Name+"-"),
	}
}

// VolumeOf converts a PersistentVolume.
func VolumeOf(p *corev1.PersistentVolume) Volume {
	volume := Volume{Labels: p.Labels, Local: p.Spec.Local != nil || p.Spec.HostPath != nil, Driver: driverOf(&p.Spec.PersistentVolumeSource)}
	if p.Spec.NodeAffinity != nil {
		volume.Nodes = p.Spec.NodeAffinity.Required
	}
	return volume
}

// LocalNodeOf returns the only node that holds a volume, or nil.
func (v *View) LocalNodeOf(volume Volume) *Node {
	if local := v.localNodesOf(volume); len(local) == 1 {
		return local[0]
	}
	return nil
}

// localNodesOf returns the nodes whose disks hold a volume: those that its affinity lists, which are
// several for a replicated volume. A network volume has none.
func (v *View) localNodesOf(volume Volume) []*Node {
	if volume.Nodes == nil {
		return nil
	}
	var local []*Node
	for i := range volume.Nodes.NodeSelectorTerms {
		term := &volume.Nodes.NodeSelectorTerms[i]
		nodes, named := v.namedBy(term)
		switch {
		case named:
		case volume.Local:
			nodes = v.matching(term)
		default:
			return nil
		}
		local = append(local, nodes...)
	}
	slices.SortFunc(local, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(local)
}

// namedBy reports whether a term lists nodes, by name or by a label that stands for one, and returns those that exist.
func (v *View) namedBy(term *corev1.NodeSelectorTerm) (nodes []*Node, named bool) {
	for _, r := range term.MatchFields {
		if r.Operator == corev1.NodeSelectorOpIn {
			for _, name := range r.Values {
				nodes = append(nodes, v.Node(name))
			}
			return without(nodes, nil), true
		}
	}
	for _, r := range term.MatchExpressions {
		if r.Operator != corev1.NodeSelectorOpIn || !v.namesNodes(r.Key) {
			continue
		}
		for _, value := range r.Values {
			for _, place := range v.Topology(r.Key).Labelled(value) {
				nodes = append(nodes, v.nodes[place])
			}
		}
		return nodes, true
	}
	return nil, false
}

// namesNodes reports whether each value of a label identifies one node. A zone never does, even if it has only one.
func (v *View) namesNodes(key string) bool {
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(strings.ToLower(key), suffix) })
	}
	return endsIn("hostname", "node", "nodename") || !endsIn("zone", "region", "location", "datacenter") && v.Topology(key).distinct
}

func (v *View) matching(term *corev1.NodeSelectorTerm) []*Node {
	selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{*term}})
	return slices.DeleteFunc(slices.Clone(v.nodes), func(node *Node) bool {
		matches, _ := selector.Match(node.Stub())
		return !matches
	})
}

// LocalVolume is a bound PersistentVolume whose data is on a node's own disk.
type LocalVolume struct {
	Name  string
	Claim Key
}

// LocalVolumes returns, by node name, the data that would be lost with each machine, mounted or not.
// It reads every claim, so keep the result.
func (v *View) LocalVolumes() map[string][]LocalVolume {
	byNode := map[string][]LocalVolume{}
	for key, claim := range v.VolumeClaims {
		volume := v.Volumes[claim.Volume]
		if claim.Ephemeral {
			continue
		}
		for _, home := range v.localNodesOf(volume) {
			byNode[home.Name] = append(byNode[home.Name], LocalVolume{claim.Volume, key})
		}
		if volume.Local && volume.Nodes == nil {
			for _, node := range v.nodesUsing(key) {
				byNode[node] = append(byNode[node], LocalVolume{claim.Volume, key})
			}
		}
	}
	for _, volumes := range byNode {
		slices.SortFunc(volumes, func(a, b LocalVolume) int { return cmp.Compare(a.Name, b.Name) })
	}
	return byNode
}

// nodesUsing names the nodes whose pods mount a claim. Nothing else locates a hostPath volume without node affinity.
func (v *View) nodesUsing(claim Key) []string {
	var nodes []string
	for c := range v.candidates(claim.Namespace, nil) {
		for _, pod := range c.pods {
			if pod.Node != "" && slices.Contains(pod.Needs.VolumeClaims, claim.Name) && !slices.Contains(nodes, pod.Node) {
				nodes = append(nodes, pod.Node)
			}
		}
	}
	return nodes
}

// attachLimitsOf returns how many volumes each CSI driver can attach to a node, for the drivers that have a limit.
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
func (s *Objects) AttachLimit(node *Node, driver string) (limit int, limited bool) {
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

// VolumeClaimCount is how many volumes a pod mounts through claims.
func (n *Needs) VolumeClaimCount() int { return len(n.VolumeClaims) + len(n.EphemeralVolumes) }

// VolumeClaimCount sums that of the node's pods, and so counts a shared volume for each pod.
func (n *Node) VolumeClaimCount() int { return n.nodePods.claims }

// VolumeName returns the PersistentVolume behind one of a pod's VolumeClaimCount claims; "" if it has none.
func (s *Objects) VolumeName(pod *Pod, claim int) string {
	needs := pod.Needs
	if claim < len(needs.VolumeClaims) {
		return s.VolumeClaims[Key{pod.Namespace, needs.VolumeClaims[claim]}].Volume
	}
	return s.VolumeClaims[Key{pod.Namespace, pod.Name + "-" + needs.EphemeralVolumes[claim-len(needs.VolumeClaims)]}].Volume
}
