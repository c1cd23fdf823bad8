package ibm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func TestShrinkDrainsTheWorkerThatIBMWillTake(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 3, false)
	workers := w.Cluster.Workers("web")
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Check(w.Cluster.SetHealth(workers[2].ID, "warning"))
	w.Must(0, at("scale web --size 2 --yes"), "drains and removes "+workers[2].Node+"\n")
	if left := w.Cluster.Workers("web"); !slices.Equal(left, workers[:2]) {
		t.Errorf("the workers left are %v", left)
	}
	w.wantCounts(ibmcloud.Counts{Removed: 1})
}

func TestShrinkTakesAFailedWorkerAlongWithAHealthyOne(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 2, false)
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Cluster.SetQuirks(ibmcloud.Quirks{FailProvisioning: 1})
	w.Must(1, at("scale web --size 3 --yes"), "provision_failed")
	w.Must(0, at("scale web --size 1 --yes"))
	w.wantCounts(ibmcloud.Counts{Workers: 1, Removed: 2})
}

func TestShrinkStopsIfIBMWouldNowTakeAnUndrainedWorker(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 2, false)
	workers := w.Cluster.Workers("web")
	w.Occupy("shop", workload.Pod{StuckTerminating: true}, workers[0].Node)
	w.Occupy("cart", workload.Pod{}, workers[1].Node)
	scale := at("scale web --size 1 --yes")
	running := w.Begin(t.Context(), scale...)
	w.Await(running, "is stopping")
	w.Check(w.Cluster.SetHealth(workers[1].ID, "warning"))
	w.Check(w.Plane.Client.CoreV1().Pods("default").Delete(t.Context(), "shop-1", *metav1.NewDeleteOptions(0)))
	if result := running.Wait(); result.Code != 1 || !strings.Contains(result.Err, "changed meanwhile") || len(w.Writes()) > 0 {
		t.Fatalf("it ended with %d after %d writes:\n%s", result.Code, len(w.Writes()), result)
	}

	w.Must(0, scale, "give back drained nodes: "+workers[0].Node, "drains and removes "+workers[1].Node)
	if node := w.Node(workers[0].Node); node.Spec.Unschedulable || taintOf(node, "poolwright.dev/leaving") != "" {
		t.Errorf("the node that stays has %+v", node.Spec)
	}
	w.wantCounts(ibmcloud.Counts{Removed: 1})
}

func TestMoveToAnotherZoneDrainsOnlyOnceTheNewNodesAreUsable(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	web := map[string]string{"team": "web"}
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 1, Zones: w.Zones[:1], Labels: web})
	old := w.Nodes("web")[0]
	w.Occupy("shop", workload.Pod{NodeSelector: web}, old)
	spec := w.Spec(1, w.Zones[1])
	spec.Labels = web
	w.Cluster.SetQuirks(ibmcloud.Quirks{ZoneMessage: "No capacity yet."})
	// The first run is cut off, so the second has to find out for itself that nodes are on their way.
	for run := range 2 {
		ctx, cut := rig.CutOff(t.Context())
		running := w.Begin(ctx, w.on("apply --yes", "web", spec)...)
		w.Await(running, "zone us-south-2 to list 1 worker")
		if taintOf(w.Node(old), "poolwright.dev/leaving") != "" {
			t.Fatal("the drain began before its pods had somewhere to go")
		}
		if run == 0 {
			cut()
			running.Wait()
			continue
		}
		w.Cluster.SetQuirks(ibmcloud.Quirks{})
		w.Finish(running)
		cut()
	}
	w.wantCounts(ibmcloud.Counts{Zones: 1, Workers: 1, Removed: 1})
}

func TestSpreadingOverOneMoreZoneKeepsTheCapacity(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 2, false)
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Must(0, w.on("apply --yes", "web", w.Spec(2, w.Zones[:2]...)), "Plan: 2 nodes to add, 2 to drain and remove.")
	w.wantCounts(ibmcloud.Counts{Zones: 1, Workers: 2, Removed: 2})
}

// IBM would take the slow worker while it is being made, and the other one once both run.
func TestSpreadingDrainsOnlyOnceEveryNewWorkerRuns(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 2, false)
	old := w.Nodes("web")
	w.Occupy("shop", workload.Pod{}, old...)
	w.Cluster.SetQuirks(ibmcloud.Quirks{StallOrder: 2})
	running := w.Begin(t.Context(), w.on("apply --yes", "web", w.Spec(2, w.Zones[:2]...))...)
	w.Await(running, "as the resize picks by state")
	for _, node := range old {
		if taintOf(w.Node(node), "poolwright.dev/leaving") != "" {
			t.Fatal("the drain began before it was known which workers IBM takes")
		}
	}
	w.Cluster.SetQuirks(ibmcloud.Quirks{})
	w.Finish(running)
	w.wantCounts(ibmcloud.Counts{Zones: 1, Workers: 2, Removed: 2})
}

