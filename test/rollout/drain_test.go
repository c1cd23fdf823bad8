package rollout_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

// stall puts a pod on a node that stays, once evicted, until the returned function lets it go.
func (r *rig) stall(node string) (release func()) {
	r.place("slow", node, workload.Pod{})
	r.kubectl("annotate", "pod", "slow-1", machine.PodStuck+"=true")
	return func() { r.kubectl("annotate", "pod", "slow-1", machine.PodStuck+"-") }
}

func TestNodeThatSomeoneUncordonsIsCordonedAgainBeforeItsUpdate(t *testing.T) {
	r := newRig(t, 2)
	release := r.stall("n-1")
	p := r.roll("--node", "n-1", "--exec", `kubectl get node n-1 -o jsonpath={.spec.unschedulable} >cordon`).says("slow-1 is stopping")
	r.kubectl("uncordon", "n-1")
	release()
	p.exits(0)
	if got := r.read("cordon"); got != "true" {
		t.Errorf("the command found spec.unschedulable=%q", got)
	}
	r.expectCordoned("")
}

func TestProtectedPodThatArrivesAfterTheDecisionIsNotEvicted(t *testing.T) {
	r := newRig(t, 2)
	r.place("web", "n-1", workload.Pod{})
	r.write("gate", "")
	p := r.rollWith(`beforeDrain: [{exec: "while [ -e gate ]; do sleep 0.05; done"}]`, "--node", "n-1").says("hook beforeDrain-1")
	r.create(workload.Job("train", workload.Pod{Node: "n-1", Annotations: doNotDisrupt}))
	judge := r.watch(1)
	r.remove("gate")
	p.exits(3, "asks not to be disrupted")
	r.expectUpdated("")
	r.expectCordoned("")
	if report := judge(); report.Evictions > 0 {
		t.Errorf("%d pods were evicted from a node that could not be emptied", report.Evictions)
	}
}

func TestLongJobEndsByItselfOnACordonedNode(t *testing.T) {
	r := newRig(t, 2)
	r.create(workload.Job("train", workload.Pod{Node: "n-1", Labels: map[string]string{"job-type": "training"}}))
	judge := r.watch(1)
	p := r.rollWith("waitFor: {selector: job-type=training, deadline: 1h}\ndrainTimeout: 1s", "--node", "n-1").says("may run until")
	r.expectCordoned("n-1")
	r.expectUpdated("")
	r.kubectl("annotate", "pod", r.pods("train")[0].Name, machine.PodRunFor+"=1s")
	p.exits(0)
	if report := judge(); report.Evictions > 0 || len(report.Turns) != 1 {
		t.Errorf("%d evictions in %d turns, want none in one", report.Evictions, len(report.Turns))
	}
}

func TestLongJobIsEvictedAtItsDeadline(t *testing.T) {
	r := newRig(t, 2)
	r.place("train", "n-1", workload.Pod{Annotations: doNotDisrupt})
	judge := r.watch(1)
	r.rollWith("waitFor: {deadline: 3s}", "--node", "n-1").exits(0, "may run until")
	if report := judge(); report.Evictions != 1 {
		t.Errorf("%d evictions, want 1", report.Evictions)
	}
}

func (r *rig) singleReplica(start time.Duration) {
	r.place("login", "n-1", workload.Pod{Start: start})
	r.create(workload.PDB("login", "0"))
}

func (r *rig) expectOneAttachedPod(node string) {
	r.Helper()
	r.until("one pod, with an owner", func() bool {
		pods := r.pods("login")
		return len(pods) == 1 && len(pods[0].OwnerReferences) == 1 && metav1.GetControllerOf(&pods[0]) != nil && pods[0].Spec.NodeName == node && pods[0].Annotations["poolwright.dev/detached-from"] == ""
	})
	if spec := r.kubectl("get", "deployment", "login", "-o", "jsonpath={.metadata.generation} {.spec.replicas}"); spec != "1 1" {
		r.Errorf("the Deployment's generation and replicas are %s, want them untouched", spec)
	}
}

func TestSingleReplicaMovesWithoutDowntime(t *testing.T) {
	r := newRig(t, 2)
	r.singleReplica(time.Second)
	// The witness fails the test if the budget ever lacks its one healthy pod.
	judge := r.watch(1)
	r.rollWith("singleReplica: Surge", "--node", "n-1").exits(0)
	judge()
	r.expectOneAttachedPod("n-2")
}

func TestSingleReplicaSurvivesACrashWithItsTwinStarting(t *testing.T) {
	r := newRig(t, 2)
	r.singleReplica(4 * time.Second)
	judge := r.watch(1)
	p := r.rollWith("singleReplica: Surge", "--node", "n-1")
	r.until("the twin", func() bool { return len(r.pods("login")) == 2 })
	p.kill()
	r.rollWith("singleReplica: Surge", "--node", "n-1").exits(0)
	judge()
	r.expectOneAttachedPod("n-2")
}

