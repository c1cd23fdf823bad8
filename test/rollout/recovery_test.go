package rollout_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

func TestKilledAtEveryPhaseItFinishesAndUpdatesNothingTwice(t *testing.T) {
	r := newRig(t, 3)
	r.place("web", "n-2 n-2 n-3 n-3", workload.Pod{})
	release := r.stall("n-1")
	// Half of web's replicas move to the canary.
	judge := r.watchWith(witness.Options{Budgets: []witness.Budget{{Name: "all", Limit: 1}}, CanaryMoves: 2})
	const policy = `{beforeDrain: [{exec: 'echo x >>hooks; while [ -e gate ]; do sleep 0.05; done'}], canary: {nodes: 1, soak: 3s}}`
	roll := func() *process { return r.rollWith(policy, "--expect", "reboot") }
	r.write("gate", "")
	r.write("hold", "")

	roll().says("hook beforeDrain-1 to end").kill()
	r.remove("gate")
	roll().says("slow-1 is stopping").kill()
	release()
	p := roll()
	r.untilUpdating(1)
	p.kill()
	// The command outlives its runner, and the next one waits for it instead of repeating it.
	p = roll().says("an earlier command for n-1 still runs")
	p.kill()
	r.remove("hold")
	roll().says("node n-1 to boot again").kill()
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	roll().says("canary n-1 to soak").kill()
	p = roll()
	for count := 2; count <= 3; count++ {
		r.untilUpdating(count)
		r.must(machine.Boot(r.ctx, r.Client, r.updated()[count-1]))
	}
	p.exits(0, "Rolled 2 of 2 remaining nodes", "on, rolled 1 node.")
	r.expectUpdated("n-1 n-2 n-3")
	if hooks := strings.Count(r.read("hooks"), "x"); hooks != 3 {
		t.Errorf("the hook ran %d times for three nodes", hooks)
	}
	judge()
}

func TestKilledAtArbitraryMomentsItKeepsEveryPromise(t *testing.T) {
	r := newRig(t, 8)
	r.create(workload.Deployment("web", 16, workload.Pod{}), workload.PDB("web", "25%"), workload.StatefulSet("db", 3, workload.Pod{AntiAffinity: true}), workload.PDB("db", "1"))
	judge := r.watch(2)
	kills := 0
	for ended := false; !ended; kills++ {
		p := r.roll("--max-unavailable", "2", "--exec", update+"; sleep 0.2")
		select {
		case <-p.ended:
			p.exits(0)
			ended = true
		case <-time.After(time.Duration(60+kills*17) * time.Millisecond):
			_ = p.cmd.Process.Kill()
			<-p.ended
		}
	}
	r.expectUpdated("n-1 n-2 n-3 n-4 n-5 n-6 n-7 n-8")
	judge()
	t.Logf("killed %d times", kills-1)
}

func TestAnotherMachineTakesOverOnceTheLeaseRunsOut(t *testing.T) {
	r := newRig(t, 2)
	judge := r.watch(1)
	r.killDuringUpdate("--expect", "reboot")
	killed := time.Now()
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	r.remove("hold")
	// This machine has no word of the command's outcome, but the new boot id shows it.
	r.home = t.TempDir()
	p := r.roll("--expect", "reboot").says("holds the cluster's Lease")
	r.untilUpdating(2)
	t.Logf("working again after %s", time.Since(killed).Round(100*time.Millisecond))
	r.must(machine.Boot(r.ctx, r.Client, "n-2"))
	p.exits(0)
	r.expectUpdated("n-1 n-2")
	judge()
}

func TestTwoRunnersOfOneRolloutUpdateEachNodeOnce(t *testing.T) {
	r := newRig(t, 6)
	r.create(workload.Deployment("web", 12, workload.Pod{}))
	judge := r.watch(2)
	r.write("hold", "")
	first := r.roll("--max-unavailable", "2", "--again")
	r.home = t.TempDir()
	second := r.roll("--max-unavailable", "2", "--again")
	r.until("one runner to wait for the other", func() bool {
		return strings.Contains(first.err.String()+second.err.String(), "holds the cluster's Lease")
	})
	r.remove("hold")
	first.exits(0)
	second.exits(0)
	r.expectUpdated("n-1 n-2 n-3 n-4 n-5 n-6")
	judge()
}

