package runner

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
)

// Record is what the cluster keeps of a rollout, in one ConfigMap.
type Record struct {
	// ID is the hash of the job's identity.
	ID string `json:"id"`
	Header
	Steering rollout.Steering `json:"steering"`
	Body
	// Archived is set on a copy that only history shows.
	Archived bool `json:"-"`

	uid, version string
	damage       damage
}

// Header is the part of a record that people may read with kubectl.
type Header struct {
	Title string       `json:"title"`
	Kind  rollout.Kind `json:"kind"`
	// Targets names the pools, or the selector.
	Targets []string  `json:"targets,omitempty"`
	Began   time.Time `json:"began"`
	// By is who began it, and Reason why.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Finished is zero until the rollout is complete or aborted.
	Finished time.Time `json:"finished,omitzero"`
	// Verdict is how the last run ended; it is nil during a run, and after a crash.
	Verdict *rollout.EndState `json:"verdict,omitempty"`
	// Runner wrote the record last, at Seen. No other writes it without taking it over.
	Runner string    `json:"runner"`
	Seen   time.Time `json:"seen"`
	// Unpaused is when a pause was last ended.
	Unpaused time.Time `json:"unpaused,omitzero"`

	Waiting     string    `json:"waiting,omitempty"`
	Budgets     []Use     `json:"budgets,omitempty"`
	ExpectedEnd time.Time `json:"expectedEnd,omitzero"`
}

// Use is how much of a node budget is spent.
type Use struct {
	Name  string `json:"name"`
	Down  int    `json:"down"`
	Limit int    `json:"limit"`
}

// Body is the part of a record that grows with the cluster, and is stored compressed.
type Body struct {
	// Request is the redacted one that began the rollout. Records of the first release have none.
	Request *rollout.Request `json:"request,omitempty"`
	Members []rollout.Member `json:"members"`
	// Waits says, by name, what the members in flight wait for.
	Waits map[string]string `json:"waits,omitempty"`
	Known []string          `json:"known,omitempty"`
	// ClosedBudgets is rollout.State's. It is nil until the first decision, which differs from empty.
	ClosedBudgets []string `json:"closedBudgets,omitzero"`
	// Covered holds the nodes that are no members because the same job had only just rolled them.
	Covered []Coverage `json:"covered,omitempty"`
	// Shortened counts the steps that were taken to make the record fit its ConfigMap.
	Shortened int `json:"shortened,omitempty"`
}

func idOf(identity string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(identity)))[:10]
}

// IDOf returns the id of the record that a Rollout's run, or an undo, has in a cluster.
func IDOf(origin rollout.Origin) string { return idOf(origin.Identity()) }

// Origin is zero for a rollout that flags or a Pool began.
func (r *Record) Origin() rollout.Origin {
	if r.Request == nil {
		return rollout.Origin{}
	}
	return r.Request.Origin
}

// Failures words each failed member's cause.
func (r *Record) Failures() (causes []string) {
	for i := range r.Members {
		if m := &r.Members[i]; m.Phase == rollout.Failed {
			causes = append(causes, m.Name+": "+m.Message)
		}
	}
	return causes
}

// Open reports whether the same command would resume the rollout.
func (r *Record) Open() bool { return r.Finished.IsZero() }

// Named returns the names of the members that are in one of these phases.
func (r *Record) Named(phases ...rollout.Phase) []string {
	var names []string
	for i := range r.Members {
		if slices.Contains(phases, r.Members[i].Phase) {
			names = append(names, r.Members[i].Name)
		}
	}
	return names
}

// Status describes the record for a display.
func (r *Record) Status() progress.Status {
	status := progress.Status{Title: r.Title, Waiting: r.Waiting, ExpectedEnd: r.ExpectedEnd}
	for i := range r.Members {
		status.Rows = append(status.Rows, rowOf(&r.Members[i], r.Waits[r.Members[i].Name]))
	}
	for _, use := range r.Budgets {
		status.Budgets = append(status.Budgets, progress.Budget(use))
	}
	return status
}

func unfinished(m *rollout.Member) bool { return m.Phase != rollout.Done && m.Phase != rollout.Skipped }

// OutcomeUnknown reports whether a member waits for a person to say that its command may run again.
func OutcomeUnknown(m *rollout.Member) bool { return m.Phase == rollout.Failed && m.Unknown }

// PhaseOf is the word that people see for a member's phase.
func PhaseOf(m *rollout.Member) string {
	if OutcomeUnknown(m) {
		return "unknown"
	}
	return string(m.Phase)
}

func rowOf(m *rollout.Member, waiting string) progress.Row {
	row := progress.Row{Name: m.Name, Phase: PhaseOf(m), Waiting: m.Message, Since: m.Since()}
	switch {
	case m.Phase.InFlight():
		row.State, row.Waiting = progress.Active, waiting
	case m.Phase == rollout.Pending && waiting != "":
		row.Waiting = waiting
	case m.Phase == rollout.Failed:
		row.State = progress.Troubled
	case m.Phase != rollout.Pending:
		row.State = progress.Done
	}
	return row
}
