package rig

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/ibm"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
)

// IBM is a Rig with a stand-in IBM Cloud. Its OpenShift cluster "prod" has a pool "default" of two workers.
type IBM struct {
	*Rig
	Cloud   *ibmcloud.Cloud
	Cluster *ibmcloud.Cluster
	// Config is what the next command is given.
	Config ibm.Config
	// Flavor and Zones suit the cluster's infrastructure.
	Flavor string
	Zones  []string
}

// AtIBM names the cluster with no file.
const AtIBM = " --provider ibm --cluster prod"

// NewIBM starts the stand-in. With a nil plane, its workers have no Nodes.
func NewIBM(t *testing.T, plane *controlplane.Plane, infrastructure ibmcloud.Provider, config ibmcloud.Config) *IBM {
	t.Helper()
	r := &IBM{Rig: &Rig{T: t, Plane: plane}, Flavor: "bx2.4x16", Zones: []string{"us-south-1", "us-south-2", "us-south-3"}}
	if infrastructure == ibmcloud.Classic {
		r.Flavor, r.Zones = "b3c.4x16", []string{"dal12", "dal13", "dal10"}
	}
	// Both sides keep IBM's limit, on a faster clock.
	config.RateWindow = cmp.Or(config.RateWindow, 100*time.Millisecond)
	var err error
	r.Cloud, err = ibmcloud.Start(config)
	r.Check(err)
	t.Cleanup(func() { r.Check(r.Cloud.Close()) })
	spec := ibmcloud.ClusterSpec{Name: "prod", Provider: infrastructure, OpenShift: true}
	if plane != nil {
		spec.Kube = plane.Client
	}
	r.Cluster, err = r.Cloud.AddCluster(t.Context(), spec)
	r.Check(err)
	r.Seed(ibmcloud.PoolSpec{Name: "default", SizePerZone: 2, Zones: r.Zones[:1]})
	r.Config = ibm.Config{APIKey: r.Cloud.APIKey(), IAMEndpoint: r.Cloud.IAMEndpoint(), Endpoint: r.Cloud.Endpoint(), Backoff: 5 * time.Millisecond, RateWindow: config.RateWindow}
	r.Providers = func() map[string]pool.Provider { return map[string]pool.Provider{ibm.Name: ibm.New(r.Config)} }
	return r
}

// Seed adds a pool behind the product's back. It has the rig's flavor unless it names one.
func (r *IBM) Seed(spec ibmcloud.PoolSpec) {
	r.T.Helper()
	spec.Flavor = cmp.Or(spec.Flavor, r.Flavor)
	r.Check(r.Cluster.AddPool(r.T.Context(), spec))
}

// Spec describes a pool of the cluster.
func (r *IBM) Spec(size int, zones ...string) v1alpha1.PoolSpec {
	spec := v1alpha1.PoolSpec{Size: new(int32(size)), IBM: &v1alpha1.IBMPool{Cluster: "prod", Flavor: r.Flavor}}
	for _, zone := range zones {
		spec.IBM.Zones = append(spec.IBM.Zones, v1alpha1.IBMZone{Name: zone})
	}
	return spec
}

// Nodes names the Nodes of a pool's workers, in order of worker id.
func (r *IBM) Nodes(pool string) []string {
	var names []string
	for _, worker := range r.Cluster.Workers(pool) {
		names = append(names, worker.Node)
	}
	return names
}

// Writes returns the calls so far that asked for a change.
func (r *IBM) Writes() []ibmcloud.Call {
	return slices.DeleteFunc(r.Cloud.Calls(), func(c ibmcloud.Call) bool { return !c.Writes() })
}
