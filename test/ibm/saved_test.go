package ibm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/test/rig"
)

// save plans a file, and returns the command line that applies the saved plan.
func (w world) save(file string) []string {
	w.T.Helper()
	path := filepath.Join(w.T.TempDir(), "saved")
	w.Must(0, rig.Line("plan --out", path, "-f", file))
	w.Check(os.Remove(file))
	if data, err := os.ReadFile(path); err != nil || strings.Contains(string(data), w.Cloud.APIKey()) {
		w.T.Fatalf("the saved plan holds the key, or %v", err)
	}
	return rig.Line("apply --yes --plan", path)
}

func TestSavedPlanIsFinishedAfterAKillAndRepeatsNothing(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	apply := w.save(w.PoolFile("gpu", w.gpuSpec()))
	w.wantUntouched()
	ctx, cut := rig.CutOff(t.Context())
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Route: "setWorkerPoolTaints", OnHit: cut})
	if result := w.Run(ctx, apply...); result.Code != 1 {
		t.Fatalf("the run was not cut off:\n%s", result)
	}
	w.Must(0, apply, "+ zone: us-south-1")
	w.Must(0, apply, "No changes.")
	w.wantCounts(ibmcloud.Counts{Pools: 1, Zones: 1, Workers: 1})
}

func TestSavedPlanIsStaleOnceItWouldDoSomethingElse(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	for name, change := range map[string]func(string) error{
		"resized": func(name string) error { return w.Cluster.EditPool(name, func(p *ibmcloud.Pool) { p.SizePerZone = 3 }) },
		"labelled": func(name string) error {
			return w.Cluster.EditPool(name, func(p *ibmcloud.Pool) { p.Labels = map[string]string{"theirs": "1"} })
		},
		"sick": func(name string) error { return w.Cluster.SetHealth(w.Cluster.Workers(name)[1].ID, "critical") },
	} {
		w.seed(name, 2, false)
		apply := w.save(w.PoolFile(name, w.Spec(1, w.Zones[0])))
		w.Check(change(name))
		w.Must(1, apply, "the plan is stale: pool "+name+" has changed")
	}
	w.wantUntouched()
}

func TestSavedPlanOfAnEarlierReleaseStillApplies(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Must(0, rig.Line("apply --yes --plan testdata/plan-1.json"))
	w.wantCounts(ibmcloud.Counts{Pools: 1, Zones: 1, Workers: 1})
}

func TestUpdateConfigMapIsPlannedAppliedAndKeepsItsMetadata(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	file := func(data string) string {
		return w.File("{apiVersion: v1, kind: ConfigMap, metadata: {name: ibm-cluster-update-configuration}, data: {" + data + "}}")
	}
	stale := w.save(file(`drain_timeout_seconds: "60"`))
	w.Must(0, rig.Line("apply --yes -f", file(`drain_timeout_seconds: "90", broken: "{"`)), "+ ConfigMap kube-system/", "warning: kube-system/ibm-cluster-update-configuration: broken")
	w.Must(1, stale, "the plan is stale: ConfigMap")

	configMaps := w.Plane.Client.CoreV1().ConfigMaps("kube-system")
	stored, err := configMaps.Get(t.Context(), "ibm-cluster-update-configuration", metav1.GetOptions{})
	w.Check(err)
	stored.Labels = map[string]string{"theirs": "1"}
	_, err = configMaps.Update(t.Context(), stored, metav1.UpdateOptions{})
	w.Check(err)
	w.Must(0, w.save(file(`drain_timeout_seconds: "60"`)), "drain_timeout_seconds=90 → drain_timeout_seconds=60", "- entry: broken")
	if stored, err = configMaps.Get(t.Context(), stored.Name, metav1.GetOptions{}); err != nil || len(stored.Data) != 1 || stored.Labels["theirs"] != "1" {
		t.Errorf("the ConfigMap is %+v, %v", stored, err)
	}
	w.Must(0, rig.Line("plan --detailed-exitcode -f", file(`drain_timeout_seconds: "60"`)))
}
