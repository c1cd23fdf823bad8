package rollout_test

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

func (r *rig) condition(node, kind string) (found corev1.NodeCondition) {
	for _, condition := range r.node(node).Status.Conditions {
		if string(condition.Type) == kind {
			found = condition
		}
	}
	return found
}

func (r *rig) expectNoTrace() {
	r.Helper()
	nodes := r.kubectl("get", "nodes", "-o", "yaml")
	for _, trace := range []string{"poolwright.dev/m", "unschedulable", "InProgress", "scale-down-disabled"} {
		if strings.Contains(nodes, trace) {
			r.Errorf("%s is left:\n%s", trace, nodes)
		}
	}
}

func TestDrainedNodeStaysOutCountsAgainstBudgetsAndSaysWhoAndWhy(t *testing.T) {
	r := newRig(t, 4)
	r.sendHeartbeats()
	r.place("web", "n-1 n-1 n-2", workload.Pod{})
	r.create(workload.PDB("web", "1"))
	check := r.watch(1)
	r.start("drain", "n-1").exits(1, "Forecast: about", "pass --yes")
	r.start("drain", "n-1", "--yes", "--reason", "a new disk").exits(0, "Took out 1 of 1 node", "2 evictions")
	r.expectCordoned("n-1")
	if holders := r.kubectl("get", "leases", "-n", "kube-system", "poolwright", "poolwright-drain", "-o", "jsonpath={..holderIdentity}"); holders != "" {
		t.Errorf("a Lease is held by %s", holders)
	}
	r.start("drain", "--list").exits(0, "n-1", "drained", "a new disk", "@")
	if c := r.condition("n-1", "MaintenanceInProgress"); c.Status != "True" || !strings.Contains(c.Message, "a new disk") || r.condition("n-1", "DrainInProgress").Status != "False" {
		t.Errorf("the conditions are %+v", r.node("n-1").Status.Conditions)
	}
	r.start("drain", "n-1", "--yes").exits(0, "0 evictions")

	r.start("drain", "n-2", "--yes", "--drain-timeout", "2s").exits(3, "is spent by n-1")
	r.roll("--drain-timeout", "2s").exits(3, "is spent by n-1", "node n-1 was taken out by", "a new disk")
	r.start("rollout", "abort").exits(0)
	r.expectUpdated("")
	r.expectCordoned("n-1")

	r.start("undrain", "n-1", "--yes").exits(0, "Gave back 1 of 1 node")
	r.start("undrain", "n-1").exits(0, "Nothing to give back")
	check()
	r.expectNoTrace()
}

func TestUndrainKeepsOutANodeThatIsSilentOrWorseThanItWas(t *testing.T) {
	r := newRig(t, 2)
	r.sendHeartbeats()
	gpus := func(count string) {
		r.must(machine.SetAllocatable(r.ctx, r.Client, "n-1", corev1.ResourceList{"nvidia.com/gpu": resource.MustParse(count)}))
	}
	gpus("8")
	r.start("drain", "n-1", "--yes").exits(0)
	r.must(machine.StopKubelet(r.ctx, r.Client, "n-1"))
	r.start("undrain", "n-1", "--yes", "--update-timeout", "4s").exits(1, "a heartbeat from the kubelet")
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	gpus("7")
	r.start("undrain", "n-1", "--yes", "--update-timeout", "6s").exits(1, "7 of 8 is allocatable", "--expect-changes")
	r.expectCordoned("n-1")
	r.start("undrain", "n-1", "--yes", "--expect-changes").exits(0)
	r.expectNoTrace()
}

