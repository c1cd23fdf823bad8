package ionos_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/provider/ionos"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/test/rig"
)

func TestExampleCreatesThePoolThatItDescribes(t *testing.T) {
	w := start(t, ionoscloud.Delays{Provision: 100 * time.Millisecond, Boot: 50 * time.Millisecond})
	// The block lies on the second page.
	for i := range 100 {
		w.Cloud.AddIPBlock(fmt.Sprint("other", i), "de/fra", 1)
	}
	block := w.Cloud.AddIPBlock("egress", "de/fra", 6)
	const example = " -f ../../examples/ionos.yaml"
	w.Must(0, rig.Line("apply --yes"+example), "Pool workers on cluster production is ready, with 2 nodes.")
	want := properties{
		Name: name, DatacenterID: w.Datacenter.ID, NodeCount: 2, CoresCount: 4, RAMSize: 8192, AvailabilityZone: "AUTO", StorageType: "SSD", StorageSize: 100,
		CPUFamily: ionoscloud.DefaultCPUFamily, ServerType: "DedicatedCore", K8sVersion: ionoscloud.CurrentVersion,
		Window: ionoscloud.Window{Day: "Sunday", Time: "02:00:00Z"}, AutoScaling: bounds{Min: 2, Max: 5}, Labels: map[string]string{"team": "data"},
		LANs: []ionoscloud.LAN{{ID: 1, DHCP: true, Routes: []ionoscloud.Route{{Network: "192.0.2.0/24", GatewayIP: "198.51.100.1"}}}}, PublicIPs: block.IPs,
	}
	if diff := cmp.Diff(want, w.Pool(name).Properties); diff != "" {
		t.Error(diff)
	}
	w.Must(0, rig.Line("plan --detailed-exitcode"+example))
	w.Must(0, rig.Line("plan --detailed-exitcode -f", w.File(w.Must(0, w.at("import")).Out)))
	w.Must(0, rig.Line("get pools"+example), "4 cores, 8 GiB", "ACTIVE", "2/2")
	w.Must(0, rig.Line("get nodes"+example), w.Nodes(name)...)
	w.Must(0, rig.Line("wait --for=condition=ready"+example))
	w.Must(0, rig.Line("wait --for=condition=synced"+example))
}

func TestPlanRefusesWhatIONOSWould(t *testing.T) {
	w := start(t)
	w.Datacenter.AddLAN("internet", true)
	w.Datacenter.AddLAN("twin", false)
	w.Datacenter.AddLAN("twin", false)
	first, second := w.Cloud.AddDatacenter("twin", "de/fra"), w.Cloud.AddDatacenter("twin", "de/txl")
	near, busy := w.Cloud.AddIPBlock("near", "de/fra", 3), w.Cloud.AddIPBlock("busy", "de/fra", 3)
	w.Cloud.AddIPBlock("far", "us/las", 3)
	w.Cloud.AddIPBlock("small", "de/fra", 2)
	w.Cloud.GiveToServer(busy.IPs[1], "bastion")
	type pool = v1alpha1.IONOSPool
	lans := func(lans ...v1alpha1.IONOSLAN) func(*pool) { return func(p *pool) { p.LANs = lans } }
	block := func(name string, indexes ...int32) func(*pool) {
		return func(p *pool) {
			p.PublicIPs = &v1alpha1.PublicIPs{Blocks: []v1alpha1.IPBlock{{Block: name, Indexes: indexes}}}
		}
	}
	for want, edit := range map[string]func(*pool){
		`no cluster "staging"; there are: production (` + w.Cluster.ID:   func(p *pool) { p.Cluster = "staging" },
		"use the id of one: twin (" + first.ID + "), twin (" + second.ID: func(p *pool) { p.Datacenter = "twin" },
		"does not offer SPARC; use one of INTEL_ICELAKE, AMD_EPYC":       func(p *pool) { p.CPUFamily = "SPARC" },
		"at most 62 cores":        func(p *pool) { p.CoresCount = 63 },
		"at most 235520 MB":       func(p *pool) { p.RAMSize = 1 << 20 },
		"has no pool with the id": func(p *pool) { p.ID = first.ID },
		"LAN internet is public":  lans(v1alpha1.IONOSLAN{LAN: "internet"}),
		`2 LANs are named "twin"; use the id of one: twin (3), twin (4)`: lans(v1alpha1.IONOSLAN{LAN: "twin"}),
		"LAN 1 is named twice":                                           lans(v1alpha1.IONOSLAN{LAN: "backend"}, v1alpha1.IONOSLAN{LAN: "1"}),
		"lies in datacenter twin, and the pool in frankfurt":             lans(v1alpha1.IONOSLAN{LAN: "1", Datacenter: second.ID}),
		"is reserved in us/las, and datacenter frankfurt lies in de/fra": block("far"),
		busy.IPs[1] + " is in use by server bastion":                     block("busy"),
		"2 addresses are too few for 2 nodes":                            block("small"),
		"block near has no index 3; use 0 to 2":                          block("near", 0, 1, 3),
		near.IPs[1] + " is named twice":                                  block("near", 0, 1, 1),
		"203.0.113.9 is in none of your IP blocks; reserve a block in de/fra": func(p *pool) {
			p.PublicIPs = &v1alpha1.PublicIPs{IPs: []string{near.IPs[0], near.IPs[1], "203.0.113.9"}}
		},
	} {
		spec := w.Spec(2)
		edit(spec.IONOS)
		w.Must(1, w.on("apply --yes", spec), want)
	}
	spec := w.Spec(2)
	block("near")(spec.IONOS)
	w.Must(1, append(w.on("plan", spec), "-f", w.PoolFile("second", spec)), "in use by pool workers of these files")
	w.wantNoWrites()
}

