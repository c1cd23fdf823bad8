package ionos_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/crossplane"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func TestUpdateKeepsWhatTheFileLeavesToIONOS(t *testing.T) {
	w := start(t)
	window := ionoscloud.Window{Day: "Saturday", Time: "23:30:00Z"}
	w.seed(properties{NodeCount: 1, ServerType: "VCPU", Window: window, K8sVersion: ionoscloud.NewVersion})
	spec := w.Spec(2)
	spec.IONOS.K8sVersion = ionoscloud.CurrentVersion
	w.apply(spec)
	if p := w.Pool(name); p.ServerType != "VCPU" || p.Window != window || p.K8sVersion != ionoscloud.NewVersion || !strings.Contains(w.Writes()[0].Body, "VCPU") {
		t.Errorf("the pool is %+v after %+v", p.Properties, w.Writes())
	}
	spec.IONOS.MaintenanceWindow = &v1alpha1.MaintenanceWindow{DayOfTheWeek: "Sunday", Time: "01:30:00+02:00"}
	w.apply(spec, "No changes.")
}

func TestEverySettingChangesInPlaceAndCanBeCleared(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1})
	block, spec := w.Cloud.AddIPBlock("egress", "de/fra", 3), w.Spec(1)
	i := spec.IONOS
	i.ServerType, i.Annotations, i.LANs = "VCPU", map[string]string{"note": "a b"}, []v1alpha1.IONOSLAN{{LAN: "backend", DHCP: new(false)}}
	i.MaintenanceWindow = &v1alpha1.MaintenanceWindow{DayOfTheWeek: "Monday", Time: "03:00:00"}
	i.PublicIPs = &v1alpha1.PublicIPs{Blocks: []v1alpha1.IPBlock{{Block: block.ID, Indexes: []int32{0, 2}}}}
	w.apply(spec, "IONOS may rebuild the nodes for ionos.lans")
	p := w.Pool(name)
	if p.ServerType != "VCPU" || p.Annotations["note"] != "a b" || len(p.LANs) != 1 || p.LANs[0].DHCP || p.Window.Day != "Monday" ||
		!slices.Equal(p.PublicIPs, []string{block.IPs[0], block.IPs[2]}) || len(w.Writes()) != 1 {
		t.Errorf("the pool is %+v after %+v", p.Properties, w.Writes())
	}
	w.apply(w.Spec(1))
	if p := w.Pool(name); len(p.Annotations)+len(p.LANs)+len(p.PublicIPs) > 0 {
		t.Errorf("the pool is still %+v", p.Properties)
	}
}

func TestShrinkDrainsWhateverLowersTheCount(t *testing.T) {
	for title, c := range map[string]struct {
		spec func(world) v1alpha1.PoolSpec
		want bounds
	}{
		"autoscaling off": {func(w world) v1alpha1.PoolSpec { return w.Spec(2) }, bounds{}},
		"lower bounds":    {func(w world) v1alpha1.PoolSpec { return w.autoscaled(1, 2) }, bounds{Min: 1, Max: 2}},
	} {
		t.Run(title, func(t *testing.T) {
			w := start(t)
			block := w.Cloud.AddIPBlock("egress", "de/fra", 6)
			w.seed(properties{NodeCount: 4, AutoScaling: bounds{Min: 4, Max: 5}, PublicIPs: block.IPs})
			w.Occupy("tenant", workload.Pod{}, w.Nodes(name)...)
			spec := c.spec(w)
			spec.IONOS.PublicIPs, spec.IONOS.K8sVersion = &v1alpha1.PublicIPs{IPs: block.IPs[:3]}, ionoscloud.NewVersion
			w.apply(spec)
			w.wantSize(2, c.want)
			w.wantCounts(ionoscloud.Counts{Removed: 2, Rebuilt: 2})
		})
	}
}

func TestUpgradeIsBlockedByABudgetThatIONOSWouldBreak(t *testing.T) {
	w := start(t, ionoscloud.Delays{Drain: 200 * time.Millisecond})
	w.seed(properties{NodeCount: 1})
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("payments", "0")))
	w.Occupy("payments", workload.Pod{}, w.Nodes(name)...)
	spec := w.Spec(1)
	spec.IONOS.K8sVersion = ionoscloud.NewVersion
	w.Must(3, w.on("apply --yes", spec), "default/payments", "onDrainTimeout: Force", "for only an hour")
	w.wantNoWrites()
	spec.Rollout = &v1alpha1.RolloutPolicy{OnDrainTimeout: v1alpha1.DrainTimeoutForce}
	if w.apply(spec); len(w.Cluster.Undrained()) != 1 {
		t.Errorf("IONOS deleted %v, want the guarded pod", w.Cluster.Undrained())
	}
}