func TestSpreadingDoesNotWaitForANewWorkerThatFailed(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 2, false)
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Cluster.SetQuirks(ibmcloud.Quirks{FailProvisioning: 1})
	w.Must(0, w.on("apply --yes", "web", w.Spec(2, w.Zones[:2]...)))
	w.wantCounts(ibmcloud.Counts{Zones: 1, Workers: 2, Removed: 2})
}

func TestPodsWithNowhereToGoAreNamedAndNeedAllowPending(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	web := map[string]string{"team": "web"}
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 1, Zones: w.Zones[:1], Labels: web})
	w.Occupy("shop", workload.Pod{NodeSelector: web}, w.Nodes("web")...)
	w.Must(3, at("delete web --yes"), "pod default/shop-1 fits on no other node", "--allow-pending")
	w.wantUntouched()
	w.Must(0, at("delete web --yes --allow-pending"), "warning: pod default/shop-1 fits on no other node", "leaves Deployment default/shop with no ready pod from then on")
	w.wantCounts(ibmcloud.Counts{Removed: 1})
}

func TestDisruptionBudgetThatAllowsNothingBlocksADelete(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 1, false)
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("shop", "0")))
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Must(3, at("delete web --yes"), "budget default/shop allows no disruption")
	w.wantUntouched()
}

func TestShrinkBelowTheClustersMinimumIsRefusedBeforeAnyDrain(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Must(1, at("scale default --size 1 --yes"), "must keep at least 2 of its nodes")
	w.Must(1, at("delete default --yes"), "this leaves 0")
	w.wantUntouched()
}

func TestDeletionProtectionHoldsWithNoFileAtHand(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 1, false)
	open, protected := w.Spec(1, w.Zones[0]), w.Spec(1, w.Zones[0])
	protected.DeletionProtection = true
	w.Must(1, w.on("delete --yes", "web", protected), "protected from deletion")
	w.Must(0, w.on("apply --yes", "web", protected), "+ deletionProtection: true")
	w.Must(0, at("scale web --size 2 --yes"))
	w.Must(1, at("delete web --yes"), "protected from deletion")
	w.Must(1, w.on("delete --yes", "web", open), "protected from deletion")
	w.Must(0, w.on("apply --yes", "web", open), "- deletionProtection: true")
	w.Must(0, at("delete web --yes"))
}

func TestDeleteRemovesTheNodesThatIBMLeavesBehind(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 1, false)
	name := w.Nodes("web")[0]
	w.Cluster.SetQuirks(ibmcloud.Quirks{DuplicateNodes: true})
	w.Must(0, at("delete web --yes"))
	if _, err := w.Plane.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("reading the Node gives %v", err)
	}
}

func TestPoolIsCreatedAgainOnceItsNamesakeIsGone(t *testing.T) {
	w := start(t, ibmcloud.VPC, ibmcloud.Delays{Delete: time.Second})
	w.seed("web", 1, false)
	ctx, cut := rig.CutOff(t.Context())
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Route: "removeWorkerPool", OnHit: cut})
	w.Run(ctx, at("delete web --yes")...)
	w.Must(0, w.on("apply --yes", "web", w.Spec(1, w.Zones[0])), "+ pool web")
	w.wantCounts(ibmcloud.Counts{Removed: 1, Pools: 1, Zones: 1, Workers: 1})
}

func TestAbandonedShrinkIsUndoneByApplyingTheOldSize(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 3, true)
	nodes := w.Nodes("web")
	w.Occupy("shop", workload.Pod{StuckTerminating: true}, nodes...)
	ctx, cut := rig.CutOff(t.Context())
	running := w.Begin(ctx, at("scale web --size 1 --yes")...)
	w.Await(running, "is stopping")
	cut()
	if result := running.Wait(); result.Code != 1 || taintOf(w.Node(nodes[1]), "poolwright.dev/leaving") == "" {
		t.Fatalf("it ended with %d, and the second node has taints %v:\n%s", result.Code, w.Node(nodes[1]).Spec.Taints, result)
	}
	w.Must(1, at("roll web --yes"), "rollout abort")
	w.Must(0, rig.Line("rollout abort"))
	w.Must(0, w.on("apply --yes", "web", w.Spec(3, w.Zones[0])))
	w.wantUntouched()
}

func TestShrinkOutsideItsWindowWaitsWithExit4(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 2, false)
	spec := w.Spec(1, w.Zones[0])
	later := v1alpha1.Window{Start: time.Now().UTC().Add(6 * time.Hour).Format("15:04"), Duration: metav1.Duration{Duration: time.Hour}}
	spec.Rollout = &v1alpha1.RolloutPolicy{Windows: []v1alpha1.Window{later}}
	w.Must(4, w.on("apply --yes", "web", spec), "the next window opens")
	w.wantCounts(ibmcloud.Counts{})
}