func TestDrainDuringARolloutTakesItsNextFreeSlot(t *testing.T) {
	r := newRig(t, 6)
	r.sendHeartbeats()
	r.place("web", "n-6", workload.Pod{})
	check := r.watch(2)
	const update = `echo "$POOLWRIGHT_NODE" >>updated; while [ -e hold ] && [ ! -e "end-$POOLWRIGHT_NODE" ]; do sleep 0.05; done`
	r.write("hold", "")
	roll := r.roll("--exec", update, "--max-unavailable", "2")
	r.untilUpdating(2)
	drain := r.start("drain", "n-6", "--yes").says("its next free slot")
	roll.says("a slot for the drain of node n-6")
	if len(r.cordoned()) != 2 {
		t.Errorf("%v are cordoned", r.cordoned())
	}
	r.write("end-"+r.updated()[0], "")
	drain.exits(0, "1 eviction")
	if len(r.updated()) != 2 {
		t.Errorf("the rollout took the slot, and has updated %v", r.updated())
	}
	// Nor does giving it back wait for the rollout, which then rolls it too.
	r.start("undrain", "n-6", "--yes").exits(0)
	r.remove("hold")
	roll.exits(0, "Rolled 6 of 6 nodes")
	check()
	r.expectNoTrace()
}

func TestDrainThatIsKilledIsFinishedAndOneThatIsInterruptedGivesItsNodeBack(t *testing.T) {
	r := newRig(t, 2)
	r.place("web", "n-1", workload.Pod{StuckTerminating: true})
	p := r.start("drain", "n-1", "--yes").says("is stopping")
	if r.condition("n-1", "DrainInProgress").Status != "True" {
		t.Errorf("the conditions are %+v", r.node("n-1").Status.Conditions)
	}
	r.must(p.cmd.Process.Signal(os.Interrupt))
	p.exits(1, "interrupted")
	r.expectNoTrace()

	r.start("drain", "n-1", "--yes", "--reason", "first").says("is stopping").kill()
	r.kubectl("delete", "pods", "--field-selector", "spec.nodeName=n-1", "--force")
	r.start("drain", "n-1", "--yes").exits(0, "resuming")
	r.start("drain", "--list").exits(0, "drained", "first")
}

func TestNodeThatARolloutIsUpdatingIsNotGivenBack(t *testing.T) {
	r := newRig(t, 2)
	r.sendHeartbeats()
	r.start("drain", "n-1", "--yes").exits(0)
	r.write("hold", "")
	roll := r.roll("--node", "n-1", "--include-cordoned").says("updating")
	r.start("undrain", "n-1", "--yes").exits(1, "node n-1 is in rollout")
	r.expectCordoned("n-1")
	r.remove("hold")
	roll.exits(0)
	r.start("undrain", "n-1", "--yes").exits(0)
}

func TestUndrainLeavesACordonThatWasSomeoneElses(t *testing.T) {
	r := newRig(t, 2)
	r.sendHeartbeats()
	r.kubectl("cordon", "n-1")
	r.start("undrain", "n-1", "--yes").exits(1, "was not taken out with poolwright drain")
	r.start("drain", "n-1", "--yes").exits(0)
	r.start("undrain", "n-1", "--yes").exits(3, "kubectl uncordon")
	r.expectCordoned("n-1")
}

func TestHealthChecksStayPausedWhileANodeIsOut(t *testing.T) {
	r := newRig(t, 3)
	r.sendHeartbeats()
	r.openShift()
	r.kubectl("delete", "machineconfigpool", "worker")
	paused := func() bool {
		return strings.Contains(r.kubectl("get", "machinehealthcheck", "active", "-o", "yaml"), "cluster.x-k8s.io/paused")
	}
	r.start("drain", "n-1", "--yes").exits(0, "MachineHealthChecks stay paused")
	if r.roll("--node", "n-2", "--max-unavailable", "2").exits(0); !paused() {
		t.Error("a rollout has resumed the health check")
	}
	if r.start("undrain", "n-1", "--yes").exits(0); paused() {
		t.Error("the health check is still paused")
	}
}

func TestDrainNeedsOnlyTheDocumentedRolesAndNoRightToPublish(t *testing.T) {
	r := newRig(t, 2)
	r.sendHeartbeats()
	r.actAs("roller", append(r.documentedRules("forecast.md"), r.documentedRules("rollouts.md")...)...)
	r.start("drain", "n-1", "--yes").exits(0)
	r.start("drain", "--list").exits(0, "roller")
	r.start("undrain", "n-1", "--yes").exits(0)
	r.expectNoTrace()
}
