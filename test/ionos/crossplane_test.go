package ionos_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/provider/ionos"
	"poolwright.dev/poolwright/sandbox/crossplane"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// The first eight tests each show one fault of Crossplane's controller, and what Poolwright does about it.

func (w world) own(p properties, more string) {
	w.seed(p)
	w.Own(name, more)
}

// kubectl edits the NodePool as a user would, and waits until the controller has seen that.
func (w world) kubectl(forProvider string) {
	w.T.Helper()
	resource := "np-" + w.Pool(name).ID
	w.Check(w.Crossplane.Edit(w.T.Context(), resource, "spec: {forProvider: {"+forProvider+"}}"))
	w.rounds(3)
}

// rounds waits until the controller has read the pool some more times.
func (w world) rounds(n int) {
	w.T.Helper()
	path := "/k8s/" + w.Cluster.ID + "/nodepools/" + w.Pool(name).ID
	reads := func() int {
		return w.controllerCalls(func(c ionoscloud.Call) bool { return !c.Writes() && c.Path == path })
	}
	before := reads()
	w.Eventually("more rounds of the controller", func() bool { return reads() >= before+n && w.Pool(name).Idle })
}

func (w world) controllerCalls(counts func(ionoscloud.Call) bool) int {
	return len(slices.DeleteFunc(w.Cloud.Calls(), func(c ionoscloud.Call) bool { return !c.ByCrossplane || !counts(c) }))
}

// restless reports whether the controller keeps writing.
func (w world) restless() bool {
	w.rounds(2)
	before := w.controllerCalls(ionoscloud.Call.Writes)
	w.rounds(4)
	return w.controllerCalls(ionoscloud.Call.Writes) > before
}

const scaling = "autoScaling: {minNodeCount: 1, maxNodeCount: 4}"

func TestOldControllerDoesNotResetTheAutoscalersCount(t *testing.T) {
	w := world{start(t).WithCrossplane(crossplane.Config{Old: true})}
	w.own(properties{NodeCount: 1, AutoScaling: bounds{Min: 1, Max: 4}}, scaling)
	w.edit(func(p *properties) { p.NodeCount = 3 })
	spec := w.autoscaled(1, 4)
	spec.Labels = map[string]string{"team": "data"}
	w.apply(spec)
	w.wantSize(3, bounds{Min: 1, Max: 4})

	w.edit(func(p *properties) { p.NodeCount = 4 })
	w.kubectl("labels: {team: web}")
	w.wantSize(3, bounds{Min: 1, Max: 4})
}

func TestCountThatCrossplaneWouldIgnoreIsRefused(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 1, AutoScaling: bounds{Min: 1, Max: 4}}, scaling)
	w.kubectl("nodeCount: 3")
	w.wantSize(1, bounds{Min: 1, Max: 4})
	w.Must(1, w.at("scale --yes --size 3"), "cannot be scaled")
	w.Must(1, w.on("apply --yes", w.autoscaled(2, 4)), "Crossplane sends no count")
	w.apply(w.autoscaled(1, 2))
	w.wantSize(1, bounds{Min: 1, Max: 2})
}

func TestHardwareEditThatCrossplaneCallsSyncedIsRefused(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 1}, "")
	w.Cloud.AddDatacenter("berlin", "de/txl")
	if w.kubectl("coresCount: 8"); w.NodePool(name).Status.Reason("Synced") != "ReconcileSuccess" || w.Pool(name).CoresCount != 4 {
		t.Fatal("the controller did not pass the edit over")
	}
	for field, edit := range fixedFields() {
		spec := w.Spec(1)
		edit(spec.IONOS)
		w.Must(1, w.on("apply --yes", spec), "! ionos."+field, "spec.replaces: workers")
		w.Must(1, w.on("wait --for=condition=synced", spec), "cannot change in place")
	}
}

func TestFileOfOneNodePoolLeavesAnothersPoolAlone(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 1}, "")
	spec := w.Spec(2)
	spec.IONOS.Crossplane.Name = "another"
	w.Must(1, w.on("apply --yes", spec), "owns it, and not another")
	w.Must(1, w.on("delete --yes", spec), "owns it, and not another")
	w.wantSize(1, bounds{})
}

