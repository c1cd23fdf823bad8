package rollout_test

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

func (r *rig) allow(budget, maxUnavailable string) {
	r.Helper()
	r.kubectl("patch", "pdb", budget, "--type", "merge", "-p", `{"spec": {"maxUnavailable": `+maxUnavailable+`}}`)
}

func (r *rig) untilCordoned(node string) {
	r.Helper()
	r.until(node+" to be cordoned", func() bool { return slices.Contains(r.cordoned(), node) })
}

func TestBudgetThatAnExceptionSaysOpensIsTriedAfterTheCordon(t *testing.T) {
	r := newRig(t, 2)
	r.place("db", "n-1", workload.Pod{})
	r.place("web", "n-1", workload.Pod{})
	r.create(workload.PDB("db", "0"))
	const policy = "exceptions: [{selector: app=db, budgetOpens: true}]"
	assumed := r.rollWith(policy, "--dry-run", "-o", "json").exits(0).answer().Assumptions
	if last := assumed[len(assumed)-1]; last.Name != "budget opens" || last.Value != "default/db" {
		t.Errorf("the forecast assumes %+v, and not that default/db opens", assumed)
	}

	p := r.rollWith(policy).says("budget default/db allows 0 until")
	r.until("the other pod to move", func() bool { return r.pods("web")[0].Spec.NodeName == "n-2" })
	r.expectCordoned("n-1")
	r.allow("db", "1")
	p.exits(0)
	r.expectUpdated("n-1 n-2")
}

func TestEvictionIsRepeatedWhileAWebhookAndAClosedBudgetRefuseIt(t *testing.T) {
	r := newRig(t, 2)
	r.place("broker", "n-1", workload.Pod{})
	r.create(workload.PDB("broker", "0"))
	var asked atomic.Int32
	stop, err := r.ServeEvictions(r.ctx, controlplane.EvictionWebhook{Name: "mover.example.test", Review: func(context.Context, controlplane.Eviction) *metav1.Status {
		asked.Add(1)
		return controlplane.Refusal(500, "it will be moved")
	}})
	r.must(err)
	defer stop()
	p := r.roll("--node", "n-1")
	r.until("the third eviction", func() bool { return asked.Load() >= 3 })
	r.kubectl("delete", "pod", "-l", "app=broker")
	p.exits(0)
	r.expectUpdated("n-1")
}

func TestBudgetThatClosedSinceTheLastNodeIsAwaitedWithNoNodeCordoned(t *testing.T) {
	r := newRig(t, 3)
	r.place("store", "n-1 n-2 n-3", workload.Pod{})
	r.create(workload.PDB("store", "1"))
	r.write("hold", "")
	p := r.roll()
	r.untilUpdating(1)
	r.allow("store", "0")
	r.remove("hold")
	p.says("budget default/store to be opened again")
	// The old rule gave up after two seconds.
	time.Sleep(3 * time.Second)
	r.expectCordoned("")
	r.allow("store", "1")
	p.exits(0)
	r.expectUpdated("n-1 n-2 n-3")
}

func TestNodeThatGoesDownDuringTheRunIsWaitedOut(t *testing.T) {
	r := newRig(t, 3)
	r.write("hold", "")
	p := r.roll("--node", "n-1,n-2", "--drain-timeout", "1s")
	r.untilUpdating(1)
	r.must(machine.PowerOff(r.ctx, r.Client, "n-3"))
	r.remove("hold")
	p.says("node n-3, which went down during this run, to come back")
	time.Sleep(3 * time.Second)
	if updated := r.updated(); len(updated) != 1 {
		t.Errorf("%v were updated while n-3 spent the budget", updated)
	}
	r.must(machine.Boot(r.ctx, r.Client, "n-3"))
	p.exits(0)
	r.expectUpdated("n-1 n-2")
}

func TestPodUnderTwoBudgetsForAMomentDoesNotEndTheRun(t *testing.T) {
	r := newRig(t, 2)
	r.place("db", "n-1 n-2", workload.Pod{})
	second := workload.PDB("db", "1")
	second.Name = "next"
	r.create(workload.PDB("db", "1"), second)
	p := r.roll().says("an obstacle to pass")
	time.Sleep(3 * time.Second)
	r.kubectl("delete", "pdb", "next")
	p.exits(0)
	r.expectUpdated("n-1 n-2")
}

