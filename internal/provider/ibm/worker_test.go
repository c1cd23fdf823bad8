package ibm

import (
	"slices"
	"testing"

	"poolwright.dev/poolwright/internal/view"
)

func worker(id, state, health, version string) workerReply {
	w := workerReply{ID: id, Lifecycle: lifecycle{ActualState: state, OperatingSystem: "RHCOS"}}
	w.Health.State, w.Version.Actual, w.Version.Target = health, version, "1.36.10_1545"
	return w
}

func TestShrinkOrderIsStateThenHealthThenVersionThenID(t *testing.T) {
	want := []workerReply{
		worker("z", "provision_failed", "critical", ""),
		worker("y", "deploy_failed", "critical", ""),
		worker("x", "provisioning", "", ""),
		worker("w", "reloading_failed", "critical", "1.36.10_1545"),
		worker("v", "deployed", "critical", "1.36.10_1545"),
		worker("u", "deployed", "warning", "1.36.10_1545"),
		worker("t", "deployed", "normal", "1.35.12_1550"),
		worker("s", "deployed", "normal", "1.36.9_1544"),
		worker("a", "deployed", "normal", "1.36.10_1545"),
		worker("b", "deployed", "normal", "1.36.10_1545"),
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, removalOrder); !slices.EqualFunc(got, want, func(a, b workerReply) bool { return a.ID == b.ID }) {
		t.Errorf("the order is %v", got)
	}
}

func TestWorkerIsOutdatedOnlyIfTheOperationWouldChangeIt(t *testing.T) {
	for _, c := range []struct {
		version, poolSystem string
		update, reload      bool
	}{
		{"1.36.10_1545", "RHCOS", false, false},
		{"1.36.9_1544", "RHCOS", true, true},
		{"1.35.12_1550", "RHCOS", true, false},
		{"1.36.10_1545", "REDHAT_9_64", true, true},
		{"", "REDHAT_9_64", false, false},
	} {
		w := worker("a", "deployed", "normal", c.version)
		if update, reload := w.outdated(c.poolSystem, false), w.outdated(c.poolSystem, true); update != c.update || reload != c.reload {
			t.Errorf("%+v: outdated is %t for an update and %t for a reload", c, update, reload)
		}
	}
}

func TestWorkerStateFollowsItsLifecycleAndNotItsHealth(t *testing.T) {
	for l, want := range map[lifecycle]view.MachineState{
		{ActualState: "deployed"}:                                        view.MachineRunning,
		{ActualState: "deployed", PendingOperation: "updating"}:          view.MachineBusy,
		{ActualState: "deployed", DesiredState: "deleted"}:               view.MachineBusy,
		{ActualState: "a_state_of_tomorrow"}:                             view.MachineBusy,
		{ActualState: "reload_failed"}:                                   view.MachineFailed,
		{ActualState: "reloading_failed", PendingOperation: "reloading"}: view.MachineBusy,
		{ActualState: "delete_failed", DesiredState: "deleted"}:          view.MachineFailed,
		{ActualState: "deleted"}:                                         view.MachineGone,
	} {
		w := worker("a", "", "warning", "")
		if w.Lifecycle = l; w.state() != want {
			t.Errorf("%+v is state %d, want %d", l, w.state(), want)
		}
	}
}
