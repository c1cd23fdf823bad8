package pool_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

func TestStampGivesANodeItsPoolsMarksAndKeepsOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now, former := drawShape(t, 0), drawShape(t, 0)
		own := corev1.Taint{Key: "own", Effect: corev1.TaintEffectNoSchedule}
		labels := map[string]string{"own": "x"}
		maps.Copy(labels, former.Labels)
		stamp := pool.Stamp{Labels: now.Labels, Taints: now.Taints, FormerLabels: former.Labels, FormerTaints: former.Taints}

		labels, taints := stamp.Apply(labels, append(slices.Clone(former.Taints), own))
		want := map[string]string{"own": "x"}
		maps.Copy(want, now.Labels)
		if !maps.Equal(labels, want) || !sameTaints(taints, append(slices.Clone(now.Taints), own)) {
			t.Fatalf("the node has %v and %v", labels, taints)
		}
		if stamp.Alters(&view.Node{Labels: labels, Taints: taints}) {
			t.Fatal("a second stamp would change it again")
		}
	})
}

func TestDrainedNodeIsNotGivenBackWhileItsZoneStillHasTooMany(t *testing.T) {
	c := &cloud{pool: &pool.Observed{Shape: pool.Shape{PerZone: 1, Zones: []pool.Zone{{Name: "a"}}}}}
	v := view.New()
	v.SetNode(&view.Node{Name: "drained", Machine: c.add("a"), Marks: view.Leaving, Ours: view.Leaving})
	v.SetNode(&view.Node{Name: "other", Machine: c.add("a")})
	restores := func() bool {
		desired := pool.Desired{Shape: c.pool.Shape}
		changes := pool.Plan(desired, c.pool)
		changes.PlanNodes(desired, c.pool, v)
		return changes.Has(pool.Restore)
	}
	if restores() {
		t.Error("the node is given back though the provider has yet to pick one")
	}
	if c.pool.Machines[1].Leaving = true; !restores() {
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
	if diff := cmp.Diff(want, pool.Place(shape, all, "pool")); diff != "" {
		t.Error(diff)
	}
	all[1].Labels, want.NodeSelector["pool"] = map[string]string{"team": "ml", "more": "x"}, "gpu"
	if diff := cmp.Diff(want, pool.Place(shape, all, "pool")); diff != "" {
		t.Error(diff)
	}
}
