package forecast

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/view"
)

const (
	zoneLabel = corev1.LabelTopologyZone
	gpu       = "example.com/gpu"
)

// fixture builds small views by hand.
type fixture struct{ *view.View }

// fixtureOf has nodes n0, n1 and so on, of 8 CPUs, in zones z0 to z2.
func fixtureOf(nodes int) fixture {
	s := fixture{view.New()}
	for i := range nodes {
		name := fmt.Sprintf("n%d", i)
		s.SetNode(&view.Node{
			Name: name, UID: "uid-" + name, Version: 1, Ready: true, BootID: "first",
			Labels:      map[string]string{corev1.LabelHostname: name, zoneLabel: fmt.Sprintf("z%d", i%3)},
			Allocatable: view.Resources{MilliCPU: 8000, Memory: 32 << 30, Pods: 110},
		})
	}
	return s
}

func (s fixture) editNode(name string, edit func(*view.Node)) {
	node := *s.Node(name)
	edit(&node)
	node.Version++
	s.SetNode(&node)
}

// withMachines puts a provider's outdated machine behind each node.
func (s fixture) withMachines() fixture {
	var machines []view.Machine
	for i := range s.Nodes() {
		node := s.Nodes()[i]
		s.editNode(node.Name, func(n *view.Node) { n.Machine = "m-" + n.Name })
		group := node.Labels[zoneLabel] + node.Labels["gpu"]
		machines = append(machines, view.Machine{ID: "m-" + node.Name, Group: group, Labels: node.Labels, Version: "1", Outdated: true})
	}
	s.SetMachines(machines)
	return s
}

// app adds a Deployment with a ready pod of one CPU on each of the nodes, which spaces separate.
func (s fixture) app(name, nodes string, edits ...func(*view.Pod)) {
	key := view.Key{Namespace: "shop", Name: name}
	for i, node := range strings.Fields(nodes) {
		pod := &view.Pod{
			Key: view.Key{Namespace: "shop", Name: fmt.Sprintf("%s-%d", name, i)}, UID: fmt.Sprintf("uid-%s-%d", name, i), Node: node,
			Workload: view.Workload{Kind: "Deployment", Key: key}, Labels: map[string]string{"app": name},
			Needs:   &view.Needs{Requests: view.Resources{MilliCPU: 1000, Pods: 1}},
			Created: epoch.Add(-time.Hour), Startup: 2 * time.Second, Grace: time.Second, Ready: true,
		}
		for _, edit := range edits {
			edit(pod)
		}
		s.SetPod(pod)
		if pod.Workload.Kind == "Deployment" {
			s.Deployments[key] = view.Deployment{Replicas: i + 1}
		}
	}
}

// budget adds a disruption budget that lets this many of an app's pods be down.
func (s fixture) budget(name, app string, down int) {
	key := view.Key{Namespace: "shop", Name: name}
	s.SetBudget(view.DisruptionBudget{Key: key, Version: 1, Selector: labels.SelectorFromSet(labels.Set{"app": app})})
	b := s.Budget(key)
	for range b.Pods() {
		b.Expected++
	}
	b.Healthy, b.Desired = b.HealthyPods(), max(b.Expected-down, 0)
	b.Allowed = max(b.Healthy-b.Desired, 0)
}

func cpus(n int64) func(*view.Pod) { return func(p *view.Pod) { p.Needs.Requests.MilliCPU = n * 1000 } }
func bare(p *view.Pod)             { p.Workload = view.Workload{} }
func stateful(p *view.Pod)         { p.Workload.Kind = "StatefulSet" }
func protected(p *view.Pod)        { p.Protected, p.Workload.Kind = true, "Job" }
func daemon(p *view.Pod)           { p.Daemon, p.Workload.Kind = true, "DaemonSet" }

func apart(p *view.Pod) {
	p.Needs.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels},
		}},
	}}
}

func tolerant(p *view.Pod) {
	p.Needs.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}
func scratch(p *view.Pod) { p.EmptyDir = true }
func pinned(p *view.Pod)  { p.Needs.NodeSelector = map[string]string{corev1.LabelHostname: p.Node} }

// ownedBy makes a custom resource of this kind the pod's controller.
func ownedBy(kind string) func(*view.Pod) {
	return func(p *view.Pod) {
		p.Workload.Kind, p.Operator = kind, &view.Owner{Kind: kind, Name: p.Workload.Name, Custom: true}
	}
}

func inShop(name string) view.Key { return view.Key{Namespace: "shop", Name: name} }

func (s fixture) job(name, nodes string, retries int) {
	s.app(name, nodes, func(p *view.Pod) { p.Workload.Kind = "Job" })
	s.Jobs[inShop(name)] = view.Job{UID: name, Retries: retries}
}

// localVolume adds a claim, and the volume on a node's disk to which it is bound. Both have this name.
func (s fixture) localVolume(name, node string) {
	s.VolumeClaims[inShop(name)] = view.VolumeClaim{Volume: name}
	s.Volumes[name] = view.Volume{Local: true, Nodes: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
}

func mounts(claim string) func(*view.Pod) {
	return func(p *view.Pod) { p.Needs.VolumeClaims = []string{claim} }
}

// nodeAgent adds an operator's pod for one node, under a budget of its own that allows nothing.
func (s fixture) nodeAgent(node string) {
	s.app("agent-"+node, node, ownedBy("Agent"), cpus(0), func(p *view.Pod) { p.NodeBound = true })
	s.budget("agent-"+node, "agent-"+node, 0)
}

// vm adds a pod that its operator migrates when a webhook refuses its eviction.
func (s fixture) vm(name, node string) {
	s.app(name, node, ownedBy("VM"), scratch)
	s.SetWebhooks("vms", []view.Webhook{{Name: "vms.example.test", Namespaces: labels.Everything(), Objects: labels.Everything()}})
}

// disks adds an operator's Deployment for each of the nodes, pinned to it, and one budget that lets one be down.
func (s fixture) disks(nodes string) {
	for node := range strings.FieldsSeq(nodes) {
		s.app("osd-"+node, node, pinned, cpus(0), func(p *view.Pod) { p.Labels = map[string]string{"app": "osd"} })
		s.SetOwner(view.Workload{Kind: "Deployment", Key: inShop("osd-" + node)}, view.Owner{Kind: "Storage", Name: "disks", Custom: true})
	}
	s.budget("osd", "osd", 1)
}
