// Package forecast runs a rollout's own decisions against a simulated cluster on a virtual clock.
package forecast

import (
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/rollout"
)

// Seconds is a time counted from the start of a rollout, or a length of time.
type Seconds float64

// SecondsOf converts a duration, to the millisecond.
func SecondsOf(d time.Duration) Seconds { return Seconds(d.Milliseconds()) / 1000 }

// Duration converts back.
func (s Seconds) Duration() time.Duration { return time.Duration(s*1000+0.5) * time.Millisecond }

// Result describes a rollout, forecast or observed.
type Result struct {
	Blockers []rollout.Blocker `json:"blockers"`
	// Workaround is what would lift the blockers, if any setting does.
	Workaround *Workaround `json:"wayPast,omitempty"`
	// Losses is the harm that the policy allows.
	Losses []rollout.Loss `json:"losses"`
	// Start is the moment from which all times count.
	Start     time.Time `json:"-"`
	Duration  Seconds   `json:"durationSeconds"`
	Evictions int       `json:"evictions"`
	// Pods counts the pods on the rolled nodes at the start, and MovedTwice those that move again.
	Pods       int `json:"pods"`
	MovedTwice int `json:"podsMovedTwice"`
	// WindowWait is the part of Duration spent waiting for a window.
	WindowWait Seconds `json:"windowWaitSeconds"`
	// Nodes holds the nodes that are rolled, in the order in which they start; Left names the rest.
	Nodes       []Node       `json:"nodes"`
	Left        []string     `json:"nodesLeft"`
	Budgets     []BudgetUse  `json:"budgets"`
	Outages     []Outage     `json:"outages"`
	Bottleneck  *Bottleneck  `json:"bottleneck,omitempty"`
	Assumed     []Assumption `json:"assumptions"`
	NotModelled []string     `json:"notModelled"`
	Warnings    []string     `json:"warnings,omitempty"`
}

// Node holds one node's times: draining from Start, updating from Drained, verifying from Updated.
type Node struct {
	Name      string  `json:"name"`
	Zone      string  `json:"zone,omitempty"`
	Start     Seconds `json:"start"`
	Drained   Seconds `json:"drained"`
	Updated   Seconds `json:"updated"`
	End       Seconds `json:"end"`
	Evictions int     `json:"evictions"`
	// Failure says why the node failed, in a rollout that was observed.
	Failure string `json:"failure,omitempty"`
}

// BudgetUse is how many nodes of one budget are down over time.
type BudgetUse struct {
	Name  string `json:"name"`
	Limit int    `json:"limit"`
	Peak  int    `json:"peak"`
	// Steps holds each change, in order of time.
	Steps []Step `json:"steps"`
}

// Step says how many nodes are down from a moment on.
type Step struct {
	At   Seconds `json:"at"`
	Down int     `json:"down"`
}

// Outage is a workload that has no ready pod for a while.
type Outage struct {
	Kind string `json:"kind"`
	// Workload is namespace/name.
	Workload string `json:"workload"`
	// Start is when the first gap begins, and Duration the length of all of them together.
	Start    Seconds `json:"start"`
	Duration Seconds `json:"durationSeconds"`
	Times    int     `json:"times"`
	// Ongoing is set when the workload is still down at the end.
	Ongoing bool `json:"lasting,omitempty"`
}

// Bottleneck is what costs the most time.
type Bottleneck struct {
	// Kind is NodeBudget, PodDisruptionBudget or the kind of a workload.
	Kind   string `json:"kind"`
	Object string `json:"object"`
	// Change says how it was relaxed to measure Saves, such as "allowing 2 pods down instead of 1".
	Change string  `json:"change"`
	Saves  Seconds `json:"savesSeconds"`
}

// The names of the assumptions that are about operators.
const (
	BudgetOpens = "budget opens"
	PodMoves    = "pod moves"
)

// Assumption is a time, or an operator's act, that the forecast took as given.
type Assumption struct {
	// Name is "update", "pod start", "pod stop", BudgetOpens or PodMoves.
	Name string `json:"name"`
	// Value is the time, or its range over the workloads, and Source says where it comes from.
	Value  string `json:"value"`
	Source string `json:"source"`
	// Objects lists the budgets or the workloads that an operator must act on. Value names the first few.
	Objects []string `json:"objects,omitempty"`
}

// Summary is the forecast in one line.
func (r *Result) Summary() string {
	line := fmt.Sprintf("about %s for %s, with %s", r.Duration.Duration().Round(time.Second), count(len(r.Nodes), "node"), count(r.Evictions, "eviction"))
	if len(r.Outages) > 0 {
		line += fmt.Sprintf("; %s without a ready pod for a time", count(len(r.Outages), "workload"))
	}
	if slices.ContainsFunc(r.Assumed, func(a Assumption) bool { return len(a.Objects) > 0 }) {
		line += "; an operator must let some pods go"
	}
	if len(r.Losses) > 0 {
		line += "; " + r.Losses[0].Message
	}
	if len(r.Losses) > 1 {
		line += fmt.Sprintf(", and %d more like it", len(r.Losses)-1)
	}
	if len(r.Left) > 0 {
		line += fmt.Sprintf("; %s blocked", count(len(r.Left), "node"))
	}
	return line
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
