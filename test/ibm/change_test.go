package ibm_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func TestEveryDeclaredFieldIsReconciled(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Seed(ibmcloud.PoolSpec{
		Name: "web", SizePerZone: 1, Zones: w.Zones[:2], Labels: map[string]string{"stays": "1", "changes": "1", "goes": "1"},
		Taints: map[string]string{"value": "1:NoSchedule", "effect": "1:NoSchedule", "goes": "1:NoSchedule"},
	})
	spec := w.Spec(4, w.Zones[1:]...)
	spec.Labels = map[string]string{"stays": "1", "changes": "2", "comes": ""}
	spec.Taints = []v1alpha1.Taint{{Key: "value", Value: "2", Effect: "NoSchedule"}, {Key: "effect", Value: "1", Effect: "PreferNoSchedule"}}
	w.Must(0, w.on("apply --yes", "web", spec), "~ label: changes=1 → changes=2", "- taint: goes=1:NoSchedule", "- zone: us-south-1", "+ zone: us-south-3")

	p := w.pool("web")
	if p.SizePerZone != 2 || len(p.Zones) != 2 || !cmp.Equal(p.Labels, spec.Labels) || !cmp.Equal(p.Taints, map[string]string{"value": "2:NoSchedule", "effect": "1:PreferNoSchedule"}) {
		t.Errorf("the pool is %+v", p)
	}
	for _, name := range w.Nodes("web") {
		node := w.Node(name)
		if node.Labels["changes"] != "2" || node.Labels["goes"] != "" || taintOf(node, "effect") != "1:PreferNoSchedule" || taintOf(node, "goes") != "" {
			t.Errorf("node %s has %v and %v", name, node.Labels, node.Spec.Taints)
		}
	}
	w.Must(0, w.on("apply --yes", "web", w.Spec(4, w.Zones[1:]...)))
	if p := w.pool("web"); len(p.Labels)+len(p.Taints) > 0 {
		t.Errorf("the last labels and taints stayed: %+v", p)
	}
}

func TestOnlyThePoolsOwnLabelsAndTaintsAreChangedOnItsNodes(t *testing.T) {
	w := start(t, ibmcloud.VPC, ibmcloud.Delays{Propagate: time.Hour})
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 1, Zones: w.Zones[:1], Labels: map[string]string{"old": "1"}})
	name := w.Nodes("web")[0]
	w.patchNode(name, `{"metadata":{"labels":{"theirs":"1"}},"spec":{"taints":[{"key":"theirs","effect":"NoSchedule"}]}}`)
	spec := w.Spec(1, w.Zones[0])
	spec.Taints = []v1alpha1.Taint{gpuTaint}
	w.Must(0, w.on("apply --yes", "web", spec))
	node := w.Node(name)
	if node.Labels["theirs"] != "1" || node.Labels["old"] != "" || node.Labels["ibm-cloud.kubernetes.io/worker-pool-id"] == "" || taintOf(node, "theirs") == "" || taintOf(node, gpuTaint.Key) == "" {
		t.Errorf("the node has %v and %v", node.Labels, node.Spec.Taints)
	}

	w.patchNode(name, `{"spec":{"taints":null}}`)
	w.Must(2, w.on("plan --detailed-exitcode", "web", spec), "put the pool's labels and taints on its nodes: "+name)
	w.Must(0, w.on("apply --yes", "web", spec))
	if taintOf(w.Node(name), gpuTaint.Key) == "" {
		t.Error("the taint that was taken off the Node is not back")
	}
}

func TestFlavorChangeIsRefusedByNameAndNothingElseChanges(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	spec := w.Spec(3, w.Zones[0])
	spec.IBM.Flavor = "bx2.16x64"
	w.Must(1, w.on("apply --yes", "default", spec), "! ibm.flavor: bx2.4x16 → bx2.16x64", "spec.replaces: default")
	w.wantUntouched()
}

func TestHarmlessLookingEditShowsTheNodesThatItDisruptsAndNeedsApproval(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 2, false)
	nodes := w.Nodes("web")
	w.Occupy("shop", workload.Pod{}, nodes...)
	w.Must(1, w.on("apply", "web", w.Spec(2, w.Zones[1])),
		"- zone: us-south-1\n        disrupts: drains and removes "+strings.Join(nodes, ", "), "with 2 evictions", "on cluster prod", "pass --yes")
	w.wantUntouched()
}

func TestPlanWarnsOfTheDaemonSetsThatANewTaintRepels(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Check(workload.Create(t.Context(), w.Plane.Client,
		workload.DaemonSet("driver", workload.Pod{NodeSelector: map[string]string{"nvidia.com/gpu.deploy.driver": "true"}}),
		workload.DaemonSet("logs", workload.Pod{NodeSelector: map[string]string{"kubernetes.io/os": "linux"}}),
		workload.DaemonSet("tolerant", workload.Pod{Tolerations: []corev1.Toleration{{Key: gpuTaint.Key, Operator: corev1.TolerationOpExists}}}),
		workload.DaemonSet("elsewhere", workload.Pod{NodeSelector: map[string]string{"team": "web"}})))
	result := w.Must(0, w.on("plan", "gpu", w.gpuSpec()), "nvidia.com/gpu=l4:NoSchedule repels DaemonSet default/driver", "repels DaemonSet default/logs")
	if count := strings.Count(result.Out, "repels"); count != 2 {
		t.Errorf("the plan warns %d times:\n%s", count, result)
	}
	spec := w.Spec(2, w.Zones[0])
	spec.Taints = []v1alpha1.Taint{gpuTaint}
	if result := w.Must(0, w.on("plan", "default", spec), "repels DaemonSet default/logs"); strings.Count(result.Out, "repels") != 1 {
		t.Errorf("for nodes with no GPU the plan says:\n%s", result)
	}
}

