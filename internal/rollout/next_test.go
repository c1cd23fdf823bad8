package rollout

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/view"
)

var errRefused = errors.New("refused")

func TestStartsFillTheTightestNodeBudget(t *testing.T) {
	for name, c := range map[string]struct {
		policy string
		edit   func(*view.Node)
		want   int
	}{
		"20% unless stated":            {policy: "", want: 2},
		"a count":                      {policy: "maxUnavailable: 3", want: 3},
		"a percentage rounds down":     {policy: "maxUnavailable: 39%", want: 3},
		"but never below one":          {policy: "maxUnavailable: 1%", want: 1},
		"zero holds the nodes back":    {policy: "maxUnavailable: 0", want: 0},
		"one in each zone":             {policy: "{maxUnavailable: 9, budgets: [{each: zone, maxUnavailable: 1}]}", want: 2},
		"one zone at a time":           {policy: "{maxUnavailable: 9, oneAtATime: zone}", want: 5},
		"the canaries go alone":        {policy: "{maxUnavailable: 9, canary: {nodes: 2, soak: 1m}}", want: 2},
		"another node is not Ready":    {"maxUnavailable: 3", notReady, 2},
		"someone cordoned another one": {"maxUnavailable: 3", cordoned, 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 10)
			if c.edit != nil {
				f.editNode("n9", c.edit)
				f.roll(c.policy, "n0", "n1", "n2", "n3")
			} else {
				f.roll(c.policy)
			}
			f.wantRunning(UpdateNode, c.want)
		})
	}
}

func TestNodeThatIsDownGoesFirstThoughItSpendsTheBudget(t *testing.T) {
	f := newFixture(t, 3)
	f.editNode("n2", notReady)
	f.roll("maxUnavailable: 1")
	f.wantPhases("pending pending updating")
}

func TestControlPlaneNodeGoesFirstAndAlone(t *testing.T) {
	f := newFixture(t, 3)
	f.editNode("n2", func(n *view.Node) { n.ControlPlane = true })
	f.roll("maxUnavailable: 3")
	f.wantPhases("pending pending updating")
	f.update("n2")
	f.wantPhases("updating updating done")
}

func TestStartIsStoredBeforeAnyEvictionAndChangesNoInput(t *testing.T) {
	f := newFixture(t, 2)
	f.addPods("n0")
	f.roll("maxUnavailable: 0", "n0")
	f.state.Spec.Targets[0].Policy.MaxUnavailable.Amount = 1
	d := Next(f.v, f.state, f.now)
	if !d.Durable || len(d.Actions) != 1 || d.Actions[0].Verb != SetMarks || !d.Actions[0].Marks.Has(view.Cordon|view.Shields) {
		t.Errorf("durable: %t, actions: %+v; want a stored start, and only the cordon and the shields", d.Durable, d.Actions)
	}
	f.wantPhases("pending")
	if again := Next(f.v, f.state, f.now); !reflect.DeepEqual(d, again) {
		t.Error("the same input gives another decision")
	}
}

func TestNodeIsUpdatedOnlyOnceItsPodsAreGoneAndItsVolumesDetached(t *testing.T) {
	f := newFixture(t, 2)
	f.addPods("n0")
	f.v.Attachments["n0"] = map[string]string{"csi-1": "disk"}
	f.roll("", "n0")
	f.finish(Evict, nil)
	f.wantPhases("draining")
	f.v.DeletePod(inShop("web-0"))
	f.after(0)
	f.wantPhases("draining")
	delete(f.v.Attachments, "n0")
	f.after(0)
	f.wantRunning(UpdateNode, 1)
}

func TestDaemonSetPodsStay(t *testing.T) {
	f := newFixture(t, 2)
	f.addPods("n0", func(p *view.Pod) { p.Daemon = true })
	f.roll("", "n0")
	f.wantRunning(Evict, 0)
	f.wantPhases("updating")
}

