package operator

import (
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
)

var (
	conditionMetric   = describe("condition", "1 if the Pool's condition is True, else 0.", "type", "reason")
	nodesMetric       = describe("nodes", "Nodes by phase: those of a rollout while one runs, else usable and unusable.", "phase")
	outdatedMetric    = describe("outdated_nodes", "Nodes that a rollout would update.")
	budgetDownMetric  = describe("budget_down", "Nodes that count as down in a budget, during a drain or a rollout.", "budget")
	budgetLimitMetric = describe("budget_limit", "Nodes that a budget allows to be down, during a drain or a rollout.", "budget")
	blockersMetric    = describe("blockers", "Things that keep nodes from being drained.", "reason")
	blockEndMetric    = describe("block_end_seconds", "Time until the pool's reservation ends; 0 once it has.", "reservation")
)

// The labels are not called namespace, which Prometheus sets to the operator's own.
func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("poolwright_pool_"+name, help, append([]string{"pool_namespace", "pool"}, labels...), nil)
}

func newFailureCounter(providers ...string) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "poolwright_provider_errors_total", Help: "Passes over a pool that ended in an error of its provider or its cluster.",
	}, []string{"provider"})
	for _, name := range providers {
		counter.WithLabelValues(name) // A first error shows as an increase only after a zero.
	}
	return counter
}

// collector reads the workers' reports at each scrape, so a deleted Pool leaves no series behind.
type collector struct{ *poolController }

// Describe implements prometheus.Collector.
func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{conditionMetric, nodesMetric, outdatedMetric, budgetDownMetric, budgetLimitMetric, blockersMetric, blockEndMetric} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, w := range c.all() {
		r := w.latest()
		emit := func(d *prometheus.Desc, value int, labels ...string) {
			if metric, err := prometheus.NewConstMetric(d, prometheus.GaugeValue, float64(value), append([]string{w.name.Namespace, w.name.Name}, labels...)...); err == nil {
				out <- metric
			}
		}
		for kind, v := range map[string]condition{v1alpha1.ConditionReady: r.ready, v1alpha1.ConditionSynced: r.synced, v1alpha1.ConditionStalled: r.stall} {
			emit(conditionMetric, map[metav1.ConditionStatus]int{metav1.ConditionTrue: 1}[v.status], kind, v.reason)
		}
		for phase, count := range r.phases {
			emit(nodesMetric, count, phase)
		}
		emit(outdatedMetric, r.outdated)
		// Two budgets may have one name, and two series may not.
		shown := map[string]bool{}
		for _, budget := range r.budgets {
			if !shown[budget.Name] {
				shown[budget.Name] = true
				emit(budgetDownMetric, budget.Down, budget.Name)
				emit(budgetLimitMetric, budget.Limit, budget.Name)
			}
		}
		for reason, count := range r.blockersByReason {
			emit(blockersMetric, count, reason)
		}
		if !r.end.IsZero() {
			emit(blockEndMetric, int(max(-c.Clock.Since(r.end), 0).Seconds()), r.reservation.ID)
		}
	}
}
