package snapshot

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/internal/view"
)

var (
	friday   = time.Date(2026, time.March, 6, 17, 0, 0, 0, time.UTC)
	checkout = view.Key{Namespace: "shop", Name: "checkout"}
	onePod   = view.Key{Namespace: "shop", Name: "checkout-7d9f-abcde"}
)

// sample sets every field of a View, likely or not. testdata/v1.json holds the same.
func sample() *Snapshot {
	v := view.New()
	app := map[string]string{"app": "checkout"}
	amounts := view.Resources{MilliCPU: 500, Memory: 1 << 30, Storage: 2 << 30, Pods: 1, Extended: map[corev1.ResourceName]int64{"nvidia.com/gpu": 1}}
	needs := &view.Needs{
		Requests: amounts, NodeSelector: map[string]string{"pool": "workers"}, Claims: []string{"checkout"},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: app}, NamespaceSelector: &metav1.LabelSelector{}},
		}}},
		Tolerations: []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}},
		Spread:      []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule}},
		HostPorts:   []corev1.ContainerPort{{HostPort: 443, ContainerPort: 8443}},
	}
	v.SetNode(&view.Node{
		Name: "worker-1", UID: "0b1d", Version: 1<<60 + 1, Created: friday.AddDate(0, 0, -5), Machine: "kube-w1", BootID: "77aa",
		Labels: map[string]string{"pool": "workers"}, Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}},
		Allocatable: amounts.Plus(amounts), Ready: true, Marks: view.Cordon | view.Shields, Ours: view.Cordon, ControlPlane: true,
	})
	v.SetPod(&view.Pod{
		Key: onePod, UID: "9e2f", Node: "worker-1", Workload: view.Workload{Kind: "Deployment", Key: checkout}, Labels: app, Needs: needs,
		Created: friday.Add(-time.Hour), Startup: 12 * time.Second, Grace: 45 * time.Second, StopBy: friday.Add(time.Second), Detached: "7d9f",
		Ready: true, Pending: true, Failing: true, Daemon: true, Protected: true, EmptyDir: true,
	})
	v.SetPod(&view.Pod{Key: view.Key{Namespace: "shop", Name: "debug"}, Needs: &view.Needs{}})
	v.SetBudget(view.DisruptionBudget{
		Key: checkout, Version: 4, Selector: labels.SelectorFromSet(app), MinAvailable: new(intstr.FromString("50%")),
		MaxUnavailable: new(intstr.FromInt32(1)), AlwaysAllowUnhealthy: true, Stale: true, Allowed: 1, Healthy: 3, Desired: 2, Expected: 4,
		Granted: map[string]metav1.Time{onePod.Name: {Time: friday}},
	})
	v.SetBudget(view.DisruptionBudget{Key: view.Key{Namespace: "shop", Name: "all"}, Selector: labels.Everything()})
	v.SetBudget(view.DisruptionBudget{Key: view.Key{Namespace: "shop", Name: "none"}, Selector: labels.Nothing()})
	v.DaemonSets[view.Key{Namespace: "kube-system", Name: "agent"}] = view.DaemonSet{Needs: &view.Needs{Requests: view.Resources{Pods: 1}}}
	v.Deployments[checkout] = view.Deployment{Replicas: 4, Recreate: true}
	v.Claims[checkout] = view.Claim{Volume: "disk", Shared: true}
	v.Volumes["disk"] = view.Volume{Labels: map[string]string{corev1.LabelTopologyZone: "east"}, Local: true, Nodes: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: corev1.NodeSelectorOpExists}}}},
	}}
	v.Attachments["worker-1"] = map[string]string{"csi-1": "disk"}
	v.Namespaces["shop"] = map[string]string{"team": "retail"}
	v.ConfigPools["worker"] = view.ConfigPool{Nodes: labels.SelectorFromSet(labels.Set{"node-role.kubernetes.io/worker": ""}), Updating: true}
	v.HealthChecks[checkout] = view.HealthCheck{Paused: true, Ours: true}
	v.UpdateConfig = map[string]string{"drain_timeout_seconds": "120"}
	v.Unseen = []string{"volumeattachments"}
	return &Snapshot{View: v, Taken: friday, Cluster: "https://prod.example:6443", UpdateTime: 4*time.Minute + 30*time.Second}
}
