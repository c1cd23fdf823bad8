package operator_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

var tolerateAll = []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists}, {Key: "wallaroo.ai/pipelines", Operator: corev1.TolerationOpExists}}

func updated(s v1alpha1.PoolStatus) bool {
	return s.Outdated == 0 && meta.IsStatusConditionTrue(s.Conditions, "Ready")
}

func writesIn(calls witness.Calls) witness.Calls {
	maps.DeleteFunc(calls, func(call string, _ int) bool {
		return slices.Contains([]string{"get", "list", "watch"}, strings.Fields(call)[0])
	})
	return calls
}

func TestDriftIsRepairedAndRestCausesNoWriteEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	first := d.start()
	spec := w.Spec(2, w.Zones[0])
	spec.Labels = map[string]string{"team": "web"}
	d.apply("web", spec)
	d.ready("web", 2)
	d.measures(first, `poolwright_pool_nodes{phase="usable",pool="web",NS} 2`)

	w.Check(w.Cluster.EditPool("web", func(p *ibmcloud.Pool) { p.Labels = map[string]string{"team": "other"} }))
	w.Eventually("the label's return", func() bool { p, _ := w.Cluster.Pool("web"); return p.Labels["team"] == "web" })
	passes(w, 1)
	d.ready("web", 2)

	before, _ := d.pool("web")
	writes := len(w.Writes())
	count, err := witness.Count(w.Plane.AuditLog)
	d.Check(err)
	d.Check(first.Process.Signal(syscall.SIGTERM))
	if err := first.Wait(); err != nil {
		t.Errorf("told to stop, it ended with %v", err)
	}
	second := d.start()
	passes(w, 2)
	calls, err := count()
	d.Check(err)
	if after, _ := d.pool("web"); after.ResourceVersion != before.ResourceVersion || len(w.Writes()) != writes || calls.Total() == 0 || len(writesIn(calls)) > 0 {
		t.Errorf("at rest it wrote %v to IBM and %v to the cluster, and the status went from %+v to %+v", w.Writes()[writes:], calls, before.Status, after.Status)
	}
	if d.get(second.health, "/healthz") != "ok" {
		t.Error("it is not healthy")
	}
	for line := range strings.Lines(first.said()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, w.Cloud.APIKey()) {
			t.Errorf("it logged %s", line)
		}
	}
}

func TestStuckPoolsDelayNoOther(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	// More calls hang than there are reconcilers.
	const stuck = 6
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.Delay, Route: "createWorkerPool", Times: stuck, OnHit: func() { <-t.Context().Done() }})
	d.start()
	for i := range stuck {
		d.apply(fmt.Sprint("stuck", i), w.Spec(1, w.Zones[0]))
	}
	w.Eventually("the calls that hang", func() bool { return len(w.Writes()) == stuck })
	d.apply("web", w.Spec(1, w.Zones[0]))
	d.ready("web", 1)
	if counts := w.Cluster.Counts(); counts.Pools != stuck+1 || counts.Zones != 1 {
		t.Errorf("IBM counts %+v, so the others were not stuck", counts)
	}
}

func TestUpdateWaitsForAPolicyAndItsWindowAndYieldsToAShrink(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.Classic, ibmcloud.Delays{Reload: time.Second})
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 3, Zones: w.Zones[:1], Outdated: true})
	operator := d.start()
	d.apply("web", w.Spec(3, w.Zones[0]))
	d.ready("web", 3)
	passes(w, 1)

	window := func(from time.Duration) string {
		return fmt.Sprintf(`{"rollout":{"windows":[{"start":%q,"duration":"2h"}]}}`, time.Now().UTC().Add(from).Format("15:04"))
	}
	d.patch("web", window(6*time.Hour))
	status := d.until("web", "the next window", func(s v1alpha1.PoolStatus) bool { return strings.Contains(s.Waiting, "the next window") })
	if status.Outdated != 3 || !meta.IsStatusConditionTrue(status.Conditions, "Ready") || len(w.Writes()) > 0 {
		t.Fatalf("outside its window it wrote %v, and shows %+v", w.Writes(), status)
	}
	d.kubectl("patch pool web --type merge -p", strings.Replace(`{"spec":`+window(-time.Hour)+`}`, `{"rollout"`, `{"size":2,"rollout"`, 1))
	d.measures(operator, `poolwright_pool_budget_limit{`)
	d.until("web", "the update's end", updated)
	if counts := w.Cluster.Counts(); counts != (ibmcloud.Counts{Updates: 2, Removed: 1}) {
		t.Errorf("IBM counts %+v, want the shrink first", counts)
	}
}

func TestFailedUpdateStaysHaltedUntilAPersonResumesIt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.Classic, ibmcloud.Delays{})
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 2, Zones: w.Zones[:1], Outdated: true})
	w.Cluster.SetQuirks(ibmcloud.Quirks{FailReloads: 1})
	d.start()
	spec := w.Spec(2, w.Zones[0])
	spec.Rollout = &v1alpha1.RolloutPolicy{}
	d.apply("web", spec)
	d.await("web", "Stalled", "Halted", "rollout resume")
	passes(w, 2)
	if updates := w.Cluster.Counts().Updates; updates != 1 {
		t.Fatalf("IBM was asked for %d updates, though the first failed", updates)
	}
	w.Must(0, rig.Line("rollout resume"))
	d.until("web", "the update's end", updated)
}

