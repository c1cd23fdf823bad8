package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

func TestUnmountedLocalVolumeKeepsItsMachineFromBeingReplaced(t *testing.T) {
	r := newRig(t, 2)
	plantLocalVolume(r)
	r.kubectl("delete", "deployment", "db", "--cascade=foreground")
	flags := []string{"--node", "n-2", "--expect", "replace", "--allow-pending", "-o", "json"}
	if _, causes := r.roll(append(flags, "--update-timeout", "2s")...).exits(3).answer().blocked(); !slices.Equal(causes, []string{"LocalVolume disk"}) {
		t.Errorf("the blockers are %v, want the volume", causes)
	}
	r.expectUpdated("")
	losses := r.roll(append(flags, "--delete-local-volumes", "--dry-run")...).exits(0).answer().Losses
	if len(losses) != 1 || losses[0].Object != "disk" || losses[0].Node != "n-2" {
		t.Errorf("the forecast loses %+v, want volume disk on n-2", losses)
	}
}

func TestPodsThatCannotBeRepeatedAreNotEvicted(t *testing.T) {
	r := newRig(t, 5)
	job := func(name, node string, retries int32, rules ...batchv1.PodFailurePolicyRule) {
		j := workload.Job(name, workload.Pod{Prefer: node})
		if j.Spec.BackoffLimit = &retries; len(rules) > 0 {
			j.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: rules}
		}
		r.create(j)
	}
	job("only-attempt", "n-1", 0)
	r.place("for-a-while", "n-2", workload.Pod{Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "4h"}})
	job("retried", "n-3", 6)
	job("forgiving", "n-4", 0, batchv1.PodFailurePolicyRule{
		Action: batchv1.PodFailurePolicyActionIgnore, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
	})
	r.place("no-longer", "n-5", workload.Pod{Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "1ms"}})
	for _, flag := range []string{"--dry-run", "--drain-timeout=2s"} {
		if nodes, causes := r.roll(flag, "-o", "json").exits(3).answer().blocked(); !slices.Equal(nodes, []string{"n-1", "n-2"}) {
			t.Errorf("with %s, %v are blocked by %v; want n-1 and n-2", flag, nodes, causes)
		}
	}
	r.expectUpdated("n-3 n-4 n-5")
	if failed := r.kubectl("get", "jobs", "-o", `jsonpath={.items[*].status.conditions[?(@.status=="True")].type}`); failed != "" {
		t.Errorf("a Job has ended as %s", failed)
	}
}

func TestPodsThatTolerateTheCordonAreNotOnTwoUpdatingNodesAtOnce(t *testing.T) {
	r := newRig(t, 3)
	for _, node := range []string{"n-1", "n-2"} {
		r.create(workload.Deployment("dns-"+node, 1, workload.Pod{
			Prefer: node, Labels: map[string]string{"role": "dns"}, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		}))
	}
	budget := workload.PDB("dns", "1")
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "dns"}}
	r.create(budget)
	r.write("hold", "")
	p := r.roll("--node", "n-1,n-2", "--max-unavailable", "2")
	r.untilUpdating(1)
	r.until("both pods to be ready", func() bool {
		return r.kubectl("get", "pdb", "dns", "-o", "jsonpath={.status.disruptionsAllowed}") == "1"
	})
	time.Sleep(2 * time.Second)
	if updated := r.updated(); len(updated) != 1 {
		t.Errorf("%v are being updated, each with a pod of a budget that allows one down", updated)
	}
	r.remove("hold")
	p.exits(0)
	r.expectUpdated("n-1 n-2")
}

func (r *rig) offerGPUs(node, count string) {
	r.Helper()
	r.must(machine.SetAllocatable(r.ctx, r.Client, node, corev1.ResourceList{"nvidia.com/gpu": resource.MustParse(count)}))
}

func TestNodeThatComesBackWorseFailsAndStopsTheRollout(t *testing.T) {
	t.Parallel()
	for says, damage := range map[string]func(r *rig, node string){
		"nvidia.com/gpu that it had: 0 of 4": func(r *rig, node string) { r.offerGPUs(node, "0") },
		"taint broken:NoSchedule":            func(r *rig, node string) { r.kubectl("taint", "node", node, "broken:NoSchedule") },
		"label disk=ssd":                     func(r *rig, node string) { r.kubectl("label", "node", node, "disk-") },
	} {
		t.Run(strings.Fields(says)[0], func(t *testing.T) {
			r := newRig(t, 3)
			for _, node := range []string{"n-1", "n-2", "n-3"} {
				r.offerGPUs(node, "4")
				r.kubectl("label", "node", node, "disk=ssd")
			}
			r.place("web", "n-1 n-2 n-3", workload.Pod{NodeSelector: map[string]string{"disk": "ssd"}})
			r.write("hold", "")
			p := r.roll("--update-timeout", "5s")
			r.untilUpdating(1)
			first := r.updated()[0]
			damage(r, first)
			r.remove("hold")
			p.exits(1, says)
			r.expectUpdated(first)
			r.expectCordoned(first)
		})
	}
}

func TestNodeThatFailsLaterInTheRunIsAFailure(t *testing.T) {
	r := newRig(t, 3)
	r.offerGPUs("n-1", "4")
	p := r.roll("--update-timeout", "4s", "--exec", `echo "$POOLWRIGHT_NODE" >>updated; while [ "$POOLWRIGHT_NODE" = n-2 -a ! -e go ]; do sleep 0.05; done`)
	r.untilUpdating(2)
	r.offerGPUs("n-1", "0")
	r.write("go", "")
	p.exits(1, "it failed after its update")
	r.expectUpdated("n-1 n-2")
}

func TestNodeThatStartedDownAndIsReadyAgainIsGivenBack(t *testing.T) {
	r := newRig(t, 3)
	r.must(machine.PowerOff(r.ctx, r.Client, "n-1"))
	r.kubectl("cordon", "n-3")
	r.write("hook", "")
	p := r.rollWith("beforeDrain: [{exec: 'while [ -e hook ]; do sleep 0.05; done'}]", "--node", "n-1", "--drain-timeout", "1s")
	defer r.remove("hook")
	r.untilCordoned("n-1")
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	r.remove("hook")
	p.exits(3, "is spent by n-3")
	r.expectUpdated("")
	r.expectCordoned("n-3")
}

func TestNodeThatHasLeftTheSelectorIsNotUpdated(t *testing.T) {
	r := newRig(t, 3)
	r.write("hold", "")
	p := r.roll()
	r.untilUpdating(1)
	r.kubectl("label", "node", "n-3", "pool=other", "--overwrite")
	r.remove("hold")
	p.exits(0, "no longer matches the selector")
	r.expectUpdated("n-1 n-2")
}
