// Package ionos_test runs the commands against the stand-ins for IONOS Cloud and Crossplane, and real control planes.
package ionos_test

import (
	"testing"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/crossplane"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/test/rig"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

const name = "workers"

type (
	world      struct{ *rig.IONOS }
	properties = ionoscloud.Properties
	bounds     = ionoscloud.AutoScaling
)

func start(t *testing.T, delays ...ionoscloud.Delays) world {
	t.Helper()
	t.Parallel()
	return world{rig.NewIONOS(t, controlplane.Private(t), ionoscloud.Config{Delays: append(delays, ionoscloud.Delays{})[0]})}
}

func startCrossplane(t *testing.T) world {
	t.Helper()
	return world{start(t).WithCrossplane(crossplane.Config{})}
}

// on returns a command line for the Pool's file.
func (w world) on(command string, spec v1alpha1.PoolSpec) []string {
	return rig.Line(command+" -f", w.PoolFile(name, spec))
}

// at returns a command line for the pool, with no file.
func (w world) at(command string) []string { return rig.Line(command+w.At(), name) }

// apply also checks that nothing is left to do.
func (w world) apply(spec v1alpha1.PoolSpec, texts ...string) {
	w.T.Helper()
	w.Must(0, w.on("apply --yes", spec), texts...)
	w.Must(0, w.on("plan --detailed-exitcode", spec))
}

func (w world) seed(p properties) string {
	p.Name = name
	return w.Seed(p, false)
}

// edit changes the pool as someone else would, and waits for IONOS to finish.
func (w world) edit(change func(*properties)) {
	w.T.Helper()
	w.Check(w.Cluster.EditPool(name, change))
	w.Eventually("an idle pool", func() bool { return w.Pool(name).Idle })
}

func (w world) autoscaled(least, most int32) v1alpha1.PoolSpec {
	spec := w.Spec(int(least))
	spec.Autoscaling = &v1alpha1.Autoscaling{Min: least, Max: most}
	return spec
}

func (w world) wantCounts(want ionoscloud.Counts) {
	w.T.Helper()
	if got := w.Cluster.Counts(); got != want {
		w.T.Errorf("IONOS did %+v, want %+v", got, want)
	}
	if pods := w.Cluster.Undrained(); len(pods) > 0 {
		w.T.Errorf("pods %v were on a node when it was replaced or deleted", pods)
	}
}

func (w world) wantSize(count int, scaling bounds) {
	w.T.Helper()
	if p := w.Pool(name); p.NodeCount != count || len(p.Nodes) != count || p.AutoScaling != scaling {
		w.T.Errorf("the pool has count %d, %d nodes and bounds %v, want %d and %v", p.NodeCount, len(p.Nodes), p.AutoScaling, count, scaling)
	}
}

func (w world) wantNoWrites() {
	w.T.Helper()
	if writes := w.Writes(); len(writes) > 0 {
		w.T.Errorf("IONOS got %+v", writes)
	}
}
