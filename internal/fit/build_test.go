package fit

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/view"
)

const (
	host = corev1.LabelHostname
	zone = corev1.LabelTopologyZone
)

// node has 4 CPUs and 16 GiB.
func node(name, inZone string, edits ...func(*view.Node)) *view.Node {
	n := &view.Node{
		Name: name, Ready: true, Labels: map[string]string{host: name, zone: inZone},
		Allocatable: view.Resources{MilliCPU: 4000, Memory: 16 << 30, Pods: 110},
	}
	for _, edit := range edits {
		edit(n)
	}
	return n
}

func labelled(key, value string) func(*view.Node) {
	return func(n *view.Node) { n.Labels[key] = value }
}

func taintedBy(key string, effect corev1.TaintEffect) func(*view.Node) {
	return func(n *view.Node) { n.Taints = append(n.Taints, corev1.Taint{Key: key, Value: "true", Effect: effect}) }
}

func underCordon(n *view.Node) { n.Marks |= view.Cordon }

// replica is a pod of Deployment app that asks for a tenth of a CPU.
func replica(app string, index int, on string, edits ...func(*view.Pod)) *view.Pod {
	pod := &view.Pod{
		Key:      view.Key{Namespace: "shop", Name: fmt.Sprintf("%s-%d", app, index)},
		Workload: view.Workload{Kind: "Deployment", Key: view.Key{Namespace: "shop", Name: app}},
		Node:     on, Ready: true, Labels: map[string]string{"app": app},
		Needs: &view.Needs{Requests: view.Resources{MilliCPU: 100, Memory: 128 << 20, Pods: 1}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func cpu(millicores int64) func(*view.Pod) {
	return func(p *view.Pod) { p.Needs.Requests.MilliCPU = millicores }
}

func selecting(labels map[string]string) func(*view.Pod) {
	return func(p *view.Pod) { p.Needs.NodeSelector = maps.Clone(labels) }
}

func ofApp(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func avoiding(app, key string) func(*view.Pod) {
	return func(p *view.Pod) {
		p.Needs.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: ofApp(app)}},
		}}
	}
}

func near(app, key string) func(*view.Pod) {
	return func(p *view.Pod) {
		p.Needs.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: ofApp(app)}},
		}}
	}
}

func spreadOver(key string) func(*view.Pod) {
	return func(p *view.Pod) {
		p.Needs.Spread = append(p.Needs.Spread, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: ofApp(p.Labels["app"]),
		})
	}
}

func onPort80(p *view.Pod) { p.Needs.HostPorts = []corev1.ContainerPort{{HostPort: 80}} }

func stopping(p *view.Pod) { p.StopBy = p.Created.AddDate(2000, 0, 0) }

func claiming(p *view.Pod) { p.Needs.VolumeClaims = []string{"data"} }

// addVolume binds the claim of claiming to a volume that only nodes with this label reach.
func addVolume(v *view.View, key, value string) {
	v.VolumeClaims[view.Key{Namespace: "shop", Name: "data"}] = view.VolumeClaim{Volume: "disk"}
	v.Volumes["disk"] = view.Volume{Nodes: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
	}}}}
}

func cluster(nodes []*view.Node, pods ...*view.Pod) *view.View {
	v := view.New()
	for _, n := range nodes {
		v.SetNode(n)
	}
	for _, pod := range pods {
		v.SetPod(pod)
	}
	return v
}

// threeNodes are a and b in the east, and c in the west.
func threeNodes() []*view.Node {
	return []*view.Node{node("a", "east"), node("b", "east"), node("c", "west")}
}

func evacuate(p *Planner, name string) *Unschedulable {
	return p.Evacuate(p.view.Node(name), p.view.Node(name).Pods(), nil)
}
