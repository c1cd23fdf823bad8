package conformance_test

import (
	"flag"
	"math"
	"strconv"
	"strings"
	"testing"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/test/conformance"
	"poolwright.dev/poolwright/test/rig"
)

func TestMain(m *testing.M) {
	// A trial waits for much of its time. Set before the flags are parsed, so that the command line can choose another.
	_ = flag.Set("test.parallel", strconv.Itoa(controlplane.PrivatePlanes))
	controlplane.Main(m)
}

func TestIBMOnVPC(t *testing.T) {
	t.Parallel()
	conformance.Run(t, ibmOn(ibmcloud.VPC))
}

func TestIBMOnClassic(t *testing.T) {
	t.Parallel()
	conformance.Run(t, ibmOn(ibmcloud.Classic))
}

func ibmOn(infrastructure ibmcloud.Provider) conformance.Start {
	return func(t *testing.T, plane *controlplane.Plane) conformance.World {
		return ibmWorld{rig.NewIBM(t, plane, infrastructure, ibmcloud.Config{})}
	}
}

// ibmWorld spreads its pools over two zones.
type ibmWorld struct{ *rig.IBM }

func (w ibmWorld) User() (*rig.Rig, string)        { return w.Rig, rig.AtIBM }
func (w ibmWorld) Spec(size int) v1alpha1.PoolSpec { return w.IBM.Spec(size, w.Zones[:2]...) }
func (w ibmWorld) Undrained() []string             { return w.Cluster.Undrained() }

func (w ibmWorld) Seed(name string, size int) {
	w.IBM.Seed(ibmcloud.PoolSpec{Name: name, SizePerZone: size / 2, Zones: w.Zones[:2], Outdated: true})
}

func (w ibmWorld) Refit(spec *v1alpha1.PoolSpec) {
	spec.IBM.Flavor = strings.Replace(spec.IBM.Flavor, "4x16", "16x64", 1)
}

func (w ibmWorld) Doom() { w.Cluster.SetQuirks(ibmcloud.Quirks{FailProvisioning: math.MaxInt}) }

func (w ibmWorld) Tamper(name string) {
	w.Check(w.Cluster.EditPool(name, func(p *ibmcloud.Pool) {
		p.Labels, p.Taints, p.SizePerZone = map[string]string{"tampered": "x"}, nil, p.SizePerZone+1
	}))
}

func (w ibmWorld) Break(f conformance.Fault) {
	if w.Cloud.ClearFaults(); f.Hits == nil {
		return
	}
	fault := ibmcloud.Fault{Times: math.MaxInt, OnHit: f.OnHit, Only: func(c ibmcloud.Call) bool {
		return f.Hits(conformance.Call{Name: c.Route() + c.Query.Encode() + c.Body, Write: c.Writes()})
	}}
	if f.LoseReply {
		fault.Kind = ibmcloud.DropReply
	}
	w.Cloud.Inject(fault)
}

func (w ibmWorld) Machines(name string) (machines []conformance.Machine, exists bool) {
	for _, worker := range w.Cluster.Workers(name) {
		machines = append(machines, conformance.Machine{Node: worker.Node, Outdated: worker.Outdated})
	}
	_, exists = w.Cluster.Pool(name)
	return machines, exists
}

func (w ibmWorld) Tally() conformance.Tally {
	c := w.Cluster.Counts()
	return conformance.Tally{Pools: c.Pools, Machines: c.Workers - c.Replaces, Updates: c.Updates + c.Reloads + c.Replaces, Removed: c.Removed}
}

func (w ibmWorld) Calls() (reads, writes int) {
	writes = len(w.Writes())
	return len(w.Cloud.Calls()) - writes, writes
}
