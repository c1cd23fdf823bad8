package ibm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func (w world) runPortworx() {
	w.Check(workload.Create(w.T.Context(), w.Plane.Client, workload.DaemonSet("portworx", workload.Pod{Labels: map[string]string{"name": "portworx"}})))
	w.Check(workload.Settle(w.T.Context(), w.Plane.Client))
}

// IBM's guides have a person attach Portworx's volumes to each successor, and remove Ceph's failed OSDs.
func TestStorageNodesAreNotReplacedWithoutAHook(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("ceph", 1, true)
	w.seed("web", 1, true)
	w.Occupy("rook-ceph-osd", workload.Pod{}, w.Nodes("ceph")...)
	w.Must(1, at("roll ceph --yes"), "OpenShift Data Foundation", "ocs-osd-removal", "afterUpdate")
	w.Must(1, at("delete ceph --yes"), "OpenShift Data Foundation", "beforeDrain")
	w.wantUntouched()
	w.Must(0, at("roll web --dry-run"))
	w.runPortworx()
	w.Must(1, at("roll web --yes"), "Portworx", "attach", "afterUpdate")
	w.wantUntouched()
}

// Both guides say to update only one worker at a time. Portworx is restarted once its volumes are attached.
func TestStorageNodesAreReplacedOneAtATimeAcrossPools(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.runPortworx()
	log := filepath.Join(t.TempDir(), "hooks")
	line := rig.Line("roll --yes")
	for _, name := range []string{"a", "b"} {
		w.seed(name, 2, true)
		spec := w.Spec(2, w.Zones[0])
		spec.Rollout = &v1alpha1.RolloutPolicy{MaxUnavailable: new(intstr.FromInt(2)), AfterUpdate: []v1alpha1.Hook{{Exec: "echo $POOLWRIGHT_NODE >>" + log}}}
		line = append(line, "-f", w.PoolFile(name, spec))
	}
	w.Check(workload.Settle(t.Context(), w.Plane.Client))
	watcher, err := witness.Start(t.Context(), w.Plane.Client, witness.Options{Budgets: []witness.Budget{{Name: "storage", Limit: 1}}})
	w.Check(err)
	w.Must(0, line)
	report, err := watcher.Stop(t.Context())
	w.Check(err)
	hooked, err := os.ReadFile(log)
	w.Check(err)
	if report.PeakDown != 1 || len(strings.Fields(string(hooked))) != 4 {
		t.Errorf("%d were down at once, and the hook ran for %q", report.PeakDown, hooked)
	}
}
