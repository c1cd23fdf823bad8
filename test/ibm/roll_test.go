package ibm_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func TestVPCReplacementsStayWithinTheBudget(t *testing.T) {
	w := start(t, ibmcloud.VPC, ibmcloud.Delays{Listing: 100 * time.Millisecond, Provision: 100 * time.Millisecond, Delete: 100 * time.Millisecond})
	w.seed("web", 5, true)
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	watcher, err := witness.Start(t.Context(), w.Plane.Client, witness.Options{Budgets: []witness.Budget{{Name: "web", Limit: 2}}})
	w.Check(err)
	w.Must(0, at("roll web --max-unavailable 2 --yes"))
	report, err := watcher.Stop(t.Context())
	w.Check(err)
	if violations := report.Violations(); len(violations) > 0 || report.PeakDown != 2 {
		t.Errorf("%d were down at once: %v", report.PeakDown, violations)
	}
	w.wantOutdated("web", 0)
	w.wantCounts(ibmcloud.Counts{Replaces: 5, Workers: 5})
}

func TestRollCanBeLimitedToAPoolOrANode(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 3, true)
	w.seed("db", 1, true)
	workers := w.Cluster.Workers("web")
	w.Must(1, at("roll web --yes --node", w.Nodes("db")[0]), "there is no node or worker")
	w.Must(0, at("roll --yes --node", workers[0].Node, "--node", workers[2].ID))
	if after := w.Cluster.Workers("web"); after[0].Outdated || !after[1].Outdated || after[2].Outdated {
		t.Errorf("the workers are %v", after)
	}
	w.Must(0, at("roll web --yes"))
	w.wantOutdated("web", 0)
	w.wantOutdated("db", 1)
	w.wantCounts(ibmcloud.Counts{Updates: 3})
}

func TestFailedUpdateIsResumedByTheSameCommand(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 3, true)
	w.Cluster.SetQuirks(ibmcloud.Quirks{FailReloads: 1})
	w.Must(1, at("roll web --yes"), "reloading_failed: The operating system could not be reloaded")
	w.wantCounts(ibmcloud.Counts{Updates: 1})
	w.Must(0, at("roll web --yes"))
	w.wantOutdated("web", 0)
	w.wantCounts(ibmcloud.Counts{Updates: 4})
}

func TestRollAwaitsEachSuccessorAndSaysSo(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 3, true)
	w.Cluster.SetQuirks(ibmcloud.Quirks{ZoneMessage: "No capacity yet."})
	running := w.Begin(t.Context(), at("roll web --yes")...)
	w.Await(running, "a successor to appear")
	if replaces := w.Cluster.Counts().Replaces; replaces != 1 {
		t.Errorf("%d workers were replaced while the first had no successor", replaces)
	}
	w.Cluster.SetQuirks(ibmcloud.Quirks{})
	w.Finish(running)
	w.wantOutdated("web", 0)
	w.wantCounts(ibmcloud.Counts{Replaces: 3, Workers: 3})
}

func TestReplaceIsRefusedWhileAutoRebalanceIsOff(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 2, true)
	w.Check(w.Cluster.EditPool("web", func(p *ibmcloud.Pool) { p.Zones[0].Unbalanced = true }))
	w.Must(1, at("roll --yes"), "pool web has auto-rebalance off")
	w.wantUntouched()
}

func TestReplaceIsRefusedIfAutoRebalanceGoesOffDuringTheDrain(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 1, true)
	w.Occupy("shop", workload.Pod{StuckTerminating: true}, w.Nodes("web")...)
	running := w.Begin(t.Context(), at("roll web --yes")...)
	w.Await(running, "is stopping")
	w.Check(w.Cluster.EditPool("web", func(p *ibmcloud.Pool) { p.Zones[0].Unbalanced = true }))
	w.Check(w.Plane.Client.CoreV1().Pods("default").Delete(t.Context(), "shop-1", *metav1.NewDeleteOptions(0)))
	if result := running.Wait(); result.Code != 1 || len(w.Writes()) > 0 {
		t.Errorf("it ended with %d after %d writes:\n%s", result.Code, len(w.Writes()), result)
	}
}

