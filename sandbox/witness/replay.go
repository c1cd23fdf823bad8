package witness

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
)

// cluster is the state at one point of a history, with the findings up to there.
type cluster struct {
	report Report
	now    time.Time

	nodes      map[string]*corev1.Node
	pods       map[types.UID]*corev1.Pod
	slots      slots
	disruption disruption
	idle       idleness
}

func (w *Witness) replay(history []change) Report {
	c := &cluster{
		report:     Report{Peaks: map[string]int{}},
		nodes:      map[string]*corev1.Node{},
		pods:       map[types.UID]*corev1.Pod{},
		slots:      slots{budgets: w.budgets},
		disruption: disruption{onlyDisruptions: w.onlyDisruptions, budgets: map[types.UID]*podBudget{}},
	}
	atStart := map[string]*corev1.Node{}
	for _, o := range w.initial {
		switch o := o.(type) {
		case *corev1.Node:
			c.nodes[o.Name], atStart[o.Name] = o, o
			c.slots.add(o)
		case *corev1.Pod:
			c.pods[o.UID] = o
			if mustMove(o) {
				c.report.Pods++
			}
		case *policyv1.PodDisruptionBudget:
			c.disruption.budgetChanged(o, false)
		}
	}
	c.notePeaks()

	for _, change := range history {
		// The three watches lag by different amounts, and time must not run backwards.
		if change.seen.After(c.now) {
			c.now = change.seen
		}
		switch o := change.object.(type) {
		case *corev1.Node:
			c.nodeChanged(o, change.deleted)
		case *corev1.Pod:
			c.podChanged(o, change.deleted)
		case *policyv1.PodDisruptionBudget:
			c.disruption.budgetChanged(o, change.deleted)
		}
	}
	c.report.LongestIdle = c.idle.longest()
	c.report.Shortfalls = c.disruption.shortfalls()
	c.report.MarksLeft = marksLeft(atStart, c.nodes)
	return c.report
}