func TestPoolsOfOneNameAreToldApartByID(t *testing.T) {
	w := start(t)
	first, second := w.seed(properties{NodeCount: 1}), w.seed(properties{NodeCount: 2})
	spec := w.Spec(2)
	w.Must(1, w.on("delete --yes", spec), "set ionos.id to one of: "+first+", "+second)
	w.Must(0, rig.Line("get pools"+w.At()), "1/1", "2/2")
	w.Must(0, w.at("import"), "id: "+first, "id: "+second)
	w.Must(1, w.at("scale --yes --size 3"), "several pools named workers; import them")
	successor := w.Spec(1)
	successor.Replaces = name
	w.Must(1, rig.Line("apply --yes -f", w.PoolFile("workers-2", successor)), "2 pools have that name")
	spec.IONOS.ID = second
	w.apply(spec, "No changes.")
	bigger := spec.DeepCopy()
	bigger.IONOS.CoresCount = 8
	w.Must(1, w.on("apply --yes", *bigger), "spec.ionos.id: null")
	w.Must(1, rig.Line("plan -f", w.PoolFile("renamed", spec)), "it is named workers at IONOS, and no pool can be renamed")
	w.Must(0, w.on("delete --yes", spec))
	w.Must(0, w.on("delete --yes", spec), "there is none to delete")
	w.Must(1, w.on("apply --yes", spec), "has no pool with the id "+second)
	if w.Pool(name).ID != first {
		t.Error("the other pool was deleted")
	}
}

func TestPoolStaysWhileOneOfItsSuccessorsIsPaused(t *testing.T) {
	w := start(t)
	id, spec := w.seed(properties{NodeCount: 1}), w.Spec(1)
	spec.Replaces = name
	text, err := os.ReadFile(w.PoolFile("batch", spec))
	w.Check(err)
	paused := w.File(strings.Replace(string(text), "metadata:\n", "metadata:\n  annotations: {poolwright.dev/paused: 'true'}\n", 1))
	w.Must(0, rig.Line("apply --yes -f", w.PoolFile("web", spec), "-f", paused), "one of its successors is paused")
	if w.Pool(name).ID != id || len(w.Pool("web").Nodes) != 1 {
		t.Error("the old pool was replaced, or the new one was not made")
	}
}

