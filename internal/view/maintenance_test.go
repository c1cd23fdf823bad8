package view_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/view"
)

func TestDrainThatIsGivenUpLeavesEveryMarkWithItsOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		marks := rapid.Map(rapid.IntRange(0, 63), func(bits int) view.Marks { return view.Marks(bits) })
		node := &corev1.Node{}
		view.SetMarks(node, marks.Draw(t, "someone else's"))
		delete(node.Annotations, view.OwnedAnnotation)
		view.SetMarks(node, marks.Draw(t, "a rollout's"))
		before := view.NodeOf(node.DeepCopy())

		view.SetMaintenance(node, &view.Maintenance{Version: 1, State: view.Draining}, view.Cordon|view.Shields)
		// No rollout may give the node back meanwhile.
		swept := node.DeepCopy()
		if view.SetMarks(swept, 0); !view.NodeOf(swept).InMaintenance() {
			t.Fatalf("a rollout has uncordoned it: %v", swept.Annotations)
		}
		view.SetMaintenance(node, nil, 0)
		after := view.NodeOf(node)
		if diff := cmp.Diff([]view.Marks{before.Marks, before.Ours}, []view.Marks{after.Marks, after.Ours}); diff != "" || after.Maintenance != nil {
			t.Fatalf("the marks differ, or %v is left:\n%s", after.Maintenance, diff)
		}
	})
}

func TestMaintenanceOfVersion1OpensAndADamagedOneKeepsItsNodeOut(t *testing.T) {
	read := func(text string) *view.Node {
		return view.NodeOf(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{view.MaintenanceAnnotation: text}}, Spec: corev1.NodeSpec{Unschedulable: true}})
	}
	got := read(`{"version":1,"state":"drained","by":"admin","reason":"a disk","since":"2026-03-06T12:00:00Z","marks":"cordon","excused":["a/b"],` +
		`"capacity":{"allocatable":{"cpu":8000}},"tied":[{"kind":"StatefulSet","namespace":"db","name":"pg","pods":1}]}`)
	want := &view.Maintenance{
		Version: 1, State: view.Drained, By: "admin", Reason: "a disk", Since: time.Date(2026, time.March, 6, 12, 0, 0, 0, time.UTC), Marks: "cordon", Excused: []string{"a/b"},
		Capacity: &view.Capacity{Allocatable: map[string]int64{"cpu": 8000}}, Tied: []view.TiedPods{{Kind: "StatefulSet", Namespace: "db", Name: "pg", Pods: 1}},
	}
	if diff := cmp.Diff(want, got.Maintenance); diff != "" {
		t.Error(diff)
	}
	if damaged := read("{"); !damaged.InMaintenance() || !damaged.Maintenance.Uncordons() {
		t.Errorf("a damaged one reads as %+v", damaged.Maintenance)
	}
}
