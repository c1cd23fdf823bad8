// Package progress is how long work describes itself to whoever displays it.
package progress

import "time"

// Status is the whole state of a piece of work at one moment.
type Status struct {
	// Title names the work, such as "rolling general on classiccluster".
	Title string
	// Waiting says what the work as a whole waits for, if anything.
	Waiting string
	// Clusters is set for a fleet, whose Rows are the nodes of the clusters that are being rolled.
	Clusters []Cluster
	Rows     []Row
	Budgets  []Budget
	// Active is set while a rollout has nodes to work on, and Idle while it only waits for a time or a person.
	Active, Idle bool
	// ExpectedEnd is zero when there is no estimate.
	ExpectedEnd time.Time
}

// Row is the state of one node or worker.
type Row struct {
	Name    string
	Phase   string
	State   State
	Waiting string
	// Since is when the row entered its phase.
	Since time.Time
}

// Cluster is the state of one cluster of a fleet.
type Cluster struct {
	Row
	Wave        string
	Done, Nodes int
}

// State sorts and colours rows, whatever their phases are called.
type State int

// The states of a row.
const (
	Queued State = iota
	Active
	Done
	Troubled
)

// Budget is the use of one node budget.
type Budget struct {
	Name  string
	Down  int
	Limit int
}

// Sink receives progress. Its methods may be called from any goroutine and return promptly.
type Sink interface {
	// Update replaces the previous status.
	Update(Status)
	// Note reports a step taken or a warning, once.
	Note(string)
}
