package view_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/view"
)

const scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// drawForeignMarks returns a node that others may have cordoned, excluded or shielded.
func drawForeignMarks(t *rapid.T) *corev1.Node {
	n := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}}}
	n.Spec.Unschedulable = rapid.Bool().Draw(t, "cordoned")
	if rapid.Bool().Draw(t, "excluded") {
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelNodeExcludeBalancers, "")
	}
	if value := rapid.SampledFrom([]string{"", "true", "false"}).Draw(t, "shield"); value != "" {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, scaleDownDisabled, value)
	}
	return n
}

func TestMarksComeOffAndLeaveOthersAsTheyWere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := drawForeignMarks(t)
		n, foreign := original.DeepCopy(), view.NodeOf(original).Marks
		for _, bits := range rapid.SliceOfN(rapid.Uint8Range(0, 63), 1, 5).Draw(t, "marks") {
			wanted := view.Marks(bits)
			simulated := view.NodeOf(n.DeepCopy()).WithMarks(wanted)
			view.SetMarks(n, wanted)
			got := view.NodeOf(n)
			if got.Marks != wanted|foreign || got.Ours != wanted&^foreign || !got.Marked(wanted) {
				t.Fatalf("wanted %q beside others' %q; got %q, of which %q are ours", wanted, foreign, got.Marks, got.Ours)
			}
			if simulated.Marks != got.Marks || simulated.Ours != got.Ours || !cmp.Equal(simulated.Taints, got.Taints) {
				t.Fatalf("simulated %+v, really %+v", simulated, got)
			}
			if view.ParseMarks(wanted.String()) != wanted {
				t.Fatalf("%q does not read back", wanted)
			}
		}
		view.SetMarks(n, 0)
		if diff := cmp.Diff(original, n, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestOurTaintComesOffWithoutItsAnnotation(t *testing.T) {
	var n corev1.Node
	view.SetMarks(&n, view.Cordon|view.Outdated)
	n.Annotations = nil
	view.SetMarks(&n, 0)
	if got := view.NodeOf(&n); len(got.Taints) != 1 || got.Taints[0].Key != corev1.TaintNodeUnschedulable || !got.CordonedByOthers() {
		t.Errorf("the taint is ours by its name, and the cordon no longer is; got %+v", got)
	}
}

func TestUncordoningLiftsTheTaintOfTheCordon(t *testing.T) {
	var n corev1.Node
	view.SetMarks(&n, view.Cordon)
	n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	if view.SetMarks(&n, 0); n.Spec.Unschedulable || len(n.Spec.Taints) > 0 {
		t.Errorf("got %+v", n.Spec)
	}
}
