package ibm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/workload"
)

const dataFoundation = "OpenShift Data Foundation"

// An update reloads a classic worker, and IBM's guide has the same steps follow it as a replacement on VPC.
func TestClassicCephNodeIsUpdatedOnlyWithAHook(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("ceph", 1, true)
	node := w.Nodes("ceph")[0]
	w.Occupy("rook-ceph-osd", workload.Pod{}, node)
	w.Must(1, at("roll ceph --yes"), dataFoundation, "afterUpdate")
	w.wantUntouched()

	log := filepath.Join(t.TempDir(), "hooks")
	spec := w.Spec(1, w.Zones[0])
	spec.Rollout = &v1alpha1.RolloutPolicy{AfterUpdate: []v1alpha1.Hook{{Exec: "echo $POOLWRIGHT_NODE >>" + log}}}
	w.Must(0, w.on("roll --yes", "ceph", spec))
	w.wantCounts(ibmcloud.Counts{Updates: 1})
	if hooked, err := os.ReadFile(log); err != nil || string(hooked) != node+"\n" {
		t.Errorf("the hook ran for %q (%v), want once for %s", hooked, err, node)
	}
}

// The first step of IBM's guide scales a node's Ceph pods down, while its data stays.
func TestLabelledStorageNodeCountsThoughItsPodsAreGone(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("ceph", 1, true)
	node := w.Nodes("ceph")[0]
	w.Label([]string{node}, "cluster.ocs.openshift.io/openshift-storage", "")
	refused := func() {
		t.Helper()
		w.Must(1, at("roll ceph --yes"), dataFoundation, node, "afterUpdate")
		w.Must(1, at("delete ceph --yes"), dataFoundation, node, "beforeDrain")
		w.wantUntouched()
	}
	refused()
	// Nor does it matter whether other nodes still have theirs.
	w.Occupy("rook-ceph-osd", workload.Pod{}, w.Nodes("default")[0])
	refused()
}

func TestRemovalDrainsStorageNodesOneAtATimeAndFinishes(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("ceph", 3, false)
	leaving := w.Nodes("ceph")
	w.Occupy("rook-ceph-osd", workload.Pod{}, leaving...)
	// Each run of the hook writes a line with the nodes that have an OSD.
	log := filepath.Join(t.TempDir(), "hooks")
	hook := fmt.Sprintf(`echo $(%q --kubeconfig %q --cache-dir %q get pods -o 'jsonpath={..nodeName}') >>%q`, w.Plane.Kubectl, w.Plane.Kubeconfig, t.TempDir(), log)
	spec := w.Spec(0, w.Zones[0])
	spec.Rollout = &v1alpha1.RolloutPolicy{MaxUnavailable: new(intstr.FromInt(3)), BeforeDrain: []v1alpha1.Hook{{Exec: hook}}}
	w.Must(0, w.on("apply --yes --timeout 1m", "ceph", spec))
	w.wantCounts(ibmcloud.Counts{Removed: 3})

	lines, err := os.ReadFile(log)
	w.Check(err)
	var undrained []int
	for line := range strings.Lines(string(lines)) {
		undrained = append(undrained, len(slices.DeleteFunc(strings.Fields(line), func(node string) bool { return !slices.Contains(leaving, node) })))
	}
	if want := []int{3, 2, 1}; !slices.Equal(undrained, want) {
		t.Errorf("the hooks found %v nodes undrained, want %v: each drain ends before the next begins", undrained, want)
	}
}
