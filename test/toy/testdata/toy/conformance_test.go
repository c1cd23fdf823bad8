package toy_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider"
	"poolwright.dev/poolwright/internal/provider/toy"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/test/conformance"
	"poolwright.dev/poolwright/test/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(controlplane.PrivatePlanes))
	controlplane.Main(m)
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T, plane *controlplane.Plane) conformance.World {
		w := &world{Cloud: &toy.Cloud{Kube: plane.Client, Groups: map[string]*toy.Group{}}, name: fmt.Sprintf("c%p", t)}
		w.rig = &rig.Rig{T: t, Plane: plane, Providers: func() map[string]pool.Provider { return provider.Table(func(string) string { return "" }) }}
		toy.Clouds.Store(w.name, w.Cloud)
		w.Seed("default", 2)
		return w
	})
}

type world struct {
	*toy.Cloud
	rig  *rig.Rig
	name string
}

func (w *world) locked() func() {
	w.Lock()
	return w.Unlock
}

func (w *world) User() (*rig.Rig, string) { return w.rig, " --provider toy --cluster " + w.name }

func (w *world) Spec(size int) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{Size: new(int32(size)), Toy: &v1alpha1.ToyPool{Cluster: w.name, Flavor: "small"}}
}

func (w *world) Refit(spec *v1alpha1.PoolSpec) { spec.Toy.Flavor = "large" }

func (w *world) Seed(name string, size int) {
	defer w.locked()()
	g := &toy.Group{Name: name, Flavor: "small"}
	w.Groups[name] = g
	w.rig.Check(w.SetSize(g, size))
	for i := range g.Servers {
		g.Servers[i].Old = true
	}
}

func (w *world) Doom() {
	defer w.locked()()
	w.Broken = true
}

func (w *world) Tamper(name string) {
	defer w.locked()()
	g := w.Groups[name]
	w.rig.Check(errors.Join(w.SetMetadata(g, map[string]string{"tampered": "x"}, nil), w.SetSize(g, len(g.Servers)+2)))
}

func (w *world) Break(f conformance.Fault) {
	defer w.locked()()
	w.Intercept = func(name string, write bool, do func() error) error {
		if f.Hits == nil || !f.Hits(conformance.Call{Name: name, Write: write}) {
			return do()
		}
		if f.LoseReply {
			w.rig.Check(do())
		}
		f.OnHit()
		return toy.ErrUnavailable
	}
}

func (w *world) Machines(name string) (machines []conformance.Machine, exists bool) {
	defer w.locked()()
	g, exists := w.Groups[name]
	for i := 0; exists && i < len(g.Servers); i++ {
		machines = append(machines, conformance.Machine{Node: g.Servers[i].ID, Outdated: g.Servers[i].Old})
	}
	return machines, exists
}

func (w *world) Tally() conformance.Tally {
	defer w.locked()()
	return conformance.Tally{Pools: w.Created, Machines: w.Added, Updates: w.Replaced, Removed: w.Removed}
}

func (w *world) Calls() (reads, writes int) {
	defer w.locked()()
	return w.Reads, w.Writes
}

func (w *world) Undrained() []string {
	defer w.locked()()
	return slices.Clone(w.Cloud.Undrained)
}