func TestAbortGivesADetachedPodBack(t *testing.T) {
	r := newRig(t, 2)
	r.singleReplica(5 * time.Second)
	p := r.rollWith("singleReplica: Surge", "--node", "n-1")
	r.until("the twin", func() bool { return len(r.pods("login")) == 2 })
	p.kill()
	r.start("rollout", "abort").exits(0)
	if pods := r.pods("login"); slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Labels["pod-template-hash"] == "" }) {
		t.Error("a pod is left outside its ReplicaSet")
	}
	r.until("one pod", func() bool { return len(r.pods("login")) == 1 })
}

func TestDetachedPodGoesWithItsDeployment(t *testing.T) {
	r := newRig(t, 2)
	r.singleReplica(3 * time.Second)
	p := r.rollWith("singleReplica: Surge", "--node", "n-1")
	r.until("the twin", func() bool { return len(r.pods("login")) == 2 })
	p.kill()
	r.kubectl("delete", "deployment", "login")
	r.until("both pods to go", func() bool { return len(r.pods("login")) == 0 })
}

func (r *rig) attachVolume(node string) {
	r.create(&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "csi-1"}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: "csi.example.com", NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv-1")},
	}})
}

func TestUpdateWaitsForVolumesToDetach(t *testing.T) {
	r := newRig(t, 2)
	r.attachVolume("n-1")
	p := r.roll("--node", "n-1").says("volume pv-1 to detach")
	r.expectUpdated("")
	r.kubectl("delete", "volumeattachment", "csi-1")
	p.exits(0)
}

func TestLoadBalancersLetGoOfANodeBeforeItsPodsAreEvicted(t *testing.T) {
	r := newRig(t, 2)
	r.place("web", "n-1", workload.Pod{})
	p := r.rollWith("loadBalancerDelay: 1h", "--node", "n-1").says("load balancers to let go")
	if _, excluded := r.node("n-1").Labels[corev1.LabelNodeExcludeBalancers]; !excluded || r.pods("web")[0].Name != "web-1" || r.pods("web")[0].DeletionTimestamp != nil {
		t.Errorf("excluded is %t, want that with the pod still running", excluded)
	}
	p.kill()
	r.rollWith("loadBalancerDelay: 1s", "--node", "n-1").exits(0)
	if _, excluded := r.node("n-1").Labels[corev1.LabelNodeExcludeBalancers]; excluded {
		t.Error("the node is left out of load balancers")
	}
}

func TestNodesInFlightAreShieldedFromAutoscalers(t *testing.T) {
	const shield = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	r := newRig(t, 2)
	r.kubectl("annotate", "node", "n-2", shield+"=true")
	r.write("hold", "")
	p := r.roll("--max-unavailable", "2")
	r.untilUpdating(2)
	if got := r.node("n-1").Annotations; got[shield] != "true" || got["karpenter.sh/do-not-disrupt"] != "true" {
		t.Errorf("a node in flight has the annotations %v", got)
	}
	r.remove("hold")
	p.exits(0)
	if ours, theirs := r.node("n-1").Annotations[shield], r.node("n-2").Annotations[shield]; ours != "" || theirs != "true" {
		t.Errorf("afterwards our shield is %q and the user's %q, want ours gone and theirs kept", ours, theirs)
	}
}

func TestDrainWithoutProgressIsDeferredAndThenABlocker(t *testing.T) {
	r := newRig(t, 3)
	r.attachVolume("n-1")
	r.place("web", "n-2 n-2 n-3 n-3", workload.Pod{})
	judge := r.watch(1)
	r.roll("--drain-timeout", "1s").exits(3, "made no progress for 1s", "volume pv-1")
	var order []string
	for _, turn := range judge().Turns {
		order = append(order, turn.Node)
	}
	if want := strings.Fields("n-1 n-2 n-3 n-1 n-1"); !slices.Equal(order, want) {
		t.Errorf("the turns were %v, want %v", order, want)
	}
}

func TestDrainWithoutProgressCanHaltTheRollout(t *testing.T) {
	r := newRig(t, 3)
	r.attachVolume("n-1")
	r.rollWith("{drainTimeout: 1s, onDrainTimeout: Halt}").exits(3, "made no progress")
	r.expectUpdated("")
	r.expectCordoned("")
}

func TestOnlyForceGoesPastADisruptionBudget(t *testing.T) {
	r := newRig(t, 2)
	r.singleReplica(0)
	r.rollWith("drainTimeout: 1s", "--node", "n-1").exits(3, "singleReplica: Surge")
	r.rollWith("{drainTimeout: 1s, onDrainTimeout: Force}", "--node", "n-1").exits(0)
	r.expectOneAttachedPod("n-2")
}