func TestEvictionsStayWithinTheDisruptionBudgetWhileItsStatusLags(t *testing.T) {
	f := newFixture(t, 2)
	f.addPods("n0 n0 n0")
	f.addBudget("web", 1)
	f.roll("", "n0")
	f.wantRunning(Evict, 1)
	f.finish(Evict, nil)
	f.after(time.Second)
	f.wantRunning(Evict, 0)
}

func TestBlockedNodeIsNeverCordonedAndEndsTheRunAfterItsWait(t *testing.T) {
	pod := func(edit func(*view.Pod)) func(*fixture) { return func(f *fixture) { f.addPods("n0", edit) } }
	for reason, c := range map[Reason]struct {
		build func(*fixture)
		wait  time.Duration
		// allow is a policy under which the node starts.
		allow string
	}{
		UnmanagedPod:     {pod(func(p *view.Pod) { p.Workload = view.Workload{} }), 2 * time.Second, "deleteUnmanagedPods: true"},
		EmptyDirData:     {pod(func(p *view.Pod) { p.EmptyDir = true }), 2 * time.Second, "exceptions: [{selector: app=web, deleteEmptyDirData: true}]"},
		ProtectedPod:     {pod(func(p *view.Pod) { p.Protected = true }), 2 * time.Second, "waitFor: {deadline: 1h}"},
		NoRoom:           {pod(func(p *view.Pod) { p.Needs.Requests.MilliCPU = 9000 }), 30 * time.Second, "allowPending: true"},
		BudgetAllowsNone: {func(f *fixture) { f.addPods("n0"); f.addBudget("web", 0) }, 2 * time.Second, "singleReplica: Surge"},
		MultipleBudgets:  {func(f *fixture) { f.addPods("n0"); f.addBudget("a", 1); f.addBudget("b", 1) }, 30 * time.Second, "onDrainTimeout: Force"},
		NodeBudgetSpent:  {func(f *fixture) { f.editNode("n1", notReady) }, 30 * time.Second, "maxUnavailable: 2"},
	} {
		t.Run(string(reason), func(t *testing.T) {
			f := newFixture(t, 3)
			c.build(f)
			f.roll("", "n0")
			f.after(c.wait - time.Millisecond)
			f.wantEnd("")
			f.after(time.Millisecond)
			f.wantEnd(Blocked, reason)
			f.wantCordon("n0", false)
			f.roll(c.allow, "n0")
			f.wantCordon("n0", true)
		})
	}
}

func TestJobIsEvictedOnlyWithARetryLeft(t *testing.T) {
	for retries, want := range []string{"pending", "draining"} {
		f := newFixture(t, 2)
		f.addPods("n0", func(p *view.Pod) { p.Workload.Kind = "Job" })
		f.v.Jobs[inShop("web")] = view.Job{UID: "web", Retries: retries}
		f.roll("", "n0")
		f.wantPhases(want)
	}
}

func TestOthersCordonIsNeverLifted(t *testing.T) {
	f := newFixture(t, 2)
	f.editNode("n0", cordoned)
	f.roll("", "n0")
	f.after(2 * time.Second)
	f.wantEnd(Blocked, CordonedByOthers)
	f.state.Spec.IncludeCordoned = true
	f.after(0)
	f.update("n0")
	f.wantEnd(Complete)
	f.wantCordon("n0", true)
}

// stalled returns a drain whose only pod's eviction has just been refused.
func stalled(t *testing.T, onTimeout string) *fixture {
	f := newFixture(t, 2)
	f.addPods("n0")
	f.roll("{drainTimeout: 1m, onDrainTimeout: "+onTimeout+"}", "n0")
	f.finish(Evict, errRefused)
	return f
}

func (f *fixture) refuseFor(d time.Duration) {
	f.Helper()
	if f.after(d); f.count(Evict) > 0 {
		f.finish(Evict, errRefused)
	}
}

func TestDeferTriesADrainThreeTimes(t *testing.T) {
	f := stalled(t, "Defer")
	for try := 1; try <= 3; try++ {
		if f.wantPhases("draining"); f.state.Members[0].Try != try {
			t.Fatalf("this is try %d, want %d", f.state.Members[0].Try, try)
		}
		f.refuseFor(time.Minute)
	}
	f.after(2 * time.Second)
	f.wantEnd(Blocked, DrainTimedOut)
	f.wantCordon("n0", false)
}

