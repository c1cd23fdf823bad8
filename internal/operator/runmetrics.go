package operator

import (
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
)

var (
	runConditionMetric = describeRun("condition", "1 if the Rollout's condition is True, else 0.", "type", "reason")
	runNodesMetric     = describeRun("nodes", "Nodes of the latest run that are done, and that are left.", "phase")
	runClustersMetric  = describeRun("clusters", "Clusters of the latest run by phase.", "phase")
	runBlockersMetric  = describeRun("blockers", "Things that keep nodes from being drained, of those in the status.", "reason")
	runFinishedMetric  = describeRun("finished_timestamp_seconds", "When the latest run ended; absent while it is unfinished.")
	runNextMetric      = describeRun("next_run_timestamp_seconds", "The schedule's next time.")
)

func describeRun(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("poolwright_rollout_"+name, help, append([]string{"rollout_namespace", "rollout"}, labels...), nil)
}

// runCollector is collector for Rollouts.
type runCollector struct{ *runController }

// Describe implements prometheus.Collector.
func (runCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{runConditionMetric, runNodesMetric, runClustersMetric, runBlockersMetric, runFinishedMetric, runNextMetric} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (c runCollector) Collect(out chan<- prometheus.Metric) {
	for _, w := range c.all() {
		r, rollout := w.latest(), w.current()
		emit := func(d *prometheus.Desc, value int64, labels ...string) {
			if metric, err := prometheus.NewConstMetric(d, prometheus.GaugeValue, float64(value), append([]string{rollout.Namespace, rollout.Name}, labels...)...); err == nil {
				out <- metric
			}
		}
		for kind, v := range map[string]condition{v1alpha1.ConditionReady: r.ready, v1alpha1.ConditionStalled: r.stall} {
			emit(runConditionMetric, map[metav1.ConditionStatus]int64{metav1.ConditionTrue: 1}[v.status], kind, v.reason)
		}
		emit(runNodesMetric, int64(r.status.Done), "done")
		emit(runNodesMetric, int64(r.status.Nodes-r.status.Done), "left")
		counts := map[*prometheus.Desc]map[string]int64{runClustersMetric: {}, runBlockersMetric: {}}
		for _, cluster := range r.status.Clusters {
			counts[runClustersMetric][cluster.Phase]++
		}
		for _, blocker := range r.status.Blockers {
			counts[runBlockersMetric][blocker.Reason]++
		}
		for d, byLabel := range counts {
			for label, count := range byLabel {
				emit(d, count, label)
			}
		}
		for d, at := range map[*prometheus.Desc]*metav1.Time{runFinishedMetric: r.status.Finished, runNextMetric: r.status.NextRun} {
			if at != nil {
				emit(d, at.Unix())
			}
		}
	}
}
