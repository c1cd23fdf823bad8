// Package medley draws small clusters that use every scheduling constraint. Names and labels come
// from short lists, so that the constraints often bear on each other.
package medley

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/sandbox/machine"
)

const (
	mostNodes = 6
	gpu       = "example.com/gpu"
	rackLabel = "rack"
)

var (
	zones      = []string{"zone-a", "zone-b", "zone-c"}
	pools      = []string{"blue", "green"}
	apps       = []string{"web", "db", "cache"}
	namespaces = []string{"shop", "bank"}
)

// Dice returns a number from 0 to below sides. A seeded rand.Rand's IntN is one.
type Dice func(sides int) int

// Rapid returns dice whose throws rapid can shrink.
func Rapid(t *rapid.T) Dice {
	// rapid favours small numbers; scattering them keeps the odds even, and 0 is still the simplest.
	return func(sides int) int { return int(rapid.Uint32().Draw(t, "throw") * 2654435761 >> 8 % uint32(sides)) }
}

func (d Dice) oneIn(n int) bool { return d(n) == n-1 }

// Pick returns one of choices.
func Pick[T any](d Dice, choices ...T) T { return choices[d(len(choices))] }

// Cluster is nodes, and pods that are bound to them whether or not they fit.
type Cluster struct {
	Nodes []*corev1.Node
	Pods  []*corev1.Pod
}

// Cluster draws two to six nodes with up to three pods each.
func (d Dice) Cluster() Cluster {
	var c Cluster
	for i := range 2 + d(mostNodes-1) {
		node := d.Node(nodeName(i))
		c.Nodes = append(c.Nodes, node)
		for j := range d(4) {
			pod := d.Pod(fmt.Sprintf("pod-%d-%d", i, j))
			pod.Spec.NodeName = node.Name
			c.Pods = append(c.Pods, pod)
		}
	}
	return c
}

func nodeName(i int) string { return fmt.Sprintf("node-%d", i) }

// NodeName draws a name that a drawn cluster may have.
func (d Dice) NodeName() string { return nodeName(d(mostNodes)) }

// Node draws a node.
func (d Dice) Node(name string) *corev1.Node {
	spec := machine.Spec{
		Name: name, BootID: "boot-" + name, Off: d.oneIn(14),
		Labels: map[string]string{"pool": Pick(d, pools...), "generation": Pick(d, "3", "4", "5")},
		Allocatable: corev1.ResourceList{
			corev1.ResourceCPU:              resource.MustParse(Pick(d, "8", "4", "3")),
			corev1.ResourceMemory:           resource.MustParse(Pick(d, "16Gi", "8Gi", "6Gi")),
			corev1.ResourceEphemeralStorage: resource.MustParse(Pick(d, "100Gi", "10Gi")),
			corev1.ResourcePods:             resource.MustParse(Pick(d, "110", "110", "110", "4")),
			gpu:                             resource.MustParse(Pick(d, "0", "2")),
		},
	}
	if !d.oneIn(10) {
		spec.Labels[corev1.LabelTopologyZone] = Pick(d, zones...)
	}
	if !d.oneIn(4) {
		spec.Labels[rackLabel] = Pick(d, "1", "2")
	}
	if d.oneIn(4) {
		effect := Pick(d, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
		spec.Taints = []corev1.Taint{{Key: "dedicated", Value: Pick(d, apps...), Effect: effect}}
	}
	node := spec.Node()
	if d.oneIn(10) {
		node.Spec.Unschedulable = true
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

// View indexes the cluster, with its Namespaces and Volumes.
func (c Cluster) View() *view.View {
	v := view.New()
	for _, namespace := range Namespaces() {
		v.Namespaces[namespace.Name] = namespace.Labels
	}
	volumes, claims := Volumes()
	for i, claim := range claims {
		v.Volumes[volumes[i].Name] = view.VolumeOf(volumes[i])
		v.VolumeClaims[view.Key{Namespace: claim.Namespace, Name: claim.Name}] = view.VolumeClaimOf(claim)
	}
	for _, node := range c.Nodes {
		v.SetNode(view.NodeOf(node))
	}
	for _, pod := range c.Pods {
		v.SetPod(view.PodOf(pod))
	}
	return v
}
