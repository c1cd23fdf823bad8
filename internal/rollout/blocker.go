package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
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
	CheckFailed       Reason = "NodeCheckFailed"
	GateClosed        Reason = "GateClosed"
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
	// Namespace and Labels are those of the pod or the claim, from which an exception can be written.
	Namespace string            `json:"-"`
	Labels    map[string]string `json:"-"`

	// transient is set for a state that often ends by itself, as when a controller is between two writes.
	transient bool
	// until is how long the rollout waits for this to end. waitingFor says so, in words that follow "waiting for".
	until      time.Time
	waitingFor string
}

func (b *Blocker) expect(awaited string, until time.Time) { b.waitingFor, b.until = awaited, until }

// mergedSuffix starts the part of a merged blocker's message that counts its other objects.
const mergedSuffix = "; the same holds for "

// MergeBlockers joins the blockers that have one reason and one workload or, without a workload, one object.
func MergeBlockers(blockers []Blocker) []Blocker {
	slices.SortStableFunc(blockers, func(a, b Blocker) int { return cmp.Or(compareCauses(&a, &b), cmp.Compare(a.Object, b.Object)) })
	var merged []Blocker
	for _, b := range blockers {
		if last := len(merged) - 1; last < 0 || compareCauses(&merged[last], &b) != 0 {
			first := b
			first.Nodes, first.Objects = nil, nil
			merged = append(merged, first)
		}
		group := &merged[len(merged)-1]
		group.Nodes, group.Objects = append(group.Nodes, b.Nodes...), append(append(group.Objects, b.Object), b.Objects...)
		group.Labels = commonLabels(group.Labels, b.Labels)
	}
	for i := range merged {
		merged[i].summarise()
	}
	return merged
}

func (b *Blocker) summarise() {
	slices.Sort(b.Nodes)
	slices.Sort(b.Objects)
	b.Nodes, b.Objects = slices.Compact(b.Nodes), slices.Compact(b.Objects)
	if b.Message, _, _ = strings.Cut(b.Message, mergedSuffix); len(b.Objects) > 1 {
		b.Message += fmt.Sprintf("%s%d more of %s", mergedSuffix, len(b.Objects)-1, b.Workload)
	}
}

func commonLabels(a, b map[string]string) map[string]string {
	common := maps.Clone(a)
	maps.DeleteFunc(common, func(key, value string) bool {
		other, has := b[key]
		return !has || other != value
	})
	return common
}

func compareCauses(a, b *Blocker) int {
	return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(cmp.Or(a.Workload, a.Object), cmp.Or(b.Workload, b.Object)), cmp.Compare(a.Remedy, b.Remedy))
}

// SomeOf lists the first few names and counts the rest.
func SomeOf(names []string, shown int) string {
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