func TestForceNamesEachPodThatItDeletesPastItsBudget(t *testing.T) {
	r := newRig(t, 2)
	r.singleReplica(0)
	p := r.rollWith("{drainTimeout: 1s, onDrainTimeout: Force}", "--node", "n-1", "-o", "json").exits(0)
	if losses := p.answer().Losses; len(losses) != 1 || losses[0].Kind != "DeletedPastBudget" || losses[0].Object != "default/login-1" || losses[0].Node != "n-1" {
		t.Errorf("the losses are %+v", losses)
	}
	if !regexp.MustCompile(`warning: n-1: .*default/login-1`).MatchString(p.err.String()) {
		t.Error("the run does not name the pod as it goes")
	}
	for _, object := range []string{"login-1", "n-1"} {
		if events := r.kubectl("get", "events", "--field-selector", "type=Warning,reason=DeletedPastBudget,involvedObject.name="+object); !strings.Contains(events, "default/login-1") {
			t.Errorf("%s has no Event of the deletion:\n%s", object, events)
		}
	}
	r.start("rollout", "status").exits(0, "Lost: n-1", "default/login-1")
}

func TestWebhooksRefusalOfAnEvictionNeverEndsTheRun(t *testing.T) {
	r := newRig(t, 2)
	r.place("vm", "n-1", workload.Pod{})
	codes := make(chan int32, 4)
	for _, code := range []int32{403, 400, 404, 500} {
		codes <- code
	}
	stop, err := r.ServeEvictions(r.ctx, controlplane.EvictionWebhook{Name: "vm.example.test", Review: func(_ context.Context, e controlplane.Eviction) *metav1.Status {
		if e.Pod != "vm-1" || e.DryRun || len(codes) == 0 {
			return nil
		}
		// These are the words of a missing right.
		return controlplane.Refusal(<-codes, `User "admin" cannot evict it while it moves`)
	}})
	r.must(err)
	defer stop()
	if run := r.roll("--node", "n-1", "-o", "json").exits(0).answer(); run.Evictions != 1 || len(codes) > 0 {
		t.Errorf("%d evictions are counted, and %d refusals are left", run.Evictions, len(codes))
	}
}

func TestProbeOfAnEvictionLeavesThePodAndTellsAWebhookFromABudget(t *testing.T) {
	r := newRig(t, 1)
	for _, name := range []string{"free", "guarded", "vm"} {
		r.place(name, "n-1", workload.Pod{})
	}
	r.create(workload.PDB("guarded", "0"))
	stop, err := r.ServeEvictions(r.ctx, controlplane.EvictionWebhook{Name: "vm.example.test", Review: func(_ context.Context, e controlplane.Eviction) *metav1.Status {
		if !e.DryRun {
			t.Errorf("the webhook was not told that the eviction of %s is a dry run", e.Pod)
		}
		if e.Pod == "vm-1" {
			return controlplane.Refusal(429, "it will move")
		}
		return nil
	}})
	r.must(err)
	defer stop()
	c, err := cluster.Connect(r.Config)
	r.must(err)
	for app, want := range map[string]struct{ refused, byWebhook bool }{"free": {}, "guarded": {true, false}, "vm": {true, true}} {
		err := c.ProbeEviction(r.ctx, view.PodOf(&r.pods(app)[0]))
		if (err != nil) != want.refused || cluster.DeniedByWebhook(err) != want.byWebhook {
			t.Errorf("the probe of %s ended with %v", app, err)
		}
		if pods := r.pods(app); len(pods) != 1 || pods[0].Name != app+"-1" || pods[0].DeletionTimestamp != nil {
			t.Errorf("the probe has disturbed %s", app)
		}
	}
}

// The API server draws on the budget and then deletes the pod, and stops in between if its caller dies.
func TestEvictionThatACrashCutInHalfIsFinished(t *testing.T) {
	r := newRig(t, 2)
	r.place("db", "n-1 n-2", workload.Pod{})
	r.create(workload.PDB("db", "1"))
	r.kubectl("patch", "pdb", "db", "--subresource", "status", "--type", "merge", "-p",
		`{"status": {"disruptionsAllowed": 0, "disruptedPods": {"db-1": "`+time.Now().UTC().Format(time.RFC3339)+`"}}}`)
	judge := r.watch(1)
	r.rollWith("{drainTimeout: 15s, onDrainTimeout: Halt}", "--node", "n-1").exits(0)
	judge()
}

func TestPodThatToleratesTheCordonIsEvictedOnce(t *testing.T) {
	r := newRig(t, 1)
	r.place("anywhere", "n-1", workload.Pod{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}})
	judge := r.watch(1)
	r.roll("--allow-pending").exits(0)
	if report := judge(); report.Evictions != 1 {
		t.Errorf("%d evictions, want 1", report.Evictions)
	}
}
