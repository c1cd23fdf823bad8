package forecast

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// hazard is a random cluster and rollout.
type hazard struct {
	fixture
	*rand.Rand
	kind   rollout.Kind
	policy v1alpha1.RolloutPolicy
	expect rollout.Expectation
	// limits are the budgets as the design words them, worked out apart from the product's ledger.
	limits []limit
	// calm is set where nothing is drawn that kubectl could not drain without harm.
	calm bool
	// heartbeats is set where kubelets renew their Leases.
	heartbeats bool
	operators
}

type limit struct {
	name        string
	selects     func(map[string]string) bool
	total, most int
}

func (h *hazard) oneIn(n int) bool { return h.IntN(n) == 0 }

// trouble is oneIn for what a calm cluster does not have.
func (h *hazard) trouble(n int) bool { return h.oneIn(n) && !h.calm }

func newHazard(seed uint64) *hazard {
	h := &hazard{Rand: rand.New(rand.NewPCG(seed, 7)), kind: rollout.Update}
	h.fixture, h.calm, h.heartbeats = fixtureOf(3+h.IntN(10)), h.oneIn(3), !h.oneIn(4)
	for i := range h.Nodes() {
		h.editNode(h.Nodes()[i].Name, func(n *view.Node) {
			n.Labels = maps.Clone(n.Labels)
			if h.oneIn(3) {
				n.Labels["gpu"], n.Allocatable.Extended = "true", map[corev1.ResourceName]int64{gpu: 4}
			}
			n.Ready = !h.trouble(40)
		})
	}
	h.expect = []rollout.Expectation{rollout.ExpectExit, rollout.ExpectReboot, rollout.ExpectReplace, rollout.ExpectAlive}[h.IntN(4)]
	if (h.expect == rollout.ExpectReboot || h.expect == rollout.ExpectReplace) && h.oneIn(2) {
		h.withMachines()
	}
	if h.trouble(10) {
		h.kind = rollout.Remove
	}
	if h.oneIn(5) {
		h.HealthChecks[view.Key{Name: "workers"}] = view.HealthCheck{}
	}
	h.drawApps()
	h.drawBudgets()
	h.drawPolicy()
	h.drawOperators()
	h.drawData()
	return h
}

func (h *hazard) drawApps() {
	for i := range 1 + h.IntN(len(h.Nodes())) {
		var nodes []string
		for _, n := range h.Perm(len(h.Nodes()))[:1+h.IntN(3)] {
			nodes = append(nodes, h.Nodes()[n].Name)
		}
		name, edits := fmt.Sprintf("app%d", i), []func(*view.Pod){}
		for odds, edit := range []func(*view.Pod){5: apart, 6: stateful, 12: cpus(4), 30: protected, 40: bare, 50: func(p *view.Pod) { p.Ready, p.Failing = false, true }} {
			if edit != nil && (h.trouble(odds) || odds == 6 && h.calm && h.oneIn(odds)) {
				edits = append(edits, edit)
			}
		}
		if h.oneIn(6) {
			edits = append(edits, tolerant)
		}
		h.app(name, strings.Join(nodes, " "), edits...)
		switch {
		case h.trouble(25):
			h.budget(name, name, 0)
		case !h.oneIn(3):
			h.budget(name, name, 1+h.IntN(2))
		}
	}
}

func (h *hazard) limit(name string, stated intstr.IntOrString, selects func(map[string]string) bool) {
	l := limit{name: name, selects: selects}
	for _, node := range h.Nodes() {
		if selects(node.Labels) {
			l.total++
		}
	}
	if l.most, _ = intstr.GetScaledValueFromIntOrPercent(&stated, l.total, false); stated.Type == intstr.String {
		l.most = max(l.most, 1)
	}
	h.limits = append(h.limits, l)
}

func (h *hazard) drawLimit() intstr.IntOrString {
	if h.oneIn(2) {
		return intstr.FromString(fmt.Sprintf("%d%%", 10+h.IntN(60)))
	}
	return intstr.FromInt(1 + h.IntN(4))
}