func TestFailedWorkerIsNoErrorOfTheProvider(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	w.Cluster.SetQuirks(ibmcloud.Quirks{FailProvisioning: 1})
	operator := d.start()
	d.apply("web", w.Spec(1, w.Zones[0]))
	d.await("web", "Ready", "FailedNodes", "roll --node")
	before, _ := d.pool("web")
	passes(w, 2)
	if after, _ := d.pool("web"); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the status went from %+v to %+v", before.Status, after.Status)
	}
	d.measures(operator, `errors_total{provider="ibm"} 0`)
}

func TestDriftIsRepairedWhileARolloutIsPaused(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.Classic, ibmcloud.Delays{})
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 2, Zones: w.Zones[:1], Outdated: true})
	d.start()
	spec := w.Spec(2, w.Zones[0])
	spec.Labels = map[string]string{"team": "web"}
	spec.Rollout = &v1alpha1.RolloutPolicy{Canary: &v1alpha1.Canary{Nodes: 1, Soak: metav1.Duration{Duration: time.Hour}}}
	d.apply("web", spec)
	d.until("web", "the soak", func(s v1alpha1.PoolStatus) bool { return strings.Contains(s.Waiting, "soak") })
	w.Must(0, rig.Line("rollout pause"))
	d.until("web", "the pause", func(s v1alpha1.PoolStatus) bool { return strings.Contains(s.Waiting, "poolwright rollout resume") })
	w.Check(w.Cluster.EditPool("web", func(p *ibmcloud.Pool) { p.Labels = map[string]string{"team": "other"} }))
	w.Eventually("the label's return", func() bool { p, _ := w.Cluster.Pool("web"); return p.Labels["team"] == "web" })
	if updates := w.Cluster.Counts().Updates; updates != 1 {
		t.Errorf("IBM was asked for %d updates", updates)
	}
}

func TestBlockedShrinkNamesItsBlockerAndGoesOnOnceThatIsGone(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 2, Zones: w.Zones[:1]})
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("shop", "0")))
	w.Check(workload.Settle(t.Context(), w.Plane.Client))
	operator := d.start()
	d.apply("web", w.Spec(1, w.Zones[0]))
	blockers := d.await("web", "Stalled", "Blocked", "default/shop").Blockers
	if len(blockers) != 1 || blockers[0].Object != "default/shop" || len(w.Writes()) > 0 {
		t.Fatalf("the blockers are %+v, and IBM got %v", blockers, w.Writes())
	}
	d.measures(operator, `poolwright_pool_blockers{pool="web",NS,reason="`+blockers[0].Reason+`"} 1`)
	d.run("--kubeconfig "+w.Plane.Kubeconfig+" delete pdb", "shop")
	d.ready("web", 1)
	if p, _ := d.pool("web"); len(p.Status.Blockers) > 0 || meta.FindStatusCondition(p.Status.Conditions, "Stalled") != nil {
		t.Errorf("the status still shows %+v", p.Status)
	}
	d.wantDrained(w.Cluster.Undrained())
}

func TestPlanShowsTheRolloutThatTheOperatorBeginsAfterAnEdit(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 3, Zones: w.Zones[:1], Outdated: true})
	nodes, spec := w.Nodes("web"), w.Spec(3, w.Zones[0])
	plan := func(flags ...string) []string {
		return append(rig.Line("plan --detailed-exitcode -f", w.PoolFile("web", spec)), flags...)
	}
	w.Must(0, plan("--allow-pending"), "No changes.")

	spec.Rollout = &v1alpha1.RolloutPolicy{}
	w.Must(2, plan(), append([]string{"the operator rolls 3 outdated nodes", "drains and replaces", "3 nodes for the operator to roll"}, nodes...)...)
	w.Must(0, rig.Line("apply -f", w.PoolFile("web", spec)), "apply leaves that to roll")

	// The node that a shrink takes is not rolled, and what blocks the rollout does not block the plan.
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.BarePod("bare", workload.Pod{Node: nodes[0]})))
	w.Must(2, plan("--delete-unmanaged-pods"), "it would stop, since", "default/bare")
	w.Check(w.Plane.Client.CoreV1().Pods("default").Delete(t.Context(), "bare", *metav1.NewDeleteOptions(0)))
	spec.Size = new(int32(2))
	var shown struct {
		Clusters []struct {
			Pools []struct{ OperatorRollout struct{ Machines []string } }
		}
	}
	w.Check(json.Unmarshal([]byte(w.Must(2, plan("-o", "json")).Out), &shown))
	if len(w.Writes()) > 0 {
		t.Fatalf("IBM got %v", w.Writes())
	}

	d.start()
	d.apply("web", spec)
	d.until("web", "the update's end", updated)
	if foreseen := shown.Clusters[0].Pools[0].OperatorRollout.Machines; len(foreseen) != 2 || w.Cluster.Counts().Replaces != 2 {
		t.Errorf("the plan showed %v, and IBM counts %+v", foreseen, w.Cluster.Counts())
	}
	w.Must(0, plan(), "No changes.")
}