func TestRolloutsOfDifferentNodesTakeTurns(t *testing.T) {
	r := newRig(t, 4)
	judge := r.watch(1)
	r.write("hold", "")
	first := r.roll("--node", "n-1,n-2")
	r.untilUpdating(1)
	second := r.roll("--node", "n-3,n-4").says("holds the cluster's Lease")
	r.remove("hold")
	first.exits(0)
	second.exits(0)
	judge()
}

func TestRolloutOutlastsARestartOfTheAPIServer(t *testing.T) {
	r := newRig(t, 4)
	r.create(workload.Deployment("web", 8, workload.Pod{}), workload.PDB("web", "2"))
	judge := r.watch(2)
	r.write("hold", "")
	p := r.roll("--max-unavailable", "2")
	r.untilUpdating(2)
	// The commands end, and the Lease runs out, while the server is away.
	restarted := make(chan error)
	go func() { restarted <- r.RestartAPIServer(r.ctx, 11*time.Second) }()
	p.says("the API server to answer again")
	r.remove("hold")
	r.must(<-restarted)
	p.exits(0)
	r.expectUpdated("n-1 n-2 n-3 n-4")
	judge()
}

func TestInterruptStartsNothingNewAndUndoesOnlyOurCordons(t *testing.T) {
	r := newRig(t, 5)
	release := r.stall("n-2")
	defer release()
	r.place("web", "n-3 n-3 n-4 n-4", workload.Pod{})
	r.kubectl("cordon", "n-5")
	judge := r.watch(3)
	r.write("hold", "")
	p := r.roll("--max-unavailable", "3").says("slow-1 is stopping")
	r.untilUpdating(1)
	r.must(p.cmd.Process.Signal(os.Interrupt))
	r.until("the draining node to be given back", func() bool { return !slices.Contains(r.cordoned(), "n-2") })
	r.expectCordoned("n-1 n-5")
	r.remove("hold")
	p.exits(1, "Rolled 1 of 5 nodes", "The same command resumes")
	r.expectCordoned("n-5")
	r.expectUpdated("n-1")
	judge()
}

func TestFinishedRolloutIsNotRepeatedUnlessAsked(t *testing.T) {
	r := newRig(t, 2)
	r.roll().exits(0)
	r.roll().exits(0, "This rollout finished at", "--again")
	r.expectUpdated("n-1 n-2")
	r.roll("--again").exits(0)
	r.expectUpdated("n-1 n-1 n-2 n-2")
}

func TestOtherRolloutOfTheSameNodesIsRefusedUntilAbort(t *testing.T) {
	r := newRig(t, 4)
	release := r.stall("n-2")
	r.place("web", "n-3 n-3 n-4 n-4", workload.Pod{})
	r.write("hold", "")
	p := r.roll("--max-unavailable", "2").says("slow-1 is stopping")
	r.untilUpdating(1)
	p.kill()
	r.remove("hold")
	r.roll("--exec", "true").exits(1, "has not finished", "rollout abort")
	if state := r.status().State; state != "unattended" {
		t.Errorf("the killed rollout is %s", state)
	}
	r.start("rollout", "abort").exits(0, "n-1 (updating) stays cordoned")
	r.expectCordoned("n-1")
	if nodes := r.kubectl("get", "nodes", "n-2", "n-3", "n-4", "-o", "yaml"); strings.Contains(nodes, "poolwright.dev/") {
		t.Errorf("a mark is left:\n%s", nodes)
	}
	release()
	r.roll("--exec", "true").exits(0)
	r.expectCordoned("")
}

func TestLiveRunnerObeysAbortAndSeesItsUpdateThrough(t *testing.T) {
	r := newRig(t, 3)
	judge := r.watch(1)
	r.write("hold", "")
	p := r.roll()
	r.untilUpdating(1)
	r.start("rollout", "abort").exits(0, "n-1 (updating) is seen through by its runner")
	r.remove("hold")
	p.exits(1, "Rolled 1 of 3 nodes", "aborted")
	judge()
	r.start("rollout", "pause").exits(1, "nothing to steer")
}