func TestHaltEndsTheRunAtTheFirstDrainTimeout(t *testing.T) {
	f := stalled(t, "Halt")
	f.refuseFor(time.Minute)
	f.wantEnd(Blocked, DrainTimedOut)
	f.wantCordon("n0", false)
}

func TestForceDeletesOnlyAfterTheTimeoutAndRecordsTheLoss(t *testing.T) {
	f := stalled(t, "Force")
	f.refuseFor(time.Minute - time.Second)
	f.wantRunning(DeletePod, 0)
	f.refuseFor(time.Second)
	f.wantRunning(DeletePod, 1)
	if losses := f.state.Members[0].Losses; len(losses) != 1 || losses[0].Kind != DeletedPastBudget || losses[0].Object != "shop/web-0" {
		t.Errorf("got losses %+v", losses)
	}
}

func TestNodeIsDoneOnlyIfItComesBackAsGoodAsItLeft(t *testing.T) {
	cpu := func(milli int64) func(*view.Node) { return func(n *view.Node) { n.Allocatable.MilliCPU = milli } }
	for name, c := range map[string]struct {
		policy string
		edit   func(*view.Node)
		// waitsFor is empty for a node that is done.
		waitsFor string
	}{
		"with 90% of its CPU": {"", cpu(7200), ""},
		"with less":           {"", cpu(7199), "cpu"},
		"with less, as meant": {"expectChanges: true", cpu(4000), ""},
		"not Ready":           {"", notReady, "Ready"},
		"short of one GPU":    {"", func(n *view.Node) { n.Allocatable.Extended = map[corev1.ResourceName]int64{"example.com/gpu": 15} }, "gpu"},
		"with a new taint":    {"", func(n *view.Node) { n.Taints = []corev1.Taint{{Key: "broken", Effect: corev1.TaintEffectNoSchedule}} }, "broken"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.editNode("n0", func(n *view.Node) { n.Allocatable.Extended = map[corev1.ResourceName]int64{"example.com/gpu": 16} })
			f.roll(c.policy)
			f.update("n0", c.edit)
			if f.wantCordon("n0", c.waitsFor != ""); c.waitsFor == "" {
				f.wantEnd(Complete)
				return
			}
			if waits := f.last.Waits; len(waits) != 1 || !strings.Contains(waits[0].String(), c.waitsFor) {
				t.Errorf("it waits for %v, want %q", waits, c.waitsFor)
			}
			f.after(time.Hour)
			f.wantEnd(Halted)
			f.wantCordon("n0", true)
		})
	}
}

func TestRebootIsProvedByANewBootID(t *testing.T) {
	f := newFixture(t, 1)
	f.roll("")
	f.finish(UpdateNode, nil)
	f.wantPhases("verifying")
	f.editNode("n0", rebooted)
	f.after(0)
	f.wantEnd(Complete)
}

func TestFailedNodesStayCordonedAndHaltAtMaxFailures(t *testing.T) {
	f := newFixture(t, 4)
	f.roll("{maxUnavailable: 3, maxFailures: 2, budgets: [{selector: zone=z1, maxUnavailable: 0}]}", "n0", "n1")
	f.finish(UpdateNode, ErrCommandFailed)
	f.wantCordon("n0", true)
	f.state.Spec.Targets[0].Policy.Budgets = nil
	f.state.Spec.Targets[0].Policy.MaxFailures = 1
	f.after(0)
	f.wantEnd(Halted)
	f.state.Spec.Targets[0].Policy.MaxFailures = 2
	f.after(0)
	f.wantPhases("failed updating")
}

