package ibm

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

func recording(t *testing.T, name string) []byte {
	t.Helper()
	upstream := os.Getenv("POOLWRIGHT_UPSTREAM")
	if upstream == "" {
		t.Skip("POOLWRIGHT_UPSTREAM does not name a folder with IBM's recorded replies")
	}
	data, err := os.ReadFile(filepath.Join(upstream, "ibm", name+".json"))
	check(t, err)
	return data
}

// replay observes the recorded cluster's one pool.
func replay(t *testing.T, pools, workers string) (pool.Cluster, *pool.Observed) {
	t.Helper()
	replies := map[string][]byte{
		"/v2/getCluster": recording(t, "roks-getCluster-normal"), "/v2/vpc/getWorkerPools": recording(t, pools), "/v2/vpc/getWorkers": recording(t, workers),
	}
	provider := New(serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(replies[r.URL.Path]) }).config)
	c, err := provider.Open(t.Context(), &v1alpha1.Pool{Spec: provider.Refer(pool.Ref{Cluster: "recorded", Scope: ""})}, nil)
	check(t, err)
	all, err := c.Observe(t.Context())
	check(t, err)
	if len(all) != 1 {
		t.Fatalf("%d pools were observed", len(all))
	}
	return c, all[0]
}

func TestRecordedHealthyPoolIsReadyAndPlansNoChange(t *testing.T) {
	c, observed := replay(t, "roks-getWorkerPools-pending", "roks-getWorkers-normal")
	want := &v1alpha1.IBMPool{
		Cluster: "example-test-cluster-probe-roks", ResourceGroup: "0123456789abcdef0123456789abcdef", Flavor: "bx2.4x16", SizePerZone: new(int32(2)),
		OperatingSystem: "RHCOS", VPC: "r010-00000000-0000-4000-8000-000000000011",
		Zones: []v1alpha1.IBMZone{{Name: "eu-de-1", Subnet: "02b7-00000000-0000-4000-8000-000000000002"}},
	}
	if diff := cmp.Diff(v1alpha1.PoolSpec{IBM: want}, observed.Spec); diff != "" {
		t.Error(diff)
	}
	readiness := pool.Assess(observed, view.Wants{}, nil)
	if first := readiness.Machines[0]; readiness.Waiting != "" || readiness.Usable != 2 || first.Address != "10.243.0.14" || first.Outdated {
		t.Errorf("the pool is %+v", readiness)
	}
	imported := &v1alpha1.Pool{Spec: observed.Spec}
	imported.Name = observed.Name
	desired, err := c.Resolve(t.Context(), imported, []*pool.Observed{observed})
	check(t, err)
	if changes := c.Plan(desired, observed); len(changes.Steps)+len(changes.Refusals) > 0 || c.Info().MinNodes != 2 {
		t.Errorf("the plan is %+v, on %+v", changes, c.Info())
	}
}

func TestRecordedPendingWorkersAreNeitherReadyNorOutdated(t *testing.T) {
	_, observed := replay(t, "roks-getWorkerPools-pending", "roks-getWorkers-deployed")
	readiness := pool.Assess(observed, view.Wants{}, nil)
	if readiness.Usable > 0 || !strings.HasSuffix(readiness.Waiting, "provision_pending") || slices.ContainsFunc(observed.Machines, func(m pool.Machine) bool { return m.Outdated }) {
		t.Errorf("the pool is %+v", readiness)
	}
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(recording(t, "iks-getWorkers-pending")) })
	workers, err := read[[]workerReply](t.Context(), c, "/")
	check(t, err)
	if w := workers[0]; w.state() != view.MachineBusy || w.status() != "provisioning: Pending endpoint gateway creation" {
		t.Errorf("the worker is %d, %q", w.state(), w.status())
	}
}

func TestRecordedZoneWithNoWorkersWaitsWithIBMsMessage(t *testing.T) {
	// These workers are of another cluster's pool.
	_, observed := replay(t, "roks-getWorkerPools-deploying", "iks-getWorkers-pending")
	want := "zone eu-de-1 to list 2 workers, not 0 (IBM says of eu-de-1: The back-end service is temporarily unavailable)"
	if got := pool.Assess(observed, view.Wants{}, nil).Waiting; got != want {
		t.Errorf("it waits for %q", got)
	}
}

func TestRecordedRefusalsAreFinalAndKeepTheirCodes(t *testing.T) {
	for name, want := range map[string]string{
		"error-E1437-roks-resize":      "(HTTP 400, E1437, incident 00000000-0000-4000-8000-0000000000e2)",
		"error-P4102-subnet-not-found": "cannot be found (HTTP 400, P4102, incident from-header)",
	} {
		body := recording(t, name)
		err := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Request-Id", "from-header")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = w.Write(body)
		}).write(t.Context(), http.MethodPost, "/", object{})
		if err == nil || !strings.HasSuffix(err.Error(), want) || errors.Is(classify(err), pool.ErrTransient) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
