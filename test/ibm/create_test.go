package ibm_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func (w world) gpuSpec() v1alpha1.PoolSpec {
	spec := w.Spec(1, w.Zones[0])
	spec.IBM.Flavor, spec.Taints = gpuFlavor, []v1alpha1.Taint{gpuTaint}
	spec.Ready = &v1alpha1.Readiness{Allocatable: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}}
	return spec
}

func TestNodeIsTaintedFromItsFirstMoment(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	history, err := w.Plane.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{LabelSelector: "ibm-cloud.kubernetes.io/worker-pool-name=gpu"})
	w.Check(err)
	defer history.Stop()
	w.Must(0, w.on("apply --yes", "gpu", w.gpuSpec()), "tolerations:", "key: nvidia.com/gpu")
	if first := (<-history.ResultChan()).Object.(*corev1.Node); taintOf(first, gpuTaint.Key) != "l4:NoSchedule" {
		t.Errorf("the Node was born with taints %v", first.Spec.Taints)
	}
}

func TestNoZoneIsAddedUntilTheTaintsAreReadBack(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	spec := w.Spec(1, "dal12")
	spec.Taints = []v1alpha1.Taint{gpuTaint}
	// IBM carries the first call out, and then loses the taints.
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Route: "setWorkerPoolTaints", OnHit: func() {
		if err := w.Cluster.EditPool("gpu", func(p *ibmcloud.Pool) { p.Taints = nil }); err != nil {
			t.Error(err)
		}
	}})
	w.Must(0, w.on("apply --yes", "gpu", spec))
	var order []string
	for _, call := range w.Cloud.Calls() {
		if route := call.Path[strings.LastIndex(call.Path, "/")+1:]; call.Writes() || route == "getWorkerPools" && len(order) > 0 && order[len(order)-1] != route {
			order = append(order, route)
		}
	}
	const read = "getWorkerPools"
	if diff := cmp.Diff([]string{"workerpools", read, "setWorkerPoolTaints", read, "setWorkerPoolTaints", read, "zones", read}, order); diff != "" {
		t.Error(diff)
	}
}

func TestCreationIsNotDoneUntilWorkersAreListedAndGPUsAllocatable(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Cluster.SetQuirks(ibmcloud.Quirks{ZoneMessage: "The back end is resting.", WithholdGPUs: true})
	running := w.Begin(t.Context(), w.on("apply --yes", "gpu", w.gpuSpec())...)
	w.Await(running, "zone us-south-1 to list 1 worker, not 0 (IBM says of us-south-1: The back end is resting)")
	w.Cluster.SetQuirks(ibmcloud.Quirks{WithholdGPUs: true})
	w.Await(running, "nvidia.com/gpu to be allocatable")

	// A second run has nothing to change, and is not done either.
	ctx, cut := rig.CutOff(t.Context())
	second := w.Begin(ctx, w.on("apply", "gpu", w.gpuSpec())...)
	w.Await(second, "nvidia.com/gpu to be allocatable")
	cut()
	if result := second.Wait(); result.Code != 1 || !strings.Contains(result.Err, "error: timed out waiting for nvidia.com/gpu to be allocatable") {
		t.Errorf("the second run ended with %d:\n%s", result.Code, result)
	}
	w.Cluster.SetQuirks(ibmcloud.Quirks{})
	w.Finish(running)
}

func TestCreationWaitsForDaemonSets(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	spec := w.Spec(1, w.Zones[0])
	spec.Labels = map[string]string{"team": "a"}
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.DaemonSet("agent", workload.Pod{NodeSelector: spec.Labels, NeverReady: true})))
	running := w.Begin(t.Context(), w.on("apply --yes", "a", spec)...)
	w.Await(running, "DaemonSet default/agent to be ready")
	w.Check(w.Plane.Client.AppsV1().DaemonSets("default").Delete(t.Context(), "agent", metav1.DeleteOptions{}))
	w.Finish(running)
}

func TestPoolThatAnotherRunCreatesMeanwhileIsAdopted(t *testing.T) {
	w := start(t, ibmcloud.VPC, ibmcloud.Delays{Reply: 100 * time.Millisecond})
	line := w.on("apply --yes", "gpu", w.gpuSpec())
	// The second run starts and ends between the first one's last look and its call to create.
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.Delay, Route: "getWorkerPools", Nth: 2, OnHit: func() {
		if result := w.Run(t.Context(), line...); result.Code != 0 {
			t.Errorf("the second run failed:\n%s", result)
		}
	}})
	w.Must(0, line, "E0d39")
	w.wantCounts(ibmcloud.Counts{Pools: 1, Zones: 1, Workers: 1})
}

