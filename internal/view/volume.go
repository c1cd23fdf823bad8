package view

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Claim is a PersistentVolumeClaim.
type Claim struct {
	// Volume is empty while the claim is unbound.
	Volume string
	Labels map[string]string
	// Shared is set when pods on two nodes can mount it at once.
	Shared bool
	// Ephemeral is set for a claim that is deleted with its pod.
	Ephemeral bool
}

// Volume is a PersistentVolume.
type Volume struct {
	// Nodes selects where it can be used; nil for anywhere.
	Nodes  *corev1.NodeSelector
	Labels map[string]string
	// Local is set for data that lives on one node's disk.
	Local bool
	// Driver is the CSI driver, if it has one.
	Driver string
}

// ClaimOf converts a PersistentVolumeClaim.
func ClaimOf(c *corev1.PersistentVolumeClaim) Claim {
	modes, owner := c.Spec.AccessModes, metav1.GetControllerOfNoCopy(c)
	return Claim{
		Volume: c.Spec.VolumeName,
		Labels: c.Labels,
		Shared: slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany),
		// A StatefulSet too may hand a claim to a pod, but does not name it after the pod.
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

// HomeOf returns the node that a volume's affinity singles out, or nil.
func (v *View) HomeOf(volume Volume) *Node {
	if volume.Nodes == nil {
		return nil
	}
	terms := volume.Nodes.NodeSelectorTerms
	if len(terms) == 1 {
		if node, named := v.namedBy(&terms[0], volume.Local); named {
			return node
		}
	}
	if !volume.Local {
		return nil
	}
	var home *Node
	selector := nodeaffinity.NewLazyErrorNodeSelector(volume.Nodes)
	for _, node := range v.nodes {
		if matches, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}}); !matches {
			continue
		}
		if home != nil {
			return nil
		}
		home = node
	}
	return home
}

// namedBy reports whether a term asks for one node, by its name or by a label that no other has. The node may be gone.
func (v *View) namedBy(term *corev1.NodeSelectorTerm, local bool) (home *Node, named bool) {
	for _, r := range term.MatchFields {
		if r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
			return v.Node(r.Values[0]), true
		}
	}
	for _, r := range term.MatchExpressions {
		// A zone with one node is no reason to call a network disk local.
		wide := strings.HasSuffix(r.Key, "zone") || strings.HasSuffix(r.Key, "region")
		if r.Operator != corev1.NodeSelectorOpIn || len(r.Values) != 1 || wide && !local {
			continue
		}
		switch places := v.Topology(r.Key).Labelled(r.Values[0]); len(places) {
		case 0:
			return nil, true
		case 1:
			return v.nodes[places[0]], true
		}
	}
	return nil, false
}

// LocalVolume is a bound PersistentVolume whose data is on one node's disk.
type LocalVolume struct {
	Name  string
	Claim Key
}

// LocalVolumes returns, by node name, the data that would be lost with each machine, mounted or not.
// It reads every claim, so keep the result.
func (v *View) LocalVolumes() map[string][]LocalVolume {
	byNode := map[string][]LocalVolume{}
	for key, claim := range v.Claims {
		volume := v.Volumes[claim.Volume]
		if claim.Ephemeral {
			continue
		}
		if home := v.HomeOf(volume); home != nil {
			byNode[home.Name] = append(byNode[home.Name], LocalVolume{claim.Volume, key})
		} else if volume.Local && volume.Nodes == nil {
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

// nodesUsing names the nodes whose pods mount a claim, which is all that tells where a bare hostPath is.
func (v *View) nodesUsing(claim Key) []string {
	var nodes []string
	for c := range v.candidates(claim.Namespace, nil) {
		for _, pod := range c.pods {
			if pod.Node != "" && slices.Contains(pod.Needs.Claims, claim.Name) && !slices.Contains(nodes, pod.Node) {
				nodes = append(nodes, pod.Node)
			}
		}
	}
	return nodes
}
