package ibm_test

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// The files in testdata were written by the first release, on this stand-in.

// restore makes the pool of a stored rollout, whose first node is done and whose second is being drained.
func (w world) restore(name, poolID string, outdated bool, before ...[]string) (record string) {
	w.Seed(ibmcloud.PoolSpec{Name: "web", ID: w.Cluster.ID() + "-" + poolID, SizePerZone: 3, Zones: w.Zones[:1], Outdated: outdated})
	w.Occupy("shop", workload.Pod{}, "10.94.0.7", "10.94.0.8")
	for _, line := range before {
		w.Must(0, line)
		w.Check(w.Plane.Client.CoreV1().ConfigMaps("kube-system").DeleteCollection(w.T.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "poolwright.dev/rollout"}))
	}
	return w.Restore("testdata/killed-" + name + ".yaml")
}

func TestUpdateThatTheFirstReleaseBeganIsFinished(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	record := w.restore("update", "x5vdxsx", false)
	w.Must(0, at("roll web --yes --include-current"), "resuming", "Rolled 2 of 2 remaining nodes")
	w.wantCounts(ibmcloud.Counts{Updates: 2})
	w.WantFinished(record)
}

func TestReplacementThatTheFirstReleaseBeganIsFinished(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	record := w.restore("replace", "xr4d4nw", true, at("roll web --yes --node 10.94.0.6"))
	w.Must(0, at("roll web --yes"), "resuming", "Rolled 2 of 2 remaining nodes")
	w.wantCounts(ibmcloud.Counts{Replaces: 3, Workers: 3})
	w.WantFinished(record)
}

func TestShrinkThatTheFirstReleaseBeganIsFinished(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	record := w.restore("shrink", "274q46d", false)
	w.Must(0, at("scale web --yes --size 0"), "resuming")
	w.wantCounts(ibmcloud.Counts{Removed: 3})
	w.WantFinished(record)
}

func TestShrinkThatTheFirstReleasePlannedTakesTheNodesThatItShowed(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 2, Zones: w.Zones[:2]})
	w.seed("api", 1, false)
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Must(0, rig.Line("apply --yes --plan testdata/plan-1-shrink.json"))
	w.wantCounts(ibmcloud.Counts{Zones: 1, Workers: 1, Removed: 3})
	if left := w.Nodes("web"); !slices.Equal(left, []string{"10.94.0.7"}) {
		t.Errorf("pool web is left with %v", left)
	}
}

func TestRecordSaysFromWhatAndToWhatAndHoldsNoCommand(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 1, true)
	spec := w.Spec(1, w.Zones[0])
	spec.Rollout = &v1alpha1.RolloutPolicy{BeforeDrain: []v1alpha1.Hook{{Exec: "true hunter2"}}}
	w.Must(0, w.on("roll --yes", "web", spec))
	record := w.OnlyRecord()
	target := record.Request.Targets[0]
	if from, to := strings.Join(target.From["version"], " "), target.To["version"]; !strings.HasPrefix(from, "4.21.39") || !strings.HasPrefix(to, "4.21.40") {
		t.Errorf("the rollout goes from %q to %q", from, to)
	}
	if strings.Contains(record.Text, "hunter2") || !strings.Contains(record.Text, "sha256:") {
		t.Errorf("want the hook as a hash only, got %s", record.Text)
	}
}
