package rollout

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/view"
)

// rollHosts begins an update of every node's host.
func (f *fixture) rollHosts(host HostUpdate, maxUnavailable int) {
	f.Helper()
	request := Request{Kind: Update, Operation: Operation{Host: host, Expect: ExpectReboot}, Targets: []TargetRequest{{
		Name: "workers", Policy: &v1alpha1.RolloutPolicy{MaxUnavailable: new(intstr.FromInt(maxUnavailable))},
	}}}
	spec, specErr := request.Spec()
	members, err := request.Choose(f.v)
	if err := errors.Join(specErr, err); err != nil {
		f.Fatal(err)
	}
	f.state = NewState(spec, members, f.v, f.now)
	f.after(0)
}

// answer ends one node's action.
func (f *fixture) answer(verb Verb, node string, err error) {
	f.Helper()
	i := slices.IndexFunc(f.running, func(a Action) bool { return a.Verb == verb && f.state.Members[a.Member].Name == node })
	if i < 0 {
		f.Fatalf("no action of verb %d runs for %s", verb, node)
	}
	f.state.Finish(&f.running[i], err, f.now)
	f.running = slices.Delete(f.running, i, i+1)
	f.after(0)
}

func TestNothingStartsUntilEveryNodeIsCheckedAndAnUnneededOneIsNeverTouched(t *testing.T) {
	f := newFixture(t, 3)
	f.rollHosts(HostUpdate{Reboot: RebootIfRequired}, 3)
	f.answer(CheckNode, "n0", nil)
	f.answer(CheckNode, "n1", ErrNotNeeded)
	f.wantPhases("pending skipped pending")
	f.answer(CheckNode, "n2", errors.New("no answer"))
	f.wantPhases("updating skipped pending")
	f.update("n0")
	f.after(time.Minute)
	f.wantEnd(Blocked, CheckFailed)
	if version := f.v.Node("n1").Version; version != 1 {
		t.Errorf("n1 was written %d times", version-1)
	}
}

func TestPreparationsRunAheadOutsideTheBudgetAndAFailedOneCordonsNothing(t *testing.T) {
	f := newFixture(t, 5)
	f.rollHosts(HostUpdate{Packages: true}, 1)
	f.finish(CheckNode, nil)
	f.wantRunning(PrepareNode, 2)
	f.wantPhases("pending pending pending pending pending")
	f.answer(PrepareNode, "n1", nil)
	f.wantPhases("pending updating pending pending pending")
	f.wantRunning(PrepareNode, 2)
	f.answer(PrepareNode, "n0", errors.New("the disk is full"))
	f.update("n1")
	f.wantPhases("failed done pending pending pending")
	f.wantCordon("n0", false)
	f.wantEnd(Halted)
}

func TestUpgradeStartsNothingUnlessAllPassAndNoWorkerBeforeTheControlPlane(t *testing.T) {
	begin := func() *fixture {
		f := newFixture(t, 3)
		f.editNode("n2", func(n *view.Node) { n.ControlPlane = true })
		f.rollHosts(HostUpdate{Kubernetes: "1.34.3"}, 3)
		return f
	}
	f := begin()
	f.answer(CheckNode, "n0", &UnfitError{Cause: "uses cgroup v1"})
	f.finish(CheckNode, nil)
	f.wantRunning(PrepareNode, 0)
	f.after(time.Minute)
	f.wantEnd(Blocked, CheckFailed)

	f = begin()
	f.finish(CheckNode, nil)
	f.answer(PrepareNode, "n0", nil)
	f.wantPhases("pending pending pending")
	f.finish(PrepareNode, nil)
	f.wantPhases("pending pending updating")
	f.update("n2")
	f.wantPhases("updating updating done")
}

// kured's lock stays with a node that is deleted while it holds it.
func TestNodeThatVanishesFreesItsSlotAndASecondStopsTheRollout(t *testing.T) {
	f := newFixture(t, 4)
	f.rollHosts(HostUpdate{Reboot: RebootAlways}, 1)
	f.finish(CheckNode, nil)
	vanish := func(name string) {
		f.v.DeleteNode(name)
		f.after(0)
		f.after(time.Minute)
		f.answer(UpdateNode, name, context.Canceled)
	}
	vanish("n0")
	f.wantPhases("skipped updating pending pending")
	vanish("n1")
	f.wantEnd(Halted)

	members, known := f.state.Stored(nil)
	f.state = Resume(f.state.Spec, members, known, f.now)
	f.after(0)
	f.finish(CheckNode, nil)
	f.wantPhases("skipped skipped updating pending")
}

func TestRebootOfAFailedNodeIsNoProofOfTheScriptBeforeIt(t *testing.T) {
	for host, want := range map[HostUpdate]string{{Reboot: RebootAlways}: "done", {Run: "x", Reboot: RebootAlways}: "updating"} {
		f := newFixture(t, 1)
		f.rollHosts(host, 1)
		f.finish(CheckNode, nil)
		f.finish(UpdateNode, context.DeadlineExceeded)
		f.editNode("n0", func(n *view.Node) { n.BootID = "after a power cycle" })
		members, known := f.state.Stored(nil)
		f.state = Resume(f.state.Spec, members, known, f.now)
		if f.after(0); f.count(CheckNode) > 0 {
			f.finish(CheckNode, nil)
		}
		f.wantPhases(want)
	}
}

func TestControlPlaneNodeIsNotDoneWhileItsAPIServerIsDown(t *testing.T) {
	f := newFixture(t, 2)
	f.editNode("n0", func(n *view.Node) { n.ControlPlane = true })
	f.addPods("n0", func(p *view.Pod) {
		p.Daemon, p.Ready, p.Labels = true, false, map[string]string{"tier": "control-plane"}
	})
	f.rollHosts(HostUpdate{Reboot: RebootAlways}, 2)
	f.finish(CheckNode, nil)
	f.update("n0")
	f.after(time.Minute)
	f.wantPhases("verifying pending")
}