func TestRenameIsRefusedAndTakenBack(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 1}, "")
	renamed := w.Spec(1)
	renamed.IONOS.Crossplane.Name = w.NodePool(name).Name
	w.Must(1, rig.Line("apply --yes -f", w.PoolFile("other", renamed)), "no pool can be renamed")
	if w.kubectl("name: other"); !w.restless() {
		t.Fatal("the controller does not repeat its update")
	}
	if w.apply(w.Spec(1), "the name other → none"); w.restless() {
		t.Error("the controller still repeats its update")
	}
}

func TestServerTypeThatCrossplaneWouldRevertIsRefused(t *testing.T) {
	w := startCrossplane(t)
	spec := w.Spec(1)
	spec.IONOS.ServerType = "VCPU"
	w.apply(spec)
	w.Check(w.Crossplane.Edit(t.Context(), w.NodePool(name).Name, "spec: {forProvider: {serverType: DedicatedCore}}"))
	w.Eventually("the edit reverted", func() bool { return w.NodePool(name).Spec.ForProvider.ServerType == "VCPU" })
	spec.IONOS.ServerType = "DedicatedCore"
	w.Must(1, w.on("apply --yes", spec), "Crossplane reverts this edit")
}

func TestEndOfAutoscalingThatCrossplaneWouldNeverSendIsRefused(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 2, AutoScaling: bounds{Min: 1, Max: 4}}, scaling)
	w.kubectl("autoScaling: null")
	w.wantSize(2, bounds{Min: 1, Max: 4})
	w.Must(1, w.on("apply --yes", w.Spec(2)), "Crossplane never turns it off")
	w.apply(w.autoscaled(2, 2), "an end to autoscaling → none")
	w.wantSize(2, bounds{Min: 2, Max: 2})
}

func TestPinThatMaintenanceHasPassedIsDropped(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 1, K8sVersion: ionoscloud.OldVersion}, "")
	spec := w.Spec(1)
	spec.IONOS.K8sVersion = ionoscloud.CurrentVersion
	w.apply(spec)
	w.wantCounts(ionoscloud.Counts{Rebuilt: 1})
	w.edit(func(p *properties) { p.K8sVersion = ionoscloud.NewVersion })
	w.Eventually("a refused downgrade", func() bool {
		return w.controllerCalls(func(c ionoscloud.Call) bool { return c.Status == http.StatusUnprocessableEntity }) > 1
	})
	if w.apply(spec, "a downgrade to 1.33.3 → none"); w.restless() || w.Pool(name).K8sVersion != ionoscloud.NewVersion {
		t.Error("the controller still asks for the pinned version")
	}
}

func TestSettingsThatCrossplaneWouldRevertGoIntoTheNodePool(t *testing.T) {
	w := startCrossplane(t)
	w.Datacenter.AddLAN("storage", false)
	w.own(properties{NodeCount: 1}, "")
	w.edit(func(p *properties) { p.Labels = map[string]string{"by": "api"} })
	w.Eventually("the label reverted", func() bool { return len(w.Pool(name).Labels) == 0 })

	spec, direct := w.Spec(1), w.Spec(1)
	direct.IONOS.Via = v1alpha1.ViaAPI
	w.Must(1, append(w.on("apply --yes", direct), "-f", w.PoolFile("other", spec)), "Crossplane would undo what the API is told")
	spec.Labels, spec.IONOS.Annotations = map[string]string{"team": "data"}, map[string]string{"note": "x"}
	spec.IONOS.LANs = []v1alpha1.IONOSLAN{{LAN: "storage"}, {LAN: "backend"}}
	spec.IONOS.PublicIPs = &v1alpha1.PublicIPs{IPs: w.Cloud.AddIPBlock("egress", "de/fra", 2).IPs}
	w.apply(spec)
	slices.Reverse(spec.IONOS.LANs)
	w.apply(spec, "No changes.")
	p := w.Pool(name)
	if w.wantNoWrites(); w.restless() || p.Labels["team"] != "data" || p.Annotations["note"] != "x" || len(p.PublicIPs) != 2 || p.LANs[0].ID != 2 || !p.LANs[0].DHCP {
		t.Errorf("the pool is %+v, or the controller keeps writing", p.Properties)
	}
}

