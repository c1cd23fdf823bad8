package ionos_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/test/rig"
)

func vendorExample(t *testing.T, file string) string {
	t.Helper()
	if rig.Upstream() == "" {
		t.Skip("POOLWRIGHT_UPSTREAM does not name the folder of the vendors' files")
	}
	return filepath.Join(rig.Upstream(), "ionos", "examples", file)
}

func TestEveryVendorNodePoolConvertsAndValidates(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(vendorExample(t, "*.yaml"))
	r, converted := rig.NewIONOS(t, nil, ionoscloud.Config{}), 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		r.Check(err)
		if r.Must(0, rig.Line("validate -f", file)); strings.Contains(string(text), "kind: NodePool") {
			pool := r.Must(0, rig.Line("convert -f", file), "poolName: exampleK8sNodepool").Out
			r.Must(0, rig.Line("validate -f", r.File(pool)), "Valid: 1 Pool.")
			converted++
		}
	}
	if converted != 3 || len(r.Cloud.Calls()) > 0 {
		t.Errorf("%d files converted, with %d calls; want 3, offline", converted, len(r.Cloud.Calls()))
	}
}

func TestVendorNodePoolIsAppliedUpdatedAwaitedAndDeleted(t *testing.T) {
	t.Parallel()
	file := vendorExample(t, "k8s-nodepool.yaml")
	w := world{rig.NewIONOS(t, nil, ionoscloud.Config{})}
	var err error
	w.Plane = controlplane.Private(t)
	w.Cluster, err = w.Cloud.AddCluster("example", w.Plane)
	w.Check(err)
	w.Cloud.AddDatacenter("example", "us/las")
	const pool = "exampleK8sNodepool"

	w.Must(0, rig.Line("apply --yes -f", file), `"example" is kept as its name`)
	text, err := os.ReadFile(file)
	w.Check(err)
	edited := w.File(strings.Replace(string(text), "nodeCount: 1", "nodeCount: 2", 1))
	w.Must(0, rig.Line("apply --yes -f", edited))
	w.Must(0, rig.Line("wait --for=condition=ready example -f", edited))
	w.Must(0, rig.Line("wait --for=condition=synced example -f", edited))
	w.Must(0, rig.Line("get pools -o wide -f", edited), pool, "2/2", w.Pool(pool).ID)
	if p := w.Pool(pool); p.ServerType != "VCPU" || p.CoresCount != 1 || p.RAMSize != 2048 || p.StorageType != "HDD" || p.StorageSize != 10 {
		t.Errorf("the pool is %+v", p.Properties)
	}
	w.Must(0, rig.Line("delete --yes -f", file), "is gone")
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 2, Removed: 2})
}

func TestManifestKeepsTaintsAndHonoursPauseAndOrphan(t *testing.T) {
	w := start(t)
	id := w.seed(properties{NodeCount: 1, Taints: []ionoscloud.Taint{{Key: "infra", Effect: "NoSchedule"}}})
	manifest := func(annotation, policy string) string {
		return w.File(`{apiVersion: k8s.ionoscloud.crossplane.io/v1alpha1, kind: NodePool,
 metadata: {name: np, annotations: {crossplane.io/external-name: "` + id + `", ` + annotation + `}},
 spec: {` + policy + ` forProvider: {name: workers, nodeCount: 2, availabilityZone: AUTO, coresCount: 4, ramSize: 8192, storageType: SSD, storageSize: 100,
  clusterConfig: {clusterId: "` + w.Cluster.ID + `"}, datacenterConfig: {datacenterId: "` + w.Datacenter.ID + `"}}}}`)
	}
	paused := manifest(`crossplane.io/paused: "true"`, "")
	w.Must(0, rig.Line("apply --yes -f", paused), "since it is paused")
	w.Must(0, rig.Line("delete --yes -f", paused), "since it is paused")
	w.Must(1, rig.Line("scale --yes --size 3 -f", paused), "is paused")
	w.Must(1, rig.Line("roll --yes --include-current -f", paused), "is paused")
	w.Must(0, rig.Line("delete --yes -f", manifest("", "deletionPolicy: Orphan,")), "its deletionPolicy is Orphan")
	text, err := os.ReadFile(manifest("", ""))
	w.Check(err)
	bigger := strings.Replace(string(text), "coresCount: 4", "coresCount: 8", 1)
	w.Must(1, rig.Line("apply --yes -f", w.File(bigger)), "metadata.name: np-2", "spec.forProvider.name: workers-2", `external-name"]: ""`, `replaces"]: workers`)
	advised := strings.NewReplacer("name: np", "name: np-2", "name: workers", "name: workers-2", id+`",`, `", poolwright.dev/replaces: workers`).Replace(bigger)
	w.Must(0, rig.Line("plan -f", w.File(advised)), "+ pool workers-2", "- pool workers")
	w.wantNoWrites()
	w.Must(0, rig.Line("apply --yes -f", manifest("", "")))
	if w.wantSize(2, bounds{}); len(w.Pool(name).Taints) != 1 {
		t.Error("the pool has lost its taint")
	}
}

func TestWhatOnlyIONOSCanTellIsNamedByTheManifestsLine(t *testing.T) {
	w := start(t)
	file := w.File(`apiVersion: k8s.ionoscloud.crossplane.io/v1alpha1
kind: NodePool
metadata: {name: np}
spec:
  forProvider:
    {name: workers, nodeCount: 1, availabilityZone: AUTO, coresCount: 4, ramSize: 8192, storageType: SSD, storageSize: 100,
    k8sVersion: 1.99.0,
    clusterConfig: {clusterId: "` + w.Cluster.ID + `"}, datacenterConfig: {datacenterId: "` + w.Datacenter.ID + `"}}`)
	w.Must(1, rig.Line("plan -f", file), file+":7: spec.forProvider.k8sVersion: cluster production cannot run 1.99.0")
}