func (h *hazard) drawBudgets() {
	has := func(key, value string) func(map[string]string) bool {
		return func(labels map[string]string) bool { return labels[key] == value }
	}
	all, stated := func(map[string]string) bool { return true }, false
	if !h.oneIn(4) {
		h.policy.MaxUnavailable, stated = new(h.drawLimit()), true
		h.limit("maxUnavailable", *h.policy.MaxUnavailable, all)
	}
	if h.oneIn(2) {
		each := h.drawLimit()
		h.policy.Budgets, stated = append(h.policy.Budgets, v1alpha1.Budget{Each: zoneLabel, MaxUnavailable: each}), true
		for _, zone := range []string{"z0", "z1", "z2"} {
			h.limit("zone "+zone, each, has(zoneLabel, zone))
		}
	}
	if h.oneIn(4) {
		h.UpdateConfig, stated = map[string]string{
			"zonecheck.json": `{"MaxUnavailablePercentage": 50, "NodeSelectorKey": "` + zoneLabel + `", "NodeSelectorValue": "z1"}`,
			"defaultcheck":   `{"MaxUnavailablePercentage": 40}`,
		}, true
		h.limit("zonecheck", intstr.FromString("50%"), has(zoneLabel, "z1"))
		h.limit("defaultcheck", intstr.FromString("40%"), func(labels map[string]string) bool { return labels[zoneLabel] != "z1" })
	}
	if !stated {
		h.limit("default", intstr.FromString("20%"), all)
	} else if h.oneIn(2) {
		gpus := intstr.FromInt(h.IntN(8)%4 + h.IntN(2))
		if h.calm {
			gpus.IntVal++
		}
		h.policy.Budgets = append(h.policy.Budgets, v1alpha1.Budget{Selector: "gpu=true", MaxUnavailable: gpus})
		h.limit("gpu", gpus, has("gpu", "true"))
	}
}

func (h *hazard) drawPolicy() {
	p, minute := &h.policy, &metav1.Duration{Duration: time.Minute}
	p.MaxFailures, p.DrainTimeout, p.UpdateTimeout = new(int32(1+h.IntN(3))), minute, minute
	if h.expect == rollout.ExpectAlive {
		p.UpdateTimeout = &metav1.Duration{Duration: 4 * time.Minute}
	}
	p.AllowPending, p.DeleteUnmanagedPods = h.oneIn(4), h.oneIn(2)
	p.OnDrainTimeout = []v1alpha1.DrainTimeoutAction{"", "", v1alpha1.DrainTimeoutHalt, v1alpha1.DrainTimeoutForce}[h.IntN(4)]
	if h.oneIn(3) {
		p.SingleReplica = v1alpha1.SingleReplicaSurge
	}
	if h.oneIn(5) {
		p.OneAtATime = zoneLabel
	}
	if h.oneIn(5) {
		p.Canary = &v1alpha1.Canary{Nodes: int32(1 + h.IntN(2)), Soak: metav1.Duration{Duration: 10 * time.Second}}
	}
	if h.oneIn(2) {
		p.WaitFor = &v1alpha1.WaitFor{Deadline: minute}
	}
	if h.oneIn(6) {
		p.LoadBalancerDelay = &metav1.Duration{Duration: 3 * time.Second}
	}
	if h.oneIn(6) {
		p.BeforeDrain, p.AfterUpdate = []v1alpha1.Hook{{Exec: "before"}}, []v1alpha1.Hook{{Exec: "after"}}
	}
	if h.oneIn(3) {
		p.MaxSurge = new(intstr.FromInt(1 + h.IntN(3)))
	}
}

// drawData adds what can be lost for good: a Job's attempts, and a local volume.
func (h *hazard) drawData() {
	if h.oneIn(4) {
		retries := 100
		if !h.calm {
			retries = h.IntN(3)
		}
		h.job("batch", h.someNode()+" "+h.someNode(), retries)
	}
	if h.trouble(6) {
		h.localVolume("disk", h.someNode())
		h.policy.DeleteLocalVolumes = h.oneIn(3)
	}
}

func (h *hazard) someNode() string { return h.Nodes()[h.IntN(len(h.Nodes()))].Name }