func TestPoolOfTheSameNameButAnotherFlavorIsNotAdopted(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Cloud.Inject(ibmcloud.Fault{Route: "createWorkerPool", OnHit: func() { w.seed("gpu", 1, false) }})
	w.Must(1, w.on("apply --yes", "gpu", w.gpuSpec()), "ibm.flavor is bx2.4x16")
	if taints := w.pool("gpu").Taints; len(taints) > 0 {
		t.Errorf("the other pool got taints %v", taints)
	}
}

func TestWorkerThatFailsToProvisionEndsTheWaitAndCanBeMadeAnew(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Cluster.SetQuirks(ibmcloud.Quirks{FailProvisioning: 1})
	apply := w.on("apply --yes", "gpu", w.gpuSpec())
	result := w.Must(1, apply, "provision_failed: The zone has no capacity")
	_, remedy, _ := strings.Cut(result.Err, "make it anew with ")
	remedy, _, _ = strings.Cut(remedy, ",")
	w.Must(0, at(remedy+" --yes"))
	w.Must(0, apply)
}

func TestWriteThatKeepsFailingEndsWithIBMsIncident(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Cloud.Inject(ibmcloud.Fault{Route: "createWorkerPool", Times: 100})
	w.Must(1, w.on("apply --yes", "gpu", w.gpuSpec()), "error: pool gpu: 5 tries to create the pool failed", "E0004, incident ")
	if writes := len(w.Writes()); writes != 5 {
		t.Errorf("IBM got %d writes", writes)
	}
}

func TestWaitOutlastsAnOutage(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Cluster.SetQuirks(ibmcloud.Quirks{WithholdGPUs: true})
	running := w.Begin(t.Context(), w.on("apply --yes", "gpu", w.gpuSpec())...)
	w.Await(running, "nvidia.com/gpu to be allocatable")
	w.Cloud.Inject(ibmcloud.Fault{Route: "getWorkers", Times: 12})
	w.Await(running, "waiting for the provider to answer")
	w.Cluster.SetQuirks(ibmcloud.Quirks{})
	w.Finish(running)
}

func TestWhatIBMWouldRefuseHalfwayIsRefusedBeforeAnythingIsMade(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Cluster.AddSubnet("us-south-2", "spare")
	for want, edit := range map[string]func(*v1alpha1.PoolSpec){
		`does not offer "gx3.16x80.l5"; the nearest there are gx3.16x80.l4,`:  func(s *v1alpha1.PoolSpec) { s.IBM.Flavor = "gx3.16x80.l5" },
		`zone us-south-1 does not offer "gx3d.24x120.a100p"`:                  func(s *v1alpha1.PoolSpec) { s.IBM.Flavor = "gx3d.24x120.a100p" },
		`spec.ibm.zones: "mars-1"`:                                            func(s *v1alpha1.PoolSpec) { s.IBM.Zones[0].Name = "mars-1" },
		"zone us-south-2 has 2 subnets that fit; name one of prod-us-south-2": func(s *v1alpha1.PoolSpec) { s.IBM.Zones[0].Name = "us-south-2" },
		`zone us-south-1 has no subnet "spare"`:                               func(s *v1alpha1.PoolSpec) { s.IBM.Zones[0].Subnet = "spare" },
		`has no VPC "other"; use one of prod-vpc`:                             func(s *v1alpha1.PoolSpec) { s.IBM.VPC = "other" },
		"use one of RHCOS, REDHAT_9_64":                                       func(s *v1alpha1.PoolSpec) { s.IBM.OperatingSystem = "DOS" },
		"spec.ibm.isolation: prod is a VPC cluster":                           func(s *v1alpha1.PoolSpec) { s.IBM.Isolation = "private" },
		"can have 500 nodes, and this needs 502":                              func(s *v1alpha1.PoolSpec) { s.SetTotalSize(500) },
		"ibm-cloud.kubernetes.io/zone is set for you": func(s *v1alpha1.PoolSpec) {
			s.Labels = map[string]string{"ibm-cloud.kubernetes.io/zone": "x"}
		},
	} {
		spec := w.gpuSpec()
		edit(&spec)
		w.Must(1, w.on("apply --yes", "gpu", spec), want)
	}
	w.wantUntouched()
}

func TestSubnetIsTheOneNamedOrTheOneThatTheClusterUses(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Cluster.AddSubnet("us-south-1", "unused")
	named := w.Cluster.AddSubnet("us-south-2", "edge")
	spec := w.Spec(2, "us-south-1", "us-south-2")
	spec.IBM.Zones[1].Subnet = "edge"
	w.Must(0, w.on("apply --yes", "web", spec))
	if zones := w.pool("web").Zones; zones[0].Subnet != w.pool("default").Zones[0].Subnet || zones[1].Subnet != named {
		t.Errorf("the zones are %+v", zones)
	}
	w.Must(0, w.on("plan --detailed-exitcode", "web", spec))
}

