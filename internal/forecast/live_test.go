package forecast

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// live is a rollout that decides as a real run does, while its test changes the cluster.
type live struct {
	*simulation
	// deaf is set if no operator answers an eviction.
	deaf bool
	// hooks are called before each decision, each until it returns true.
	hooks []func() bool
}

func liveOf(t *testing.T, s fixture, policy *v1alpha1.RolloutPolicy) *live {
	l := &live{simulation: newSimulation(s.View, rolloutOf(t, s.View, policy), timesOf(s.View, slow()), epoch)}
	l.state.Simulated, l.state.Spec.Targets[0].Policy.ExpectChanges = false, false
	l.decide = func(v *view.View, state *rollout.State, now time.Time) *rollout.Decision {
		l.hooks = slices.DeleteFunc(l.hooks, func(hook func() bool) bool { return hook() })
		d := rollout.Next(v, state, now)
		for i := range d.Actions {
			if l.deaf {
				d.Actions[i].Opener = ""
			}
		}
		return d
	}
	return l
}

// when acts once, as soon as a member is in a phase.
func (l *live) when(member int, phase rollout.Phase, act func()) {
	l.hooks = append(l.hooks, func() bool {
		due := l.state.Members[member].Phase == phase
		if due {
			act()
		}
		return due
	})
}

func (l *live) play(t *testing.T) *Result {
	t.Helper()
	result, err := l.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (s fixture) offer(node string, name corev1.ResourceName, amount int64) {
	s.editNode(node, func(n *view.Node) { n.Allocatable.Extended = map[corev1.ResourceName]int64{name: amount} })
}

func TestDaemonSetsBudgetHoldsAfterItsPodHasGoneDownWithTheNode(t *testing.T) {
	s := fixtureOf(4)
	s.app("ingress", "n0 n1 n2 n3", daemon)
	s.budget("ingress", "ingress", 1)
	l := liveOf(t, s, atOnce(4))
	for i, node := range s.Nodes() {
		l.when(i, rollout.Updating, func() {
			l.after(20*time.Second, func() { l.edit(node.Pods()[0], func(p *view.Pod) { p.Ready = false }) })
		})
	}
	expectAbout(t, "the duration", l.play(t).Duration, 4*500)
}

func TestBudgetOfOneNodesPodIsNeverAwaitedBeforeTheCordon(t *testing.T) {
	s := fixtureOf(2)
	s.nodeAgent("n0")
	s.nodeAgent("n1")
	l := liveOf(t, s, atOnce(1))
	l.after(time.Second, func() {
		for _, b := range s.Budgets() {
			b.UID = "made again"
		}
	})
	expectAbout(t, "the duration", l.play(t).Duration, 2*(100+500+200))
}

func TestBudgetThatNeverOpensIsTriedThreeTimesInAll(t *testing.T) {
	s := fixtureOf(5)
	s.app("db", "n0 n1 n2 n3 n4", ownedBy("Cluster"))
	s.budget("db", "db", 0)
	l := liveOf(t, s, atOnce(1))
	l.deaf = true
	result, tries := l.play(t), 0
	for _, m := range l.state.Members {
		tries += m.Try
	}
	if tries != 3 || len(result.Blockers) != 1 || len(result.Blockers[0].Nodes) != 5 {
		t.Errorf("%d drains ended in %+v, want 3 and one blocker for every node", tries, result.Blockers)
	}
}

func TestForceDeletesNoPodWhileAnotherStillHoldsTheNode(t *testing.T) {
	s := fixtureOf(2)
	for _, name := range []string{"db", "cache"} {
		s.app(name, "n1", ownedBy("Cluster"))
		s.budget(name, name, 0)
	}
	l := liveOf(t, s, policyOf(t, "exceptions: [{selector: app=cache, onDrainTimeout: Force}]"))
	l.deaf = true
	if result := l.play(t); len(result.Losses) > 0 || !slices.Equal(result.Left, []string{"n1"}) {
		t.Errorf("%+v are lost and %v left, want none and n1", result.Losses, result.Left)
	}
}

func TestUpdatedNodeFailsOnlyForWhatItsUpdateMayHaveCaused(t *testing.T) {
	down := func(taints ...corev1.Taint) func(fixture) {
		return func(s fixture) { s.editNode("n0", func(n *view.Node) { n.Ready, n.Taints = false, taints }) }
	}
	for name, c := range map[string]struct {
		befall func(fixture)
		fails  bool
	}{
		"it goes down":             {down(), true},
		"an autoscaler removes it": {down(corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}), false},
		"its spare capacity sinks": {func(s fixture) { s.offer("n0", "kubernetes.io/batch-cpu", 3990) }, false},
	} {
		s := fixtureOf(4)
		s.offer("n0", "kubernetes.io/batch-cpu", 4000)
		l := liveOf(t, s, atOnce(2))
		l.when(0, rollout.Done, func() { c.befall(s) })
		l.play(t)
		if got := l.state.Members[0].Phase == rollout.Failed; got != c.fails {
			t.Errorf("%s: it fails is %t, want %t", name, got, c.fails)
		}
		// Once the node is gone, the same command has nothing to wait for.
		members, _ := l.state.Stored(nil)
		s.DeleteNode("n0")
		rest, err := Simulate(t.Context(), s.View, rollout.Resume(l.state.Spec, members, nil, l.now), quick(), l.now)
		if err != nil || len(rest.Left) > 0 || rest.Duration > 60 {
			t.Errorf("%s: the next run is %+v, %v", name, rest, err)
		}
	}
}

func TestNodeThatCameBackWorseTakesNoPodThoughOneWaitsForIt(t *testing.T) {
	s := fixtureOf(1)
	s.nodeAgent("n0")
	s.offer("n0", gpu, 4)
	l := liveOf(t, s, nil)
	l.when(0, rollout.Updating, func() { s.offer("n0", gpu, 0) })
	if l.play(t); l.state.Members[0].Phase != rollout.Failed || len(s.Node("n0").Pods()) > 0 {
		t.Errorf("n0 is %s with %d pods, want failed and empty", l.state.Members[0].Phase, len(s.Node("n0").Pods()))
	}
}