func TestTiedPodsWaitForTheirNodeWhichIsDoneOnlyOnceTheyAreReady(t *testing.T) {
	r := newRig(t, 3)
	for _, node := range []string{"n-1", "n-2"} {
		r.must(workload.Bind(r.ctx, r.Client, "disk-"+node, corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{workload.OnHost(node)}}},
		}))
		r.place("osd-"+node, node, workload.Pod{Start: 2 * time.Second, Labels: map[string]string{"role": "osd"}, Volumes: []corev1.Volume{workload.Claimed("disk-" + node)}})
	}
	budget := workload.PDB("osd", "1")
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "osd"}}
	r.create(budget)
	judge := r.watch(2)
	r.roll("--max-unavailable", "2", "--dry-run").exits(0)
	r.roll("--max-unavailable", "2").exits(0)
	for _, pod := range append(r.pods("osd-n-1"), r.pods("osd-n-2")...) {
		if !workload.Ready(&pod) {
			t.Errorf("the run ended before %s was ready again", pod.Name)
		}
	}
	r.expectUpdated("n-1 n-2 n-3")
	judge()
}

func TestPodThatItsControllerPutsOnOneNodeNeedsNoRoomElsewhere(t *testing.T) {
	r := newRig(t, 1)
	r.create(workload.Deployment("agent", 1, workload.Pod{Node: "n-1"}))
	r.roll().exits(0)
	r.expectUpdated("n-1")
}

func TestScratchVolumesThatHoldNoDataDoNotBlock(t *testing.T) {
	r := newRig(t, 2)
	const autoscaler = "cluster-autoscaler.kubernetes.io/"
	onDisk := []corev1.Volume{workload.EmptyDir("certs", "")}
	r.place("meshed", "n-1", workload.Pod{Volumes: []corev1.Volume{workload.EmptyDir("sockets", corev1.StorageMediumMemory)}})
	r.place("named", "n-1", workload.Pod{Volumes: onDisk, Annotations: map[string]string{autoscaler + "safe-to-evict-local-volumes": "logs,certs"}})
	r.place("safe", "n-2", workload.Pod{Volumes: onDisk, Annotations: map[string]string{autoscaler + "safe-to-evict": "true"}})
	r.roll().exits(0)
	r.expectUpdated("n-1 n-2")
}

func TestBlockedForecastGroupsByWorkloadAndPrintsAPolicyThatGetsPast(t *testing.T) {
	r := newRig(t, 4)
	r.place("cache", "n-1 n-2 n-3", workload.Pod{Edit: withEmptyDir})
	r.place("db", "n-4", workload.Pod{})
	r.create(workload.PDB("db", "0"))
	blocked := r.roll("--dry-run", "-o", "json").exits(3).answer().Blockers
	if len(blocked) != 2 || !slices.Equal(blocked[1].Nodes, []string{"n-1", "n-2", "n-3"}) {
		t.Errorf("got %+v, want one blocker for the budget and one for all of cache", blocked)
	}
	text := r.roll("--dry-run").exits(3, "emptyDir data is deleted").out.String()
	_, policy, _ := strings.Cut(text, "any other exceptions:\n")
	policy, _, _ = strings.Cut(policy, "  cost:")
	r.rollWith(policy).exits(0)
	r.expectUpdated("n-1 n-2 n-3 n-4")

	// The exception is for those pods alone.
	r.place("notes", "n-2", workload.Pod{Edit: withEmptyDir})
	if nodes, causes := r.rollWith(policy, "--again", "--dry-run", "-o", "json").exits(3).answer().blocked(); !slices.Equal(nodes, []string{"n-2"}) {
		t.Errorf("%v are blocked by %v, want n-2 alone", nodes, causes)
	}
}

func TestDumpsOfClustersWithOperatorsAndSidecarsForecastEveryNode(t *testing.T) {
	for name, want := range map[string]string{"database-primary": "db-primary", "sidecar-scratch": "", "storage-on-every-node": "instance-manager-n2"} {
		out, err := exec.CommandContext(t.Context(), controlplane.Poolwright(t), "roll", "--dry-run", "--snapshot", "testdata/clusters/"+name+".yaml").CombinedOutput()
		if assumed := strings.Contains(string(out), want+": the operator of its"); err != nil || assumed != (want != "") {
			t.Errorf("%s: %v, want exit 0 and an operator assumed for %q:\n%s", name, err, want, out)
		}
	}
}