func TestCredentialsAreCheckedAndNeverShown(t *testing.T) {
	w := start(t)
	t.Cleanup(func() { w.wantNoWrites() })
	good, spec := w.Config.Login, w.Spec(1)
	for want, login := range map[string]ionos.Login{
		"set IONOS_TOKEN, or IONOS_USERNAME and IONOS_PASSWORD": {Username: ionoscloud.Username, Endpoint: good.Endpoint},
		"(HTTP 401); check IONOS_TOKEN":                         {Token: "s3cret", Endpoint: good.Endpoint},
		"IONOS_API_URL is no plain URL":                         {Token: good.Token, Endpoint: strings.Replace(good.Endpoint, "//", "//me:s3cret@", 1)},
	} {
		w.Config.Login = login
		if result := w.Must(1, w.on("plan", spec), want); strings.Contains(result.String(), "s3cret") {
			t.Errorf("the output holds a secret:\n%s", result)
		}
	}
	w.Config.Login = ionos.Login{Username: ionoscloud.Username, Password: w.Cloud.Password(), Endpoint: strings.TrimSuffix(good.Endpoint, "/cloudapi/v6")}
	w.Must(0, w.on("plan", spec), "+ pool workers")

	file, err := os.ReadFile(w.Plane.Kubeconfig)
	w.Check(err)
	w.Cluster.SetKubeconfig(strings.Replace(string(file), "token:", "tokenFile:", 1))
	w.Must(1, w.on("plan", spec), "would run a command or read a file on this machine")
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	t.Parallel()
	w := world{rig.NewIONOS(t, controlplane.Private(t), ionoscloud.Config{Burst: 12, PerMinute: 600, LimitUnstated: true})}
	for i := range 15 {
		w.Seed(properties{Name: fmt.Sprint("pool", i), NodeCount: 1}, false)
	}
	w.Must(0, w.on("plan", w.Spec(1)), "+ pool workers")
	if !slices.ContainsFunc(w.Cloud.Calls(), func(c ionoscloud.Call) bool { return c.Status == http.StatusTooManyRequests }) {
		t.Error("no call met the rate limit")
	}
}

func TestThrottledCreateIsSentAgainAndMakesOnePool(t *testing.T) {
	w := start(t)
	left := 7
	w.Cloud.Break(ionoscloud.Fault{Status: http.StatusTooManyRequests, Hits: func(c ionoscloud.Call) bool {
		if c.Writes() {
			left--
		}
		return c.Writes() && left >= 0
	}})
	w.apply(w.Spec(1))
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 1})
}

// hundredPools returns the command that plans them.
func hundredPools(w world) []string {
	var files []string
	for i := range 100 {
		p := properties{Name: fmt.Sprint("pool", i), NodeCount: 1, LANs: []ionoscloud.LAN{{ID: 1, DHCP: true}}}
		p.PublicIPs = w.Cloud.AddIPBlock(p.Name, "de/fra", 2).IPs
		w.Seed(p, false)
		spec := w.Spec(1)
		spec.IONOS.LANs, spec.IONOS.PublicIPs = []v1alpha1.IONOSLAN{{LAN: "backend"}}, &v1alpha1.PublicIPs{Blocks: []v1alpha1.IPBlock{{Block: p.Name}}}
		files = append(files, "-f", w.PoolFile(p.Name, spec))
	}
	return rig.Line("plan --detailed-exitcode", files...)
}

func TestPlanListsEachThingOnce(t *testing.T) {
	w := start(t)
	w.Must(0, hundredPools(w))
	// The clusters, the kubeconfig, the datacenters, the LANs, the blocks, the pools twice, and each pool's nodes.
	if calls := len(w.Cloud.Calls()); calls != 107 {
		t.Errorf("planning made %d calls, want 107", calls)
	}
}

func BenchmarkPlanOfAHundredPoolsAt50msACall(b *testing.B) {
	w := world{rig.NewIONOS(b, controlplane.Private(b), ionoscloud.Config{Delays: ionoscloud.Delays{Call: 50 * time.Millisecond}})}
	plan := hundredPools(w)
	for b.Loop() {
		w.Must(0, plan)
	}
	if each := b.Elapsed() / time.Duration(b.N); each > 2*time.Second {
		b.Errorf("a plan took %s", each)
	}
}