func TestActiveThatLingersIsNotTakenForDone(t *testing.T) {
	w := start(t, ionoscloud.Delays{Linger: 400 * time.Millisecond})
	w.seed(properties{NodeCount: 3})
	spec := w.Spec(3)
	spec.IONOS.K8sVersion = ionoscloud.NewVersion
	// The second run has no memory of the write, and a clock that has run out.
	ctx, cut := rig.CutOff(t.Context())
	w.Cloud.Break(ionoscloud.Fault{Hits: ionoscloud.Call.Writes, OnHit: cut})
	w.Run(ctx, w.on("apply --yes", spec)...)
	w.Cloud.Break(ionoscloud.Fault{})
	w.apply(spec)
	if p := w.Pool(name); !p.Idle || slices.ContainsFunc(p.Nodes, func(n ionoscloud.Node) bool { return n.Outdated }) {
		t.Errorf("apply ended with the pool at %+v", p)
	}
	// A write that meets a lock which does not show yet is made later.
	w.Check(w.Cluster.EditPool(name, func(p *properties) { p.Window.Day = "Friday" }))
	spec.Size = new(int32(1))
	w.apply(spec)
	w.wantCounts(ionoscloud.Counts{Rebuilt: 3, Removed: 2})
}

func TestWaitsKnowEveryState(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1})
	for state := range strings.FieldsSeq("FAILED FAILED_UPDATING FAILED_DESTROYING FAILED_SUSPENDED FAILED_HIBERNATING FAILED_MAINTENANCE SUSPENDED HIBERNATING INACTIVE") {
		w.Check(w.Cluster.SetPoolState(name, state))
		w.Must(1, w.at("wait --for ready"), "IONOS reports it as "+state)
		w.Must(0, w.at("get pools"), "failed")
	}
	for state, text := range map[string]string{
		"DEPLOYING": "DEPLOYING", "UPDATING": "UPDATING", "BUSY": "BUSY", "MAINTENANCE": "MAINTENANCE", "UNKNOWN": "UNKNOWN",
		"DESTROYING": "to be created", "TERMINATED": "to be created",
	} {
		w.Check(w.Cluster.SetPoolState(name, state))
		running := w.Begin(t.Context(), w.at("wait --for ready")...)
		w.Await(running, text)
		w.Check(w.Cluster.SetPoolState(name, "AVAILABLE"))
		w.Finish(running)
	}
}

func TestChangeWaitsForALockedPoolAndABusyCluster(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 2})
	w.Check(w.Cluster.SetPoolState(name, "MAINTENANCE"))
	w.Cluster.SetState("UPDATING")
	running := w.Begin(t.Context(), w.at("scale --yes --size 1")...)
	w.Await(running, "pool workers, which is MAINTENANCE")
	if w.wantNoWrites(); slices.ContainsFunc(w.Nodes(name), func(node string) bool { return w.Node(node).Spec.Unschedulable }) {
		t.Error("a node was drained during IONOS's maintenance")
	}
	w.Check(w.Cluster.SetPoolState(name, "ACTIVE"))
	w.Await(running, "cluster production, which is UPDATING")
	w.Cluster.SetState("ACTIVE")
	w.Finish(running)
	w.wantCounts(ionoscloud.Counts{Removed: 1})
}

func TestFailedOperationEndsTheCommandAndCanBeRepeated(t *testing.T) {
	w := start(t)
	w.Seed(properties{Name: name, NodeCount: 1}, true)
	w.Cluster.SetQuirks(ionoscloud.Quirks{FailProvisioning: true})
	w.Must(1, w.at("roll --yes"), "FAILED_UPDATING")
	w.Cluster.SetQuirks(ionoscloud.Quirks{FailDestroying: true})
	w.Must(0, w.at("roll --yes"))
	w.Must(1, w.at("delete --yes"), "FAILED_DESTROYING")
	w.Cluster.SetQuirks(ionoscloud.Quirks{})
	w.Must(0, w.at("delete --yes"), "is gone")
}

func TestRollSurgesUnderItsBudget(t *testing.T) {
	for _, way := range []string{v1alpha1.ViaAPI, v1alpha1.ViaCrossplane} {
		t.Run(way, func(t *testing.T) {
			w := start(t, ionoscloud.Delays{Provision: 50 * time.Millisecond})
			w.Seed(properties{Name: name, NodeCount: 3}, true)
			if way == v1alpha1.ViaCrossplane {
				w.WithCrossplane(crossplane.Config{}).Own(name, "")
			}
			// The pods fill their nodes, so only a spare makes room for them.
			w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("tenant", "1")))
			w.Occupy("tenant", workload.Pod{CPU: "3"}, w.Nodes(name)...)
			spec := w.Spec(3)
			w.Must(3, w.on("roll --dry-run", spec), "fits on no other node")
			spec.Rollout = &v1alpha1.RolloutPolicy{MaxUnavailable: new(intstr.FromInt32(1)), MaxSurge: new(intstr.FromInt32(1))}
			watcher, err := witness.Start(t.Context(), w.Plane.Client, witness.Options{Budgets: []witness.Budget{{Name: "pool", Limit: 1}}})
			w.Check(err)
			w.Must(0, w.on("roll --yes", spec))
			report, err := watcher.Stop(t.Context())
			if w.Check(err); len(report.Violations()) > 0 {
				t.Error(report.Violations())
			}
			w.Must(0, w.on("wait --for updated", spec))
			w.Must(0, w.on("plan --detailed-exitcode", spec))
			w.wantSize(3, bounds{})
			w.wantCounts(ionoscloud.Counts{Nodes: 1, Rebuilt: 2, Removed: 1})
		})
	}
}