func TestPauseLetsGoOfTheLeaseAndResumeGoesOnWithoutTheSkippedNode(t *testing.T) {
	r := newRig(t, 3)
	judge := r.watch(1)
	r.write("hold", "")
	p := r.roll()
	r.untilUpdating(1)
	r.start("rollout", "pause").exits(0, "is paused")
	r.remove("hold")
	r.until("the Lease to be free", func() bool {
		return r.kubectl("get", "lease", "-n", "kube-system", "poolwright", "-o", "jsonpath={.spec.holderIdentity}") == ""
	})
	r.expectUpdated("n-1")
	r.expectCordoned("")
	r.start("rollout", "skip", "n-9").exits(1, `no node "n-9"`)
	r.start("rollout", "skip", "n-2").exits(0)
	r.start("rollout", "status").exits(0, "paused, with 1 of 3 nodes done")
	r.start("rollout", "resume").exits(0, "goes on")
	p.exits(0, "Skipped: n-2")
	r.expectUpdated("n-1 n-3")
	judge()
}

func TestStatusExplainsEachWaitAndEstimatesTheEnd(t *testing.T) {
	r := newRig(t, 3)
	r.place("checkout", "n-1 n-1", workload.Pod{})
	r.kubectl("annotate", "pod", "checkout-1", machine.PodStuck+"=true")
	p := r.roll("--node", "n-1", "--assume-update", "1h")
	var status answer
	p.says("pods left")
	r.until("a status with a wait and an end", func() bool {
		status = r.status()
		return strings.Contains(status.Nodes[0].Waiting, "1 of 2 pods left: default/checkout-1 is stopping") && !status.ExpectedEnd.IsZero()
	})
	if left := time.Until(status.ExpectedEnd); status.State != "running" || status.Budgets[0].Down != 1 || left < 50*time.Minute || left > 70*time.Minute {
		t.Errorf("the status is %+v, want it running, with one node down and about an hour to go", status)
	}
	p.kill()
}

func TestAnotherMachineNeverGuessesTheOutcomeOfACommand(t *testing.T) {
	r := newRig(t, 3)
	judge := r.watch(2)
	const command = `echo "$POOLWRIGHT_NODE" >>updated; while [ -e hold ] && [ "$POOLWRIGHT_NODE" = n-1 ]; do sleep 0.05; done`
	r.killDuringUpdate("--exec", command)
	r.moveToAnotherMachine()
	roll := func() *process { return r.roll("--exec", command, "--max-unavailable", "2") }
	roll().exits(3, "Unknown: n-1", "rollout retry n-1", "Rolled 2 of 3 nodes")
	if blockers := r.status().Blockers; len(blockers) != 1 || blockers[0].Reason != "UpdateOutcomeUnknown" {
		t.Errorf("the blockers are %+v", blockers)
	}
	roll().exits(3, "rollout retry n-1")
	r.expectUpdated("n-1 n-2 n-3")
	r.expectCordoned("n-1")

	r.remove("hold")
	r.start("rollout", "retry", "n-1", "n-2").exits(1, "node n-2 is done")
	r.start("rollout", "retry", "n-1").exits(0, "will try n-1 again")
	roll().exits(0, "Rolled 1 of 1 remaining node")
	r.expectUpdated("n-1 n-1 n-2 n-3")
	judge()
}

func TestHookOfAnotherMachineIsNotRepeatedByGuess(t *testing.T) {
	r := newRig(t, 1)
	r.write("policy.yaml", "afterUpdate: [{exec: '"+update+"'}]")
	r.killDuringUpdate("--exec", "true", "--policy", "policy.yaml")
	r.moveToAnotherMachine()
	r.roll("--exec", "true", "--policy", "policy.yaml").exits(3, "rollout retry n-1")
	r.expectUpdated("n-1")
	r.expectCordoned("n-1")
}