func TestVLANsFollowTheClustersAndAPrivateOneAloneStaysPrivate(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.Cluster.AddVLAN("dal12", "777", "private")
	spec := w.Spec(3, "dal12", "dal13", "dal10")
	spec.IBM.Zones[2].PrivateVLAN = "2299005"
	w.Must(0, w.on("apply --yes", "web", spec))
	want := []ibmcloud.Zone{
		{Name: "dal12", PrivateVLAN: "2299001", PublicVLAN: "2299012"}, {Name: "dal13", PrivateVLAN: "2299003", PublicVLAN: "2299014"}, {Name: "dal10", PrivateVLAN: "2299005"},
	}
	if diff := cmp.Diff(want, w.pool("web").Zones); diff != "" {
		t.Error(diff)
	}
	spec.IBM.Zones[2].PublicVLAN = "2299016"
	w.Must(1, w.on("plan", "web", spec), "zone dal10: publicVLAN: none → 2299016")
}

// roundTrip applies a spec, and returns what import makes of the pool.
func (w world) roundTrip(name string, spec v1alpha1.PoolSpec) v1alpha1.Pool {
	w.T.Helper()
	w.Must(0, w.on("apply --yes", "stated", spec))
	text := w.Must(0, at("import", name)).Out
	w.Must(0, rig.Line("plan --detailed-exitcode -f", w.File(text)))
	var imported v1alpha1.Pool
	w.Check(yaml.UnmarshalStrict([]byte(text), &imported))
	return imported
}

func TestEveryVPCOptionReachesIBMAndIsImported(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	spec := v1alpha1.PoolSpec{PoolName: "GPU_Pool", DeletionProtection: true, Labels: map[string]string{"on": "yes"}, Taints: []v1alpha1.Taint{{Key: "k", Effect: "NoExecute"}}}
	spec.IBM = &v1alpha1.IBMPool{
		Cluster: "prod", ResourceGroup: ibmcloud.DefaultResourceGroup, Flavor: gpuFlavor, SizePerZone: new(int32(1)), OperatingSystem: "REDHAT_9_64",
		Entitlement: "cloud_pak", VPC: "r006-" + w.Cluster.ID(), SecondaryStorage: "900gb.5iops-tier", SecurityGroups: []string{"r006-sg"},
		Zones: []v1alpha1.IBMZone{{Name: "us-south-3", Subnet: w.Cluster.AddSubnet("us-south-3", "edge")}},
	}
	imported := w.roundTrip("GPU_Pool", spec)
	if groups := w.pool("GPU_Pool").SecurityGroups; !cmp.Equal(groups, spec.IBM.SecurityGroups) {
		t.Errorf("the pool has security groups %v", groups)
	}
	spec.IBM.SecurityGroups = nil // IBM does not report them
	if diff := cmp.Diff(spec, imported.Spec); diff != "" || imported.Name != "gpu-pool" {
		t.Error(imported.Name, diff)
	}
}

func TestEveryClassicOptionReachesIBMAndIsImported(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	spec := v1alpha1.PoolSpec{PoolName: "Big Iron", IBM: &v1alpha1.IBMPool{
		Cluster: "prod", ResourceGroup: ibmcloud.DefaultResourceGroup, Flavor: "b3c.16x64", SizePerZone: new(int32(0)), OperatingSystem: "REDHAT_9_64",
		Entitlement: "ocp_entitled", Isolation: "private", DiskEncryption: new(false), Zones: []v1alpha1.IBMZone{{Name: "dal13", PrivateVLAN: "2299003"}},
	}}
	if diff := cmp.Diff(spec, w.roundTrip("Big Iron", spec).Spec); diff != "" {
		t.Error(diff)
	}
	w.Must(0, w.on("apply --yes", "plain", w.Spec(1, "dal12")))
	if p := w.pool("plain"); p.Flavor != "b3c.4x16.encrypted" || p.Isolation != "public" {
		t.Errorf("by default the pool is %+v", p)
	}
}

func TestResourceGroupTellsClustersOfOneNameApart(t *testing.T) {
	t.Parallel()
	w := rig.NewIBM(t, nil, ibmcloud.VPC, ibmcloud.Config{})
	twin, err := w.Cloud.AddCluster(t.Context(), ibmcloud.ClusterSpec{Name: "prod", Provider: ibmcloud.VPC, ResourceGroup: "other", Network: 1})
	w.Check(err)
	w.Check(twin.AddPool(t.Context(), ibmcloud.PoolSpec{Name: "twin", Flavor: w.Flavor, SizePerZone: 1, Zones: w.Zones[:1]}))
	imported := w.Must(0, at("import --resource-group other"), "name: twin", "resourceGroup: other").Out
	w.Must(0, rig.Line("get pools -f", w.File(imported)), "1/1")
}