func TestNodeThatBreaksAfterItsUpdateStopsFurtherStarts(t *testing.T) {
	f := newFixture(t, 2)
	f.roll("{maxUnavailable: 2, canary: {nodes: 1, soak: 1m}}")
	f.update("n0")
	f.state.Paused = true
	f.after(time.Minute)
	f.state.Paused = false
	f.editNode("n0", notReady)
	f.after(0)
	f.after(10*time.Minute - time.Second)
	f.wantPhases("done pending")
	f.after(time.Second)
	f.wantPhases("failed pending")
}

func TestOthersWaitForTheCanaryToSoak(t *testing.T) {
	for want, edit := range map[string]func(*view.Node){"done updating": rebooted, "failed pending": notReady} {
		f := newFixture(t, 2)
		f.roll("{maxUnavailable: 2, maxFailures: 2, canary: {nodes: 1, soak: 5m}}")
		f.update("n0")
		f.after(5*time.Minute - time.Second)
		f.wantPhases("done pending")
		f.editNode("n0", edit)
		f.after(time.Second)
		f.wantPhases(want)
	}
}

func TestWindowLimitsStartsOnly(t *testing.T) {
	f := newFixture(t, 2)
	f.roll(`{windows: [{start: "11:30", duration: 45m, timeZone: UTC}]}`)
	tomorrow := f.now.Add(23*time.Hour + 30*time.Minute)
	f.after(20 * time.Minute)
	f.update("n0")
	f.wantPhases("done pending")
	if f.wantEnd(Postponed); !f.last.End.Until.Equal(tomorrow) {
		t.Errorf("postponed until %s, want %s", f.last.End.Until, tomorrow)
	}
}

func TestStopGivesBackDrainingNodesAndWaitsForUpdatingOnes(t *testing.T) {
	f := newFixture(t, 3)
	f.addPods("n1")
	f.roll("maxUnavailable: 2", "n0", "n1")
	f.state.Stop = FinishUpdates
	f.after(0)
	f.wantPhases("updating pending")
	// The eviction could still land, so the cordon outlasts it.
	f.wantCordon("n1", true)
	f.finish(Evict, errRefused)
	f.wantCordon("n1", false)
	f.wantEnd("")
	f.update("n0")
	f.wantEnd(Interrupted)
}

func TestResumedUpdateSaysThatItMayHaveRun(t *testing.T) {
	for _, evident := range []bool{false, true} {
		f := newFixture(t, 1)
		if f.roll(""); evident {
			f.editNode("n0", rebooted)
		}
		members, known := f.state.Stored(nil)
		f.state, f.running = Resume(f.state.Spec, members, known, f.now), nil
		f.after(0)
		if f.wantRunning(UpdateNode, 1); !f.running[0].Resumed || f.running[0].Evident != evident {
			t.Errorf("rebooted: %t; got %+v", evident, f.running[0])
		}
	}
}

func TestUpdateOfUnknownOutcomeRunsAgainOnlyOnRequest(t *testing.T) {
	f := newFixture(t, 1)
	f.roll("")
	f.finish(UpdateNode, ErrOutcomeUnknown)
	f.after(time.Hour)
	f.wantEnd(Blocked, OutcomeUnknown)
	f.wantCordon("n0", true)
	f.wantRunning(UpdateNode, 0)
	f.state.Retry = map[string]int{"n0": 1}
	f.after(0)
	f.wantRunning(UpdateNode, 1)
}

// The disruption controller forgets an eviction after two minutes, if it never saw the pod go.
func TestDrainOutlastsABudgetThatStillCountsAnEarlierEviction(t *testing.T) {
	f := newFixture(t, 3)
	f.addPods("n0 n1")
	f.addBudget("web", 1)
	b := *f.v.Budget(inShop("web"))
	b.Version, b.Healthy, b.Allowed, b.Granted = 2, 1, 0, map[string]metav1.Time{"web-1": {Time: f.now}}
	f.v.SetBudget(b)
	f.roll("drainTimeout: 30s", "n0")
	for range 4 {
		f.after(31 * time.Second)
		if m := f.state.Members[0]; m.Phase != Draining || m.Try != 1 {
			t.Fatalf("the drain was given up: %+v", m)
		}
	}
}