func TestCommandThatDiedWithItsRunnerIsNotRepeatedByGuess(t *testing.T) {
	r := newRig(t, 1)
	const command = `echo $PPID >group; ` + update
	r.killDuringUpdate("--exec", command)
	r.must(exec.CommandContext(r.ctx, "/bin/sh", "-c", `kill -KILL "-$1"`, "sh", strings.TrimSpace(r.read("group"))).Run())
	r.remove("hold")
	r.roll("--exec", command).exits(3, "left no exit status", "rollout retry n-1")
	r.expectUpdated("n-1")
	r.expectCordoned("n-1")
}

func TestNewRolloutRunsNoCommandBesideAnUnknownOne(t *testing.T) {
	r := newRig(t, 1)
	r.killDuringUpdate()
	r.moveToAnotherMachine()
	const other = `echo "$POOLWRIGHT_NODE" >>updated`
	r.roll("--again").exits(3, "rollout retry n-1")
	r.start("rollout", "abort").exits(0, "n-1 (unknown) stays cordoned")
	r.roll("--exec", other).exits(3, "rollout retry n-1")
	r.expectUpdated("n-1")
	r.expectCordoned("n-1")
	r.remove("hold")
	r.start("rollout", "retry", "n-1").exits(0)
	r.roll("--exec", other).exits(0)
	r.expectUpdated("n-1 n-1")
	r.expectCordoned("")
}

func TestAgainStartsAnewInPlaceOfAnUnfinishedRollout(t *testing.T) {
	r := newRig(t, 3)
	r.write("fail-n-2", "")
	r.roll().exits(1)
	r.remove("fail-n-2")
	if run := r.roll("--again", "-o", "json").exits(0, "starting anew").answer(); run.Rolled != 3 || run.RolledEarlier != 0 {
		t.Errorf("it rolled %d, and ascribes %d to earlier runs", run.Rolled, run.RolledEarlier)
	}
	r.expectUpdated("n-1 n-1 n-2 n-2 n-3")
	r.expectCordoned("")
}

func TestAgainGivesBackANodeThatNoLongerMatches(t *testing.T) {
	r := newRig(t, 2)
	release := r.stall("n-1")
	defer release()
	r.kubectl("label", "node", "n-2", "pool-")
	r.roll().says("slow-1 is stopping").kill()
	r.kubectl("label", "node", "n-1", "pool-")
	r.kubectl("label", "node", "n-2", "pool=workers")
	r.roll("--again").exits(0, "Skipped: n-1")
	r.expectUpdated("n-2")
	r.expectCordoned("")
}

func TestNodeThatMatchesOnlyNowIsRolledAndNoOtherTwice(t *testing.T) {
	r := newRig(t, 4)
	r.kubectl("label", "node", "n-3", "n-4", "pool-")
	r.write("fail-n-2", "")
	r.roll().exits(1)
	r.remove("fail-n-2")
	r.kubectl("label", "node", "n-3", "pool=workers")
	if run := r.roll("-o", "json").exits(0, "resuming").answer(); run.Rolled != 2 || run.RolledEarlier != 1 {
		t.Errorf("it rolled %d, and ascribes %d to earlier runs", run.Rolled, run.RolledEarlier)
	}
	r.kubectl("label", "node", "n-4", "pool=workers")
	r.roll().exits(0, "leaving out 3 nodes", "Rolled 1 of 1 node")
	r.roll().exits(0, "This rollout finished at")
	r.expectUpdated("n-1 n-2 n-2 n-3 n-4")
}

func TestSuccessorIsNotTakenForANodeThatMatchesOnlyNow(t *testing.T) {
	r := newRig(t, 1)
	r.roll("--expect", "replace").says("a successor to appear").kill()
	r.must(machine.Remove(r.ctx, r.Client, "n-1"))
	r.must(machine.Register(r.ctx, r.Client, machine.Spec{Name: "fresh", Labels: map[string]string{"pool": "workers"}}))
	r.roll("--expect", "replace").exits(0, "Rolled 1 of 1 node")
	r.roll("--expect", "replace").exits(0, "This rollout finished at")
	r.expectUpdated("n-1")
}
