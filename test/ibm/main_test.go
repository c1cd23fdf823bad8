// Package ibm_test runs the commands against the stand-in IBM Cloud and a real control plane.
package ibm_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/test/rig"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

const gpuFlavor = "gx3.16x80.l4"

var gpuTaint = v1alpha1.Taint{Key: "nvidia.com/gpu", Value: "l4", Effect: corev1.TaintEffectNoSchedule}

type world struct{ *rig.IBM }

func start(t *testing.T, infrastructure ibmcloud.Provider, delays ...ibmcloud.Delays) world {
	t.Helper()
	t.Parallel()
	return world{rig.NewIBM(t, controlplane.Private(t), infrastructure, ibmcloud.Config{Delays: append(delays, ibmcloud.Delays{})[0]})}
}

// on returns a command line for a Pool's file.
func (w world) on(command, name string, spec v1alpha1.PoolSpec) []string {
	return rig.Line(command+" -f", w.PoolFile(name, spec))
}

// at returns a command line for the cluster, with no file.
func at(command string, more ...string) []string {
	return append(rig.Line(command, more...), rig.Line(rig.AtIBM)...)
}

// seed adds a pool in the first zone.
func (w world) seed(name string, size int, outdated bool) {
	w.Seed(ibmcloud.PoolSpec{Name: name, SizePerZone: size, Zones: w.Zones[:1], Outdated: outdated})
}

func (w world) pool(name string) ibmcloud.Pool {
	w.T.Helper()
	p, exists := w.Cluster.Pool(name)
	if !exists {
		w.T.Fatalf("there is no pool %s", name)
	}
	return p
}

func (w world) patchNode(name, patch string) {
	w.T.Helper()
	_, err := w.Plane.Client.CoreV1().Nodes().Patch(w.T.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.Check(err)
}

func (w world) wantCounts(want ibmcloud.Counts) {
	w.T.Helper()
	if got := w.Cluster.Counts(); got != want {
		w.T.Errorf("IBM did %+v, want %+v", got, want)
	}
	if pods := w.Cluster.Undrained(); len(pods) > 0 {
		w.T.Errorf("pods %v were on a worker when it was wiped or deleted", pods)
	}
}

// wantUntouched checks that IBM was asked for no change, and that no node was cordoned or marked.
func (w world) wantUntouched() {
	w.T.Helper()
	if writes := w.Writes(); len(writes) > 0 {
		w.T.Errorf("IBM got %+v", writes)
	}
	nodes, err := w.Plane.Client.CoreV1().Nodes().List(w.T.Context(), metav1.ListOptions{})
	w.Check(err)
	for _, node := range nodes.Items {
		if node.Spec.Unschedulable || node.Annotations["poolwright.dev/marks"] != "" {
			w.T.Errorf("node %s is cordoned or marked: %v", node.Name, node.Annotations)
		}
	}
}

func (w world) wantOutdated(pool string, want int) {
	w.T.Helper()
	if outdated := slices.DeleteFunc(w.Cluster.Workers(pool), func(w ibmcloud.Worker) bool { return !w.Outdated }); len(outdated) != want {
		w.T.Errorf("pool %s has outdated workers %v, want %d", pool, outdated, want)
	}
}

func taintOf(node *corev1.Node, key string) string {
	for _, taint := range node.Spec.Taints {
		if taint.Key == key {
			return taint.Value + ":" + string(taint.Effect)
		}
	}
	return ""
}
