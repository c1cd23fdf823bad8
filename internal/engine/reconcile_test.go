package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// fakeCluster is a provider with one pool, which changes only when a test changes it.
type fakeCluster struct {
	pool.Cluster
	observed *pool.Observed
	// reply answers Apply, and hold is what its steps wait for.
	reply   error
	hold    string
	applied []pool.StepKind
}

func (f *fakeCluster) Info() pool.Info { return pool.Info{Provider: "fake", Name: "prod", ID: "1"} }

func (f *fakeCluster) Plan(desired pool.Desired, observed *pool.Observed) pool.Changes {
	c := pool.Plan(desired, observed, pool.ResizeWhole)
	for i := range c.Steps {
		c.Steps[i].Wait, c.Steps[i].WaitLimit = f.hold, time.Hour
	}
	return c
}

func (f *fakeCluster) Apply(_ context.Context, step pool.Step, _ pool.Desired, _ *pool.Observed, _ progress.Sink) error {
	f.applied = append(f.applied, step.Kind)
	return f.reply
}

type fixture struct {
	*reconciler
	*fakeCluster
	t     *testing.T
	clock *clocktesting.FakeClock
	view  *view.View
}

// resizing plans to take a pool of running machines from one size to another.
func resizing(t *testing.T, from, to int) *fixture {
	f := &fixture{t: t, fakeCluster: &fakeCluster{}, clock: clocktesting.NewFakeClock(time.Unix(1e9, 0)), view: view.New()}
	f.observed = &pool.Observed{ID: "id", Shape: pool.Shape{Name: "web", Zones: []pool.Zone{{}}}}
	f.grow(from)
	s := &site{Connection: &Connection{
		Info: f.Info(), provider: f.fakeCluster, Runner: runner.Runner{Clock: f.clock},
		observe: func(context.Context) ([]*pool.Observed, error) { return []*pool.Observed{f.observed}, nil },
		read:    func(context.Context) (*view.View, error) { return f.view, nil },
	}}
	p := &PoolPlan{Name: "web", Pool: &v1alpha1.Pool{Spec: v1alpha1.PoolSpec{PoolName: "web"}}}
	p.desired = pool.Desired{Pool: p.Pool, Shape: pool.Shape{Name: "web", PerZone: to, Zones: []pool.Zone{{}}}}
	p.Changes = s.stepsFor(p, f.observed, f.view)
	f.reconciler = (&Engine{Clock: f.clock}).newReconciler(&ClusterPlan{Info: s.Info, site: s, Pools: []*PoolPlan{p}})
	return f
}

func (f *fixture) grow(size int) {
	for f.observed.PerZone = size; len(f.observed.Machines) < size; {
		id := fmt.Sprint("m", len(f.observed.Machines))
		f.observed.Machines = append(f.observed.Machines, pool.Machine{Machine: view.Machine{ID: id}, Healthy: true})
		f.view.SetNode(&view.Node{Name: "node-" + id, Machine: id, Ready: true})
	}
}

// after makes a round once some time has passed.
func (f *fixture) after(d time.Duration) (Round, error) {
	f.clock.Step(d)
	return f.reconcile(f.t.Context(), f.view)
}

func (f *fixture) wantWait(d time.Duration, text string) {
	f.t.Helper()
	if round, err := f.after(d); err != nil || round.task != nil || !strings.Contains(round.status.Waiting, text) {
		f.t.Fatalf("the round waits for %q (%v), want %q", round.status.Waiting, err, text)
	}
}

func (f *fixture) wantError(d time.Duration, text string) {
	f.t.Helper()
	if _, err := f.after(d); err == nil || !strings.Contains(err.Error(), text) {
		f.t.Fatalf("the round ends with %v, want %q", err, text)
	}
}

func TestAcceptedCallIsNeverRepeated(t *testing.T) {
	f := resizing(t, 1, 2)
	f.wantWait(0, "")
	f.wantWait(4*time.Minute, "to show the call to resize the pool")
	if f.wantError(2*time.Minute, "was accepted, and still does not show"); len(f.applied) != 1 {
		t.Errorf("the calls were %v", f.applied)
	}
}

func TestCallWhoseReplyWasLostIsNotRepeatedOnceItShows(t *testing.T) {
	f := resizing(t, 1, 2)
	f.reply = pool.Transient(errors.New("lost"))
	f.wantWait(0, "")
	f.wantWait(0, "whether the call to resize the pool took effect")
	f.grow(2)
	if round, err := f.after(time.Minute); !round.Done || len(f.applied) != 1 {
		t.Errorf("done is %t after the calls %v (%v)", round.Done, f.applied, err)
	}
}

func TestCallThatKeepsFailingEndsAfterFiveTries(t *testing.T) {
	f := resizing(t, 1, 2)
	f.reply = pool.Transient(errors.New("lost"))
	for range 5 {
		f.wantWait(time.Minute, "")
	}
	if f.wantError(time.Minute, "5 tries to resize the pool failed: lost"); len(f.applied) != 5 {
		t.Errorf("the calls were %v", f.applied)
	}
}

func TestShrinkDrainsBeforeItCallsTheProvider(t *testing.T) {
	f := resizing(t, 3, 2)
	if round, err := f.after(0); err != nil || round.task == nil || len(f.applied) > 0 || !maps.Equal(f.drained, map[string]bool{"m0": true}) {
		t.Errorf("the first round drains %v and calls %v (%v)", f.drained, f.applied, err)
	}
}

func TestDrainWaitsForAsLongAsTheProviderAsks(t *testing.T) {
	f := resizing(t, 3, 2)
	f.hold = "the pool to be unlocked"
	f.wantWait(0, f.hold)
	f.wantWait(59*time.Minute, f.hold)
	if round, _ := f.after(2 * time.Minute); round.task == nil {
		t.Errorf("past its limit, the drain still waits for %q", round.status.Waiting)
	}
}

func TestRunningMachineWithNoNodeIsNotTakenForDrained(t *testing.T) {
	f := resizing(t, 3, 2)
	f.view.DeleteNode("node-m0")
	f.wantWait(0, "the Node of worker m0")
	if f.wantError(6*time.Minute, "has no Node that could be drained"); len(f.applied) > 0 {
		t.Errorf("the calls were %v", f.applied)
	}
}

func TestShrinkOfAnotherMachineThanThePlanShowedStops(t *testing.T) {
	f := resizing(t, 3, 2)
	slices.Reverse(f.observed.Machines)
	f.wantError(0, "the plan did not show what it now takes to resize the pool")
}

func TestRoundSaysWhenOnlyNodesAreAwaited(t *testing.T) {
	f := resizing(t, 2, 2)
	f.view.SetNode(&view.Node{Name: "node-m1", Machine: "m1"})
	if round, err := f.after(0); !round.Settling || round.Done || round.Pools[0].Due || round.Pools[0].Ready != 1 {
		t.Errorf("the round is %+v (%v)", round, err)
	}
}
