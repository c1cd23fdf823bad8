package pool_test

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so that the command line can choose others.
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.checks", "2000") != nil {
		os.Exit(2)
	}
	m.Run()
}

func drawMetadata(t *rapid.T) pool.NodeMetadata {
	key, value := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"", "x", "y"})
	drawn := pool.NodeMetadata{Labels: rapid.MapOf(key, value).Draw(t, "labels")}
	for _, name := range rapid.SliceOfNDistinct(key, 0, 3, rapid.ID).Draw(t, "taints") {
		effect := rapid.SampledFrom([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute}).Draw(t, "effect")
		drawn.Taints = append(drawn.Taints, corev1.Taint{Key: name, Value: value.Draw(t, "value"), Effect: effect})
	}
	return drawn
}

func TestNodeGetsItsPoolsLabelsAndTaintsAndKeepsOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now, former := drawMetadata(t), drawMetadata(t)
		own := corev1.Taint{Key: "own", Effect: corev1.TaintEffectNoSchedule}
		labels := map[string]string{"own": "x"}
		maps.Copy(labels, former.Labels)

		labels, taints := now.Apply(labels, append(slices.Clone(former.Taints), own), former)
		want := map[string]string{"own": "x"}
		maps.Copy(want, now.Labels)
		if !maps.Equal(labels, want) || !cmp.Equal(taints, append(slices.Clone(now.Taints), own), cmpopts.SortSlices(func(a, b corev1.Taint) bool { return a.Key < b.Key })) {
			t.Fatalf("the node has %v and %v", labels, taints)
		}
		if now.Alters(&view.Node{Labels: labels, Taints: taints}, former) {
			t.Fatal("a second write would change it again")
		}
	})
}

func TestDrainedNodeIsNotGivenBackWhileItsZoneStillHasTooMany(t *testing.T) {
	observed := &pool.Observed{Shape: pool.Shape{PerZone: 1, Zones: []pool.Zone{{}}}}
	observed.Machines = []pool.Machine{{Machine: view.Machine{ID: "m1"}}, {Machine: view.Machine{ID: "m2"}}}
	v := view.New()
	v.SetNode(&view.Node{Name: "drained", Machine: "m1", Marks: view.Leaving, Ours: view.Leaving})
	v.SetNode(&view.Node{Name: "other", Machine: "m2"})
	restores := func() bool {
		desired := pool.Desired{Shape: observed.Shape}
		changes := pool.Plan(desired, observed, pool.ResizeWhole)
		changes.PlanNodes(desired, observed, v)
		return changes.Has(pool.Uncordon)
	}
	if restores() {
		t.Error("the node is given back though the provider has yet to pick one")
	}
	if observed.Machines[1].Leaving = true; !restores() {
		t.Error("the node stays drained though the provider took the other")
	}
}

func TestPlacementNamesThePoolOnlyIfItsLabelsDoNotSingleItOut(t *testing.T) {
	shape := pool.Shape{Name: "gpu", Labels: map[string]string{"team": "ml"}, Taints: []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoExecute}}}
	all := []*pool.Observed{{Shape: shape}, {Shape: pool.Shape{Name: "other", Labels: map[string]string{"team": "web"}}}}
	want := pool.Placement{
		NodeSelector: map[string]string{"team": "ml"},
		Tolerations:  []corev1.Toleration{{Key: "k", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}},
	}
	if diff := cmp.Diff(want, pool.Place(shape, all, pool.Info{PoolLabel: "pool"})); diff != "" {
		t.Error(diff)
	}
	all[1].Labels, want.NodeSelector["pool"] = map[string]string{"team": "ml", "more": "x"}, "gpu"
	if diff := cmp.Diff(want, pool.Place(shape, all, pool.Info{PoolLabel: "pool"})); diff != "" {
		t.Error(diff)
	}
}

func TestDeletionIsRefusedIfTheFileOrThePoolIsProtected(t *testing.T) {
	for _, c := range []struct{ file, pool bool }{{true, false}, {false, true}, {false, false}} {
		changes := pool.Plan(pool.Desired{Delete: true, Pool: &v1alpha1.Pool{Spec: v1alpha1.PoolSpec{DeletionProtection: c.file}}}, &pool.Observed{Shape: pool.Shape{Protected: c.pool}}, pool.ResizeWhole)
		if protected := c.file || c.pool; changes.Has(pool.Delete) == protected || (len(changes.Refusals) > 0) != protected {
			t.Errorf("protected by %+v, the plan is %+v", c, changes)
		}
	}
}
