package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

const zoneLabel = corev1.LabelTopologyZone

func zone(name string, limit int) witness.Budget {
	return witness.Budget{Name: name, Selector: zoneLabel + "=" + name, Limit: limit}
}

func TestEveryBudgetHoldsAtOnceAndIsUsedInFull(t *testing.T) {
	r := newRig(t, 12)
	r.kubectl("label", "node", "n-1", "n-2", "n-3", "gpu=true")
	r.create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ibm-cluster-update-configuration"},
		Data: map[string]string{
			"zonecheck.json":    `{"MaxUnavailablePercentage": 25, "NodeSelectorKey": "` + zoneLabel + `", "NodeSelectorValue": "zone-a"}`,
			"defaultcheck.json": `{"MaxUnavailablePercentage": 50}`,
		},
	}, workload.DaemonSet("agent", workload.Pod{}), workload.Deployment("web", 24, workload.Pod{}), workload.PDB("web", "25%"))
	judge := r.watch(4, zone("zone-a", 1), zone("zone-b", 2), zone("zone-c", 2), witness.Budget{Name: "gpu", Selector: "gpu=true", Limit: 1})
	r.write("hold", "")
	p := r.rollWith("budgets:\n- {selector: gpu=true, maxUnavailable: 1}\n- {each: "+zoneLabel+", maxUnavailable: 50%}\n", "--max-unavailable", "4")
	r.untilUpdating(4)
	r.remove("hold")
	p.exits(0, "Rolled 12 of 12 nodes")
	if report := judge(); report.PeakDown != 4 || len(r.updated()) != 12 {
		t.Errorf("peak down is %d and %d commands ran, want 4 and 12", report.PeakDown, len(r.updated()))
	}
}

// One update lasts until all the others are done, which they can only be if each free slot is filled.
func TestNoSlotStaysIdleWhileANodeCouldStart(t *testing.T) {
	r := newRig(t, 9)
	r.create(workload.Deployment("web", 18, workload.Pod{}))
	judge := r.watch(3)
	r.write("hold", "")
	p := r.roll("--max-unavailable", "3", "--exec",
		`echo "$POOLWRIGHT_NODE" >>updated; for slow in a b; do if mkdir $slow; then while [ -e hold ]; do sleep 0.05; done; break; fi; done`)
	r.untilUpdating(9)
	r.remove("hold")
	p.exits(0)
	report := judge()
	for i, turn := range report.Turns[2:] {
		down := 0
		for _, other := range report.Turns {
			if !other.Cordoned.After(turn.Cordoned) && other.GivenBack.After(turn.Cordoned) {
				down++
			}
		}
		if down != 3 {
			t.Errorf("start %d, of %s, left only %d of 3 slots in use", i+3, turn.Node, down)
		}
	}
	t.Logf("a slot was free for at most %s", report.LongestIdle)
}

func TestNodesThatShareAStrictBudgetDoNotDrainTogether(t *testing.T) {
	r := newRig(t, 6)
	r.create(workload.Nodes("spare", 1, nil)...)
	for app, nodes := range map[string]string{"db": "n-1 n-2", "queue": "n-3 n-4", "cache": "n-5 n-6"} {
		r.place(app, nodes, workload.Pod{Start: time.Second})
		r.create(workload.PDB(app, "1"))
	}
	judge := r.watch(3)
	r.write("hold", "")
	p := r.roll("--max-unavailable", "3")
	r.untilUpdating(3)
	first := r.updated()
	r.remove("hold")
	p.exits(0)
	judge()
	for _, pair := range [][2]string{{"n-1", "n-2"}, {"n-3", "n-4"}, {"n-5", "n-6"}} {
		if slices.Contains(first, pair[0]) == slices.Contains(first, pair[1]) {
			t.Errorf("the first nodes are %v, want exactly one of %v", first, pair)
		}
	}
}

func TestPodsAreSteeredToUpdatedNodes(t *testing.T) {
	r := newRig(t, 6)
	r.place("web", strings.Repeat("n-1 n-2 n-3 n-4 n-5 n-6 ", 4), workload.Pod{})
	judge := r.watch(1)
	r.roll("--exec", "sleep 0.3").exits(0)
	// Only the first node's four pods have no updated node to go to.
	if report := judge(); report.Evictions != 24+4 {
		t.Errorf("%d evictions for 24 pods, want 28", report.Evictions)
	}
}

func TestOneZoneIsFinishedBeforeTheNext(t *testing.T) {
	r := newRig(t, 9)
	judge := r.watch(3)
	r.rollWith("oneAtATime: "+zoneLabel, "--max-unavailable", "5").exits(0)
	var zones []string
	for _, turn := range judge().Turns {
		zones = append(zones, r.node(turn.Node).Labels[zoneLabel])
	}
	if runs := slices.Compact(slices.Clone(zones)); len(zones) != 9 || len(runs) != 3 {
		t.Errorf("nodes started in the zones %v, want three of each in a row", zones)
	}
}

func TestControlPlaneNodesGoFirstAndSingly(t *testing.T) {
	r := newRig(t, 6)
	r.kubectl("label", "node", "n-5", "n-6", "node-role.kubernetes.io/control-plane=")
	judge := r.watch(4, witness.Budget{Name: "control plane", Selector: "node-role.kubernetes.io/control-plane", Limit: 1})
	r.roll("--max-unavailable", "100%").exits(0)
	judge()
	if order := r.updated(); !slices.Equal(order[:2], []string{"n-5", "n-6"}) {
		t.Errorf("the order is %v, want n-5 and n-6 first", order)
	}
}

func TestNodeThatIsDownAlreadyGoesFirstAndNeedsNoBudget(t *testing.T) {
	r := newRig(t, 3)
	r.must(machine.PowerOff(r.ctx, r.Client, "n-3"))
	judge := r.watch(1)
	p := r.roll().says("node n-3 to be Ready")
	r.expectUpdated("n-3")
	r.must(machine.Boot(r.ctx, r.Client, "n-3"))
	p.exits(0)
	judge()
	r.expectUpdated("n-1 n-2 n-3")
}

func TestMalformedUpdateConfigWarnsAndHoldsTwentyPercent(t *testing.T) {
	r := newRig(t, 10)
	r.create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ibm-cluster-update-configuration"},
		Data:       map[string]string{"zonecheck.json": `{"MaxUnavailablePercentage": `, "defaultcheck.json": `{"MaxUnavailablePercentage": 100}`},
	})
	judge := r.watch(2)
	r.roll("--dry-run").exits(0, "zonecheck.json: not a JSON object")
	r.roll("--max-unavailable", "100%").exits(0, "zonecheck.json: not a JSON object")
	judge()
	if events := r.kubectl("get", "events", "-n", "kube-system", "--field-selector", "type=Warning,involvedObject.kind=ConfigMap"); !strings.Contains(events, "zonecheck.json") {
		t.Errorf("no Warning Event names the entry:\n%s", events)
	}
}

func TestOutsideItsWindowARolloutSaysWhenTheNextOpens(t *testing.T) {
	r := newRig(t, 2)
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	r.must(err)
	opens := time.Now().In(tokyo).Add(3 * time.Hour).Truncate(time.Minute)
	window := "windows: [{start: '" + opens.Format("15:04") + "', timeZone: Asia/Tokyo, duration: "
	r.rollWith(window+"1h}]").exits(4, "The next window opens "+opens.Format("Mon 2 Jan 2006 15:04:05 JST"))
	r.expectUpdated("")
	// Yesterday's window is still open if it is long enough.
	r.rollWith(window + "23h}]").exits(0)
	r.expectUpdated("n-1 n-2")
}
