package ionos_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/test/rig"
)

// Each test here answers one report by users of IONOS's other tools.

// terraform-provider-ionoscloud 363
func TestUpgradeKeepsTheAutoscalersCount(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 3, AutoScaling: bounds{Min: 1, Max: 5}})
	spec := w.autoscaled(1, 5)
	spec.IONOS.K8sVersion = ionoscloud.NewVersion
	w.apply(spec, "for only an hour", "the provider itself drains and updates", "Forecast for the rollout")
	w.wantSize(3, bounds{Min: 1, Max: 5})
	w.wantCounts(ionoscloud.Counts{Rebuilt: 3})
}

// crossplane-provider-ionoscloud 296
func TestCountWithinBoundsIsNoDrift(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1, AutoScaling: bounds{Min: 1, Max: 5}})
	w.edit(func(p *properties) { p.NodeCount = 4 })
	w.apply(w.autoscaled(1, 5), "No changes.")
	w.Must(1, w.at("scale --yes --size 2"), "the cluster autoscaler sizes it")
	w.wantNoWrites()
}

// terraform-provider-ionoscloud 523
func TestHigherMinimumMovesTheCountInOneWrite(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1, AutoScaling: bounds{Min: 1, Max: 2}})
	w.apply(w.autoscaled(3, 4), "size: 1 → 3")
	if w.wantSize(3, bounds{Min: 3, Max: 4}); len(w.Writes()) != 1 {
		t.Errorf("IONOS got %+v, want one write", w.Writes())
	}
}

// terraform-provider-ionoscloud 71
func TestHardwareEditShowsTheReplacementToWrite(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1})
	w.Cloud.AddDatacenter("berlin", "de/txl")
	for field, edit := range fixedFields() {
		spec := w.Spec(1)
		edit(spec.IONOS)
		w.Must(1, w.on("apply --yes", spec), "! ionos."+field, "cannot change in place", "metadata.name: workers-2", "spec.replaces: workers")
	}
	w.wantNoWrites()
}

func fixedFields() map[string]func(*v1alpha1.IONOSPool) {
	return map[string]func(*v1alpha1.IONOSPool){
		"coresCount":       func(p *v1alpha1.IONOSPool) { p.CoresCount = 8 },
		"ramSize":          func(p *v1alpha1.IONOSPool) { p.RAMSize = 4096 },
		"storageType":      func(p *v1alpha1.IONOSPool) { p.StorageType = "HDD" },
		"storageSize":      func(p *v1alpha1.IONOSPool) { p.StorageSize = 200 },
		"availabilityZone": func(p *v1alpha1.IONOSPool) { p.AvailabilityZone = "ZONE_2" },
		"cpuFamily":        func(p *v1alpha1.IONOSPool) { p.CPUFamily = ionoscloud.OtherCPUFamily },
		"datacenter":       func(p *v1alpha1.IONOSPool) { p.Datacenter = "berlin" },
	}
}

// module-ansible 44
func TestRerunCreatesNothingAndAnotherPoolCannotTakeItsAddresses(t *testing.T) {
	w := start(t)
	w.Cloud.AddIPBlock("egress", "de/fra", 2)
	spec := w.Spec(1)
	spec.IONOS.PublicIPs = &v1alpha1.PublicIPs{Blocks: []v1alpha1.IPBlock{{Block: "egress"}}}
	w.apply(spec)
	w.apply(spec, "No changes.")
	w.Must(1, rig.Line("apply --yes -f", w.PoolFile("second", spec)), "is in use by pool workers")
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 1})
}

// ionosctl 164
func TestWriteKeepsLabelsThatItDoesNotChange(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1, Labels: map[string]string{"first": "1"}, Annotations: map[string]string{"note": "kept"}})
	w.Must(0, w.at("scale --yes --size 2"))
	// Someone adds a label after the last look, and before the read that the write is built from.
	added := false
	w.Cloud.Break(ionoscloud.Fault{Status: 503, OnHit: func() { w.edit(func(p *properties) { p.Labels["theirs"] = "3" }) }, Hits: func(c ionoscloud.Call) bool {
		hit := !added && strings.Count(c.Path, "/") == 4 && !c.Writes()
		added = added || hit
		return hit
	}})
	spec := w.Spec(2)
	spec.Labels, spec.IONOS.Annotations = map[string]string{"first": "1", "second": "2"}, map[string]string{"note": "kept"}
	w.Must(1, w.on("apply --yes", spec), "changed meanwhile")
	if p, want := w.Pool(name), map[string]string{"first": "1", "second": "2", "theirs": "3"}; !maps.Equal(p.Labels, want) || p.Annotations["note"] != "kept" {
		t.Errorf("the pool has labels %v and annotations %v, want %v and the note", p.Labels, p.Annotations, want)
	}
}

// terraform-provider-ionoscloud 225
func TestTaintsAreSetAtCreationAndConfirmed(t *testing.T) {
	w := start(t)
	spec := w.Spec(1)
	spec.Taints = []v1alpha1.Taint{{Key: "infra", Effect: corev1.TaintEffectNoSchedule}}
	w.apply(spec)
	if writes := w.Writes(); len(writes) != 1 || !strings.Contains(writes[0].Body, `"key":"infra"`) {
		t.Errorf("IONOS got %+v, want the taint in the one call that creates", writes)
	}
	if !slices.ContainsFunc(w.Node(w.Nodes(name)[0]).Spec.Taints, func(t corev1.Taint) bool { return t.Key == "infra" }) {
		t.Error("the Node lacks the taint")
	}
	w.Cluster.SetQuirks(ionoscloud.Quirks{IgnoreTaints: true})
	w.Must(1, rig.Line("apply --yes -f", w.PoolFile("second", spec)), "did not keep its taints")
}

// terraform-provider-ionoscloud 217
func TestVersionThatIsNotViableListsThoseThatAre(t *testing.T) {
	w := start(t)
	spec := w.Spec(1)
	spec.IONOS.K8sVersion = "1.20.10"
	w.Must(1, w.on("apply --yes", spec), "cannot run 1.20.10; use one of 1.32.7, 1.33.3, 1.33.6")
	w.wantNoWrites()
}

// crossplane-provider-ionoscloud 255
func TestUnsetFieldsAreNotSent(t *testing.T) {
	w := start(t)
	spec := w.Spec(1)
	spec.IONOS.LANs = []v1alpha1.IONOSLAN{{LAN: "backend", Datacenter: "frankfurt"}}
	w.apply(spec)
	body := w.Writes()[0].Body
	if !strings.Contains(body, `"lans":[{"dhcp":true,"id":1}]`) {
		t.Errorf("the LAN is not sent as its id with DHCP alone: %s", body)
	}
	for _, unset := range []string{`""`, "null", "cpuFamily", "k8sVersion", "autoScaling", "maintenanceWindow", "publicIps", "taints"} {
		if strings.Contains(body, unset) {
			t.Errorf("the request holds %s: %s", unset, body)
		}
	}
}

// module-ansible 53
func TestUpdateThatIONOSSkipsIsAnError(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1})
	w.Cluster.SetQuirks(ionoscloud.Quirks{IgnoreLabelUpdates: true})
	spec := w.autoscaled(1, 2)
	spec.Labels = map[string]string{"team": "data"}
	w.Must(1, w.on("apply --yes", spec), "IONOS accepted the change and did not keep its labels")
	w.Cluster.SetQuirks(ionoscloud.Quirks{})
	w.apply(spec)
	if w.wantSize(1, bounds{Min: 1, Max: 2}); w.Pool(name).Labels["team"] != "data" {
		t.Error("the pool lacks its label")
	}
}