func TestNoExecuteTaintIsBlockedWhereItWouldBypassADisruptionBudget(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Occupy("shop", workload.Pod{}, w.Nodes("default")...)
	spec := w.Spec(2, w.Zones[0])
	spec.Taints = []v1alpha1.Taint{{Key: "out", Effect: corev1.TaintEffectNoExecute}}
	w.Must(0, w.on("plan", "default", spec), "disrupts: a NoExecute taint evicts 2 pods at once: default/shop-1, default/shop-2")
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("shop", "1")))
	w.Must(3, w.on("apply --yes", "default", spec), "budget default/shop")
	w.wantUntouched()
	spec.Rollout = &v1alpha1.RolloutPolicy{OnDrainTimeout: v1alpha1.DrainTimeoutForce}
	w.Must(0, w.on("plan", "default", spec), "evicts 2 pods")
}

func TestAutoscaledPoolKeepsItsSizeAndTakesOtherChanges(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Check(w.Cluster.SetAutoscaled("default", true))
	spec := w.Spec(5, w.Zones[0])
	spec.Labels = map[string]string{"team": "a"}
	w.Must(0, w.on("apply --yes", "default", spec), "the size is left alone")
	w.Must(0, w.on("plan --detailed-exitcode", "default", spec))
	w.Must(1, at("scale default --size 3 --yes"), "kube-system/iks-ca-configmap")
	if writes := w.Writes(); len(writes) != 1 || w.pool("default").Labels["team"] != "a" {
		t.Errorf("IBM got %+v", writes)
	}
}

func TestWorkerThatSomeoneRemovedComesBack(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 2, false)
	w.Check(w.Cluster.RemoveWorker(w.Cluster.Workers("web")[0].ID))
	w.Must(0, w.on("apply --yes", "web", w.Spec(2, w.Zones[0])), "auto-rebalance: off → on")
	w.wantCounts(ibmcloud.Counts{Removed: 1, Workers: 1})
}

func TestScaleChangesOnlyTheSize(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	spec := w.Spec(4, w.Zones[:2]...)
	spec.Labels = map[string]string{"not": "applied"}
	w.Must(0, w.on("scale --size-per-zone 3 --yes", "default", spec), "the file still says 4 nodes")
	if p := w.pool("default"); p.SizePerZone != 3 || len(p.Zones) != 1 || len(p.Labels) > 0 {
		t.Errorf("the pool is %+v", p)
	}
}

func TestWaitSeesAnotherRunThrough(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	spec := w.Spec(1, w.Zones[0])
	w.seed("web", 2, true)
	waits := map[string]*rig.Running{
		"to match its file; apply would resize": w.Begin(t.Context(), w.on("wait --for condition=Synced", "web", spec)...),
		"to be updated":                         w.Begin(t.Context(), at("wait web --for updated")...),
		"pool new to be created":                w.Begin(t.Context(), at("wait new --for ready")...),
	}
	for text, running := range waits {
		w.Await(running, text)
	}
	w.wantUntouched()
	w.Must(0, w.on("apply --yes", "web", spec))
	w.Must(0, at("roll web --yes"))
	w.Must(0, w.on("apply --yes", "new", spec))
	for _, running := range waits {
		w.Finish(running)
	}
	deleted := w.Begin(t.Context(), at("wait new --for delete")...)
	w.Await(deleted, "pool new to be deleted")
	w.Must(0, at("delete new --yes"))
	w.Finish(deleted)
}

// IBM's DNS page has users set this label themselves.
func TestUsersLabelUnderIBMsPrefixIsImportedAndKept(t *testing.T) {
	const key = "ibm-cloud.kubernetes.io/node-local-dns-enabled"
	w := start(t, ibmcloud.VPC)
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 1, Zones: w.Zones[:1], Labels: map[string]string{key: "true"}})
	spec := w.Spec(1, w.Zones[0])
	spec.Labels = map[string]string{"team": "shop"}
	w.Must(0, w.on("apply --yes", "web", spec))
	if labels := w.pool("web").Labels; labels[key] != "true" || labels["team"] != "shop" {
		t.Errorf("the pool has labels %v", labels)
	}
	w.Must(0, at("import web"), key)

	spec.Labels[key] = "false"
	w.Must(0, w.on("apply --yes", "web", spec))
	if value := w.Node(w.Nodes("web")[0]).Labels[key]; value != "false" {
		t.Errorf("the Node has %s=%q", key, value)
	}
}