func TestReadyAndSyncedOfTheTimeBeforeAnEditDoNotCount(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 1}, "")
	release := w.Crossplane.Hold()
	defer release()
	spec := w.Spec(1)
	spec.IONOS.Annotations = map[string]string{"note": "x"}
	commands := []*rig.Running{w.Begin(t.Context(), w.on("apply --yes", spec)...)}
	w.Await(commands[0], "Crossplane to read NodePool")
	for _, condition := range []string{"ready", "synced"} {
		running := w.Begin(t.Context(), w.on("wait --for=condition="+condition, spec)...)
		w.Await(running, "Crossplane to read NodePool")
		commands = append(commands, running)
	}
	release()
	for _, running := range commands {
		if w.Finish(running); w.Pool(name).Annotations["note"] != "x" {
			t.Error("a command ended before the pool had changed")
		}
	}
}

func TestPoolThatCrossplaneCreatesBetweenTwoReadsIsItsOwn(t *testing.T) {
	w := startCrossplane(t)
	release := w.Crossplane.Hold()
	defer release()
	running := w.Begin(t.Context(), w.on("apply --yes", w.Spec(1))...)
	w.Await(running, "asked to create the pool")
	// The list of NodePools is read by now, and the list of pools only at its second try.
	listed := false
	w.Cloud.Break(ionoscloud.Fault{
		Status: http.StatusServiceUnavailable,
		Hits: func(c ionoscloud.Call) bool {
			first := !listed && strings.HasSuffix(c.Path, "/nodepools")
			listed = listed || first
			return first
		},
		OnHit: func() {
			release()
			w.Eventually("the pool", func() bool { _, exists := w.Cluster.Pool(name); return exists })
		},
	})
	w.Finish(running)
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 1})
}

func TestErrorThatCrossplaneKeepsReportingEndsTheWait(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 1}, "")
	w.Check(w.Crossplane.Edit(t.Context(), w.NodePool(name).Name, "spec: {managementPolicies: [Observe]}"))
	w.Config.Patience = 100 * time.Millisecond
	w.Must(1, w.on("apply --yes", w.Spec(2)), "Crossplane keeps failing", "managementPolicies")
}

func TestPausedOrComposedNodePoolIsNotTouched(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 2}, "")
	for want, metadata := range map[string]string{
		"is paused; remove its annotation": `{annotations: {crossplane.io/paused: "true"}, ownerReferences: null}`,
		"XCluster shop composes":           `{annotations: {crossplane.io/paused: null}, ownerReferences: [{apiVersion: example.com/v1, kind: XCluster, name: shop, uid: u, controller: true}]}`,
	} {
		w.Check(w.Crossplane.Edit(t.Context(), w.NodePool(name).Name, "metadata: "+metadata))
		for _, command := range []string{"scale --yes --size 1", "delete --yes", "roll --yes --include-current"} {
			w.Must(1, w.at(command), want)
		}
		w.apply(w.Spec(2), "No changes.")
	}
	w.wantCounts(ionoscloud.Counts{})
}