func TestReloadThatChangesNoVersionIsMadeOnceThoughItsReplyIsLost(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	worker := w.Cluster.Workers("default")[0]
	boot := w.Node(worker.Node).Status.NodeInfo.BootID
	// The reload is over before the client hears anything, so IBM shows no trace of it.
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Route: "PUT", OnHit: func() {
		w.Eventually("the reload's end", func() bool {
			return w.Node(worker.Node).Status.NodeInfo.BootID != boot && w.Cluster.Workers("default")[0].State == "deployed"
		})
	}})
	w.Must(0, at("roll --reload --yes --node", worker.ID))
	w.wantCounts(ibmcloud.Counts{Reloads: 1})
}

func TestOnVPCOnlyBareMetalIsReloaded(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Seed(ibmcloud.PoolSpec{Name: "metal", Flavor: "bx2d.metal.96x384", SizePerZone: 1, Zones: w.Zones[:1], Outdated: true})
	w.Must(1, at("roll default --reload --include-current --yes"), "IBM cannot reload")
	w.Must(0, at("roll metal --reload --yes"))
	w.wantCounts(ibmcloud.Counts{Reloads: 1})
}

func TestFinishedRollIsNotRepeatedUntilANewPatchIsOut(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	roll := at("roll --include-current --yes")
	w.Must(0, roll)
	w.Must(0, roll, "--again")
	w.wantCounts(ibmcloud.Counts{Updates: 2})
	w.Cluster.ReleasePatch()
	w.Must(0, roll)
	w.wantCounts(ibmcloud.Counts{Updates: 4})
}

func TestPortworxIsRestartedOnEachUpdatedNodeAndNoOther(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 1, true)
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.DaemonSet("portworx", workload.Pod{Labels: map[string]string{"name": "portworx"}})))
	pods := func() map[string]string {
		w.Check(workload.Settle(t.Context(), w.Plane.Client))
		list, err := w.Plane.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
		w.Check(err)
		byNode := map[string]string{}
		for _, pod := range list.Items {
			byNode[pod.Spec.NodeName] = pod.Name
		}
		return byNode
	}
	before := pods()
	w.Must(0, at("roll --yes"))
	after := pods()
	for _, node := range slices.Concat(w.Nodes("web"), w.Nodes("default")) {
		if restarted, updated := after[node] != before[node], node == w.Nodes("web")[0]; restarted != updated || after[node] == "" {
			t.Errorf("on node %s, Portworx went from %q to %q", node, before[node], after[node])
		}
	}
}

func TestNodeOfAReplacedWorkerIsRemovedAndOneOfALivingWorkerIsNot(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 1, true)
	w.Cluster.SetQuirks(ibmcloud.Quirks{DuplicateNodes: true})
	sick := w.Nodes("default")[0]
	w.Check(machine.PowerOff(t.Context(), w.Plane.Client, sick))
	w.Must(0, at("roll web --yes"))
	nodes, err := w.Plane.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	w.Check(err)
	var names []string
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	if want := slices.Concat(w.Nodes("default"), w.Nodes("web")); !slices.Equal(names, want) {
		t.Errorf("the Nodes are %v, want %v", names, want)
	}
}

// Step 8 of IBM's procedure reads the ConfigMap's Events with kubectl describe.
func TestGoodRollLeavesAnEventOnTheUpdateConfigMap(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 1, true)
	w.Must(0, rig.Line("apply --yes -f ../../examples/update-configuration.yaml"))
	w.Must(0, at("roll web --yes"))
	described, err := exec.CommandContext(t.Context(), w.Plane.Kubectl, "--kubeconfig", w.Plane.Kubeconfig, "--cache-dir", t.TempDir(),
		"describe", "-n", "kube-system", "cm", "ibm-cluster-update-configuration").CombinedOutput()
	if _, events, _ := strings.Cut(string(described), "Events:"); err != nil || !strings.Contains(events, "RolloutStarted") {
		t.Errorf("kubectl describe ends with %v, and prints:\n%s", err, described)
	}
}
