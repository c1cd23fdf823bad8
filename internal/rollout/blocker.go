package rollout

import (
	"cmp"
	"slices"
)

// Reason is the kind of a blocker. The values appear in JSON output.
type Reason string

// The reasons for which a node cannot be rolled.
const (
	BudgetAllowsNone  Reason = "BudgetAllowsNoDisruption"
	MultipleBudgets   Reason = "MultipleBudgets"
	UnhealthyWorkload Reason = "UnhealthyWorkload"
	NoRoom            Reason = "PodFitsNowhere"
	UnmanagedPod      Reason = "UnmanagedPod"
	EmptyDirData      Reason = "EmptyDirData"
	LocalVolume       Reason = "LocalVolume"
	ProtectedPod      Reason = "ProtectedPod"
	StuckPod          Reason = "PodStuckTerminating"
	CordonedByOthers  Reason = "CordonedByOthers"
	NodeBudgetSpent   Reason = "NodeBudgetSpent"
	NodeBudgetZero    Reason = "NodeBudgetZero"
	MachineBusy       Reason = "MachineBusy"
	DrainTimedOut     Reason = "DrainTimedOut"
	OutcomeUnknown    Reason = "UpdateOutcomeUnknown"
)

// Blocker is something that a person must change before some nodes can be rolled.
type Blocker struct {
	Reason Reason `json:"reason"`
	// Kind is the kind of Object, such as PodDisruptionBudget.
	Kind string `json:"kind"`
	// Object is namespace/name, or the name alone.
	Object string `json:"object"`
	// Workload names what several objects with this cause belong to, and Objects lists them. Object is the first.
	Workload string   `json:"workload,omitempty"`
	Objects  []string `json:"objects,omitempty"`
	Nodes    []string `json:"nodes"`
	// Message gives the cause, and Remedy the way out.
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// MergeBlockers joins the blockers that have one reason and object.
func MergeBlockers(blockers []Blocker) []Blocker {
	slices.SortStableFunc(blockers, compareBlockers)
	var merged []Blocker
	for _, b := range blockers {
		if last := len(merged) - 1; last >= 0 && compareBlockers(merged[last], b) == 0 {
			merged[last].Nodes = append(merged[last].Nodes, b.Nodes...)
			continue
		}
		b.Nodes = slices.Clone(b.Nodes)
		merged = append(merged, b)
	}
	for i := range merged {
		slices.Sort(merged[i].Nodes)
		merged[i].Nodes = slices.Compact(merged[i].Nodes)
	}
	return merged
}

func compareBlockers(a, b Blocker) int {
	return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Object, b.Object))
}