func TestPoolIsAdoptedAndOrphanedWithCrossplanesOwnCredentials(t *testing.T) {
	w := startCrossplane(t)
	id := w.seed(properties{NodeCount: 2, ServerType: "VCPU", Taints: []ionoscloud.Taint{{Key: "infra", Effect: "PreferNoSchedule"}}})
	w.Occupy("tenant", workload.Pod{}, w.Nodes(name)...)
	w.Config.Login = ionos.Login{}
	spec := w.Spec(1)
	w.Must(0, w.on("delete --yes", spec), "no NodePool resource owns it")
	spec.DeletionPolicy = v1alpha1.OrphanPolicy
	w.apply(spec, "ionos.via: API → Crossplane")
	if n := w.NodePool(name); n.Annotations[crossplane.ExternalName] != id || n.Annotations[crossplane.Paused] != "" || n.Spec.ForProvider.NodeCount != 1 {
		t.Errorf("the NodePool is %+v", n)
	}
	// The file no longer says Orphan, and the NodePool still does.
	for range 2 {
		w.Must(0, w.on("delete --yes", w.Spec(1)), "is left as it is")
	}
	if p := w.Pool(name); w.NodePool(name) != nil || p.ServerType != "VCPU" || len(p.Taints) != 1 || w.Node(p.Nodes[0].Name).Spec.Unschedulable {
		t.Errorf("the NodePool is still there, or the pool has become %+v", p)
	}
	w.wantCounts(ionoscloud.Counts{Removed: 1})
	spec.IONOS.Crossplane = nil
	w.Must(1, w.on("plan", spec), "ProviderConfig default gives no credentials", "set IONOS_TOKEN")
}

func TestWorkloadClusterIsNoManagementCluster(t *testing.T) {
	w := start(t)
	spec := w.Spec(1)
	spec.IONOS.Via = v1alpha1.ViaCrossplane
	w.Must(1, w.on("plan", spec), "needs its management cluster")
	w.Kubeconfig = w.Plane.Kubeconfig
	w.Must(1, w.on("plan", spec), "has no Crossplane provider for IONOS Cloud")
}

func TestReferencesResolveInTheManagementClusterAndSurviveAnEdit(t *testing.T) {
	w := startCrossplane(t)
	id := "of-" + w.Cluster.ID
	target := func(kind, externalName, forProvider string) {
		w.Check(w.Crossplane.Create(t.Context(), kind, fmt.Sprintf(
			"{metadata: {name: %q, labels: {of: %[1]q}, annotations: {%s: %q}}, spec: {forProvider: {%s}}}", id, crossplane.ExternalName, externalName, forProvider)))
	}
	target("Cluster", w.Cluster.ID, "name: misleading")
	target("Datacenter", w.Datacenter.ID, "location: de/fra")
	target("Lan", "1", "public: false, datacenterConfig: {}")
	target("IPBlock", w.Cloud.AddIPBlock("egress", "de/fra", 4).ID, "location: de/fra, size: 4")
	manifest := func(count int) string {
		return fmt.Sprintf(`apiVersion: k8s.ionoscloud.crossplane.io/v1alpha1
kind: NodePool
metadata: {name: %q, annotations: {poolwright.dev/via: Crossplane}}
spec:
  providerConfigRef: {name: %[3]q}
  forProvider: {name: workers, nodeCount: %[2]d, availabilityZone: AUTO, coresCount: 4, ramSize: 8192, storageType: SSD, storageSize: 100,
    clusterConfig: {clusterIdRef: {name: %[1]q}}, datacenterConfig: {datacenterIdSelector: {matchLabels: {of: %[1]q}}},
    lans: [{lanConfig: {lanIdRef: {name: %[1]q}}}], publicIpsConfigs: {ipsBlockConfigs: [{ipBlockIdRef: {name: %[1]q}, indexes: [1, 2, 3]}]}}
`, id, count, w.Crossplane.ProviderConfig)
	}
	w.Check(w.Crossplane.Create(t.Context(), "NodePool", manifest(1)))
	w.Must(0, rig.Line("wait --for=condition=ready -f", w.File(manifest(1))))
	w.Must(0, rig.Line("plan --detailed-exitcode -f", w.File(manifest(1))))
	w.Must(0, rig.Line("apply --yes -f", w.File(manifest(2))))
	if n := w.NodePool(name); len(n.Spec.ForProvider.PublicIPsConfigs.IPsBlockConfigs) != 1 || len(w.Pool(name).PublicIPs) != 3 {
		t.Errorf("the NodePool is %+v", n.Spec)
	}
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 2})
}
