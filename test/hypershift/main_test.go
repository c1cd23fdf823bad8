// Package hypershift_test runs the commands against the stand-ins for HyperShift and EC2, on real control planes.
package hypershift_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/hypershift"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/test/rig"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

const (
	name      = "gpu"
	gpuType   = "p4d.24xlarge"
	poolLabel = "hypershift.openshift.io/nodePool"
	// defaultStrategy is what the API server gives a NodePool that states none.
	defaultStrategy = "{strategy: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
)

// slow keeps each state of a machine long enough for a command to meet it.
var slow = rig.HyperShiftConfig{Delays: hypershift.Delays{
	Reconcile: 100 * time.Millisecond, Boot: 150 * time.Millisecond, Sync: 150 * time.Millisecond, Terminate: 150 * time.Millisecond, Upgrade: 200 * time.Millisecond,
}}

type world struct{ *rig.HyperShift }

func start(t *testing.T, config ...rig.HyperShiftConfig) world {
	t.Helper()
	t.Parallel()
	return world{rig.NewHyperShift(t, controlplane.Private(t), append(config, rig.HyperShiftConfig{})[0])}
}

// on returns a command line for the file of the pool under test.
func (w world) on(command string, spec v1alpha1.PoolSpec) []string {
	return rig.Line(command+" -f", w.PoolFile(name, spec))
}

// at returns a command line for the cluster, with no file.
func (w world) at(command string) []string { return rig.Line(command + w.At()) }

func (w world) seed(pool string, size int) {
	w.Check(w.Cluster.AddPool(w.T.Context(), pool, size, false))
}

func (w world) edit(patch string) {
	w.T.Helper()
	w.Check(w.Cluster.EditPool(w.T.Context(), name, patch))
}

// blockSpec asks for a day's block, at a price that the stand-in's default offering is under.
func (w world) blockSpec(size int) v1alpha1.PoolSpec {
	spec := w.Spec(size)
	spec.HyperShift.InstanceType = gpuType
	spec.HyperShift.CapacityBlock = &v1alpha1.CapacityBlock{Request: "first", Duration: metav1.Duration{Duration: 24 * time.Hour}, MaxFee: "400.00", Currency: "USD"}
	return spec
}

// heldSpec adds a reservation to the account, and describes a pool on it.
func (w world) heldSpec(size int, held ec2.Reservation) (v1alpha1.PoolSpec, ec2.Reservation) {
	held, _ = w.EC2.Reservation(w.EC2.AddReservation(held))
	spec := w.Spec(size)
	spec.HyperShift.InstanceType, spec.HyperShift.CapacityReservation = gpuType, &v1alpha1.CapacityReservation{ID: held.ID}
	return spec, held
}

func budget(unavailable, surge int) *v1alpha1.RolloutPolicy {
	return &v1alpha1.RolloutPolicy{MaxUnavailable: new(intstr.FromInt(unavailable)), MaxSurge: new(intstr.FromInt(surge))}
}

func parse(t testing.TB, text string) (value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return value
}

// wantField compares the part of the NodePool at a dotted path with some YAML.
func (w world) wantField(path, want string) {
	w.T.Helper()
	n, err := w.Cluster.NodePool(w.T.Context(), name)
	w.Check(err)
	value, _, err := unstructured.NestedFieldNoCopy(n.Object, strings.Split(path, ".")...)
	w.Check(err)
	got, err := yaml.Marshal(value)
	w.Check(err)
	if diff := cmp.Diff(parse(w.T, want), parse(w.T, string(got))); diff != "" {
		w.T.Errorf("%s of the NodePool (-want +got):\n%s", path, diff)
	}
}

// wantMachines checks the number of the pool's machines, and that each is as it should be.
func (w world) wantMachines(count int, right func(hypershift.Machine) bool) {
	w.T.Helper()
	machines, _ := w.Cluster.Machines(name)
	if len(machines) != count || right != nil && slices.ContainsFunc(machines, func(m hypershift.Machine) bool { return !right(m) }) {
		w.T.Errorf("the pool has the wrong machines, of which there should be %d: %+v", count, machines)
	}
	if pods := w.Cluster.Undrained(); len(pods) > 0 {
		w.T.Errorf("pods %v were on a machine when its deletion began", pods)
	}
}

func ofType(instanceType string) func(hypershift.Machine) bool {
	return func(m hypershift.Machine) bool { return m.InstanceType == instanceType }
}

// wantUntouched checks that nothing was bought, and nothing written to the management cluster.
func (w world) wantUntouched() {
	w.T.Helper()
	if writes, purchases := w.Writes(), w.EC2.Purchases(); len(writes)+len(purchases) > 0 {
		w.T.Errorf("the management cluster got %+v, and EC2 sold %+v", writes, purchases)
	}
}

// refuses checks that a command ends with one line of error, which holds each of texts.
func (w world) refuses(line []string, texts ...string) {
	w.T.Helper()
	result := w.Must(1, line)
	_, complaint, _ := strings.Cut(result.Err, "error: ")
	if strings.Count(complaint, "\n") != 1 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(complaint, text) }) {
		w.T.Errorf("want one line of error with %q:\n%s", texts, result)
	}
}

// witness watches the pool's nodes until the function that it returns has judged what it saw.
func (w world) witness(limit int) func() witness.Report {
	w.T.Helper()
	watcher, err := witness.Start(w.T.Context(), w.Plane.Client, witness.Options{Budgets: []witness.Budget{{Name: name, Selector: poolLabel + "=" + name, Limit: limit}}})
	w.Check(err)
	return func() witness.Report {
		w.T.Helper()
		report, err := watcher.Stop(w.T.Context())
		w.Check(err)
		for _, violation := range report.Violations() {
			w.T.Error(violation)
		}
		return report
	}
}

func (w world) begin(line []string) *rig.Running { return w.Begin(w.T.Context(), line...) }