func TestSurgeStaysWithinThePublicAddresses(t *testing.T) {
	w := start(t)
	w.Seed(properties{Name: name, NodeCount: 2, PublicIPs: w.Cloud.AddIPBlock("egress", "de/fra", 3).IPs}, false)
	spec := w.Spec(2)
	spec.Rollout = &v1alpha1.RolloutPolicy{MaxSurge: new(intstr.FromInt32(1))}
	w.Must(0, w.on("roll --yes --node "+w.Nodes(name)[0], spec), "the list of public IPs is full")
	w.wantCounts(ionoscloud.Counts{Rebuilt: 1})
}

func TestProtectionHoldsWithNoFileAndAgainstReplacement(t *testing.T) {
	w := start(t)
	spec := w.Spec(1)
	spec.DeletionProtection = true
	w.apply(spec)
	w.Must(1, w.at("delete --yes"), "protected from deletion")
	spec.Replaces = name
	w.Must(1, rig.Line("apply --yes -f", w.PoolFile("next", spec)), "protected from deletion")
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 1})
}

func TestReplacementIsReviewedSavedAndAwaited(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1, Labels: map[string]string{"team": "data"}})
	w.Occupy("tenant", workload.Pod{NodeSelector: map[string]string{"team": "data"}}, w.Nodes(name)...)
	spec := w.Spec(1)
	spec.Replaces, spec.Labels, spec.IONOS.CoresCount = name, map[string]string{"team": "data"}, 8
	file, saved := w.PoolFile("next", spec), w.File("")
	w.Must(1, append(w.on("plan", w.Spec(1)), "-f", file), "which the files describe too")
	w.Must(0, rig.Line("plan -f", file, "--out", saved), "+ pool next", "- pool workers", "only once its successor is usable: next")
	synced := w.Begin(t.Context(), rig.Line("wait --for synced -f", file)...)
	if result := w.Must(0, rig.Line("apply --yes --plan", saved), "Pool workers on cluster production is gone"); strings.Contains(result.Out, "nodepool-name") {
		t.Errorf("the placement names the pool, though its labels tell it apart:\n%s", result.Out)
	}
	w.Finish(synced)
	w.Must(0, rig.Line("apply --yes --plan", saved), "there is none to delete")
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 1, Removed: 1})
	w.seed(properties{NodeCount: 1})
	w.Must(1, rig.Line("apply --yes --plan", saved), "the plan is stale")
}

func TestReplacementThatThePodsCannotUseKeepsBothPools(t *testing.T) {
	w := start(t)
	team := map[string]string{"team": "data"}
	w.seed(properties{NodeCount: 2, Labels: team})
	w.Occupy("tenant", workload.Pod{NodeSelector: team}, w.Nodes(name)...)
	spec := w.Spec(1)
	spec.Replaces = name
	w.Must(3, rig.Line("apply --yes -f", w.PoolFile("next", spec)), "the same holds for 1 more of Deployment default/tenant", "fits on no other node")
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 1})
	if slices.ContainsFunc(w.Nodes(name), func(node string) bool { return w.Node(node).Spec.Unschedulable }) {
		t.Error("a node of the old pool is cordoned")
	}
	spec.Labels = team
	w.Must(0, rig.Line("apply --yes -f", w.PoolFile("next", spec)), "Pool workers on cluster production is gone")
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 1, Removed: 2})
}

func TestReplacementResumesWhileItsNodesAreStillToCome(t *testing.T) {
	w := start(t, ionoscloud.Delays{Provision: 2 * time.Second})
	w.seed(properties{NodeCount: 1})
	w.Occupy("tenant", workload.Pod{}, w.Nodes(name)...)
	spec := w.autoscaled(1, 2)
	spec.Replaces = name
	line := rig.Line("apply --yes -f", w.PoolFile("next", spec))
	ctx, cut := rig.CutOff(t.Context())
	w.Cloud.Break(ionoscloud.Fault{Hits: ionoscloud.Call.Writes, OnHit: cut})
	w.Run(ctx, line...)
	w.Cloud.Break(ionoscloud.Fault{})
	w.Must(0, line, "Pool workers on cluster production is gone")
	w.wantCounts(ionoscloud.Counts{Pools: 1, Nodes: 1, Removed: 1})
}

// IONOS may rebuild the nodes for a LAN, and deletes the pods that a budget still holds after an hour.
func TestEditThatMayRebuildIsBlockedAsAnUpgradeIs(t *testing.T) {
	w := start(t)
	w.seed(properties{NodeCount: 1})
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("db", "0")))
	w.Occupy("db", workload.Pod{}, w.Nodes(name)...)
	spec := w.Spec(1)
	spec.IONOS.LANs = []v1alpha1.IONOSLAN{{LAN: "backend"}}
	w.Must(3, w.on("apply --yes", spec), "default/db")
	w.wantNoWrites()
}
