package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
)

// board joins the progress of a run's clusters into one display.
type board struct {
	sink        progress.Sink
	title       string
	order       []*site
	expectedEnd time.Time

	mu       sync.Mutex
	waiting  string
	clusters map[*site]*ClusterResult
	// live holds the status of each cluster that is being rolled.
	live map[*site]progress.Status
}

func newBoard(f *Fleet, run *Run, sink progress.Sink) *board {
	b := &board{sink: sink, title: fmt.Sprintf("Rollout %s, run %d", run.Rollout, run.Number), clusters: map[*site]*ClusterResult{}, live: map[*site]progress.Status{}}
	for _, wave := range run.Waves {
		for _, name := range wave.Clusters {
			s := f.byName[name]
			b.order, b.clusters[s] = append(b.order, s), new(stateOf(s, wave.Name, run))
		}
	}
	return b
}

func (b *board) of(s *site) ClusterResult {
	b.mu.Lock()
	defer b.mu.Unlock()
	return *b.clusters[s]
}

func (b *board) results() []ClusterResult {
	results := make([]ClusterResult, len(b.order))
	for i, s := range b.order {
		results[i] = b.of(s)
	}
	return results
}

func (b *board) edit(s *site, change func(*ClusterResult)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.clusters[s]; c != nil {
		change(c)
		b.show()
	}
}

// wait says what the whole run waits for.
func (b *board) wait(waiting string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = waiting
	b.show()
}

// reached takes note of a cluster that has begun, or ceased, to answer.
func (b *board) reached(s *site, run *Run) {
	if c := b.clusters[s]; c != nil && (b.of(s).Phase == PhaseUnreachable) != (s.unreachable != nil) {
		b.edit(s, func(c *ClusterResult) {
			actual := c.Actual
			*c = stateOf(s, c.Wave, run)
			c.Actual, c.Until = actual, time.Time{}
		})
	}
}

// end takes the result of a cluster's rollout.
func (b *board) end(s *site, e ended) {
	b.edit(s, func(c *ClusterResult) {
		delete(b.live, s)
		switch {
		case e.err != nil:
			c.Phase, c.Message = PhaseBlocked, e.err.Error()
			return
		case e.result.Record != nil:
			c.follow(e.result.Record)
		case e.result.Outcome == rollout.Complete:
			c.Nodes = 0
		}
		if c.Actual = e.result.Actual; e.result.Outcome == rollout.Complete {
			c.Phase, c.Message, c.Done = PhaseDone, "", c.Nodes
		}
	})
}

var states = map[Phase]progress.State{
	PhaseRolling: progress.Active, PhaseUndoing: progress.Active, PhasePostponed: progress.Active, PhaseDone: progress.Done, PhaseUndone: progress.Done,
	PhaseBlocked: progress.Troubled, PhaseUnreachable: progress.Troubled, PhaseFailed: progress.Troubled,
}

func (b *board) show() {
	status := progress.Status{Title: b.title, Waiting: b.waiting, ExpectedEnd: b.expectedEnd}
	for _, s := range b.order {
		c, live := b.clusters[s], b.live[s]
		row := progress.Row{Name: c.Name, Phase: string(c.Phase), State: states[c.Phase], Waiting: cmp.Or(live.Waiting, c.Message)}
		status.Clusters = append(status.Clusters, progress.Cluster{Row: row, Wave: c.Wave, Done: c.Done, Nodes: c.Nodes})
		prefix := ""
		if len(b.order) > 1 {
			prefix = c.Name + "/"
		} else if !live.ExpectedEnd.IsZero() {
			status.ExpectedEnd = live.ExpectedEnd
		}
		for _, row := range live.Rows {
			row.Name = prefix + row.Name
			status.Rows = append(status.Rows, row)
		}
		for _, budget := range live.Budgets {
			budget.Name = prefix + budget.Name
			status.Budgets = append(status.Budgets, budget)
		}
	}
	b.sink.Update(status)
}

// clusterSink is one cluster's way to the board.
type clusterSink struct {
	board *board
	site  *site
	label string
}

func (b *board) sinkOf(s *site) progress.Sink { return clusterSink{b, s, s.label} }

// Update implements progress.Sink.
func (c clusterSink) Update(status progress.Status) {
	status.Rows, status.Budgets = slices.Clone(status.Rows), slices.Clone(status.Budgets)
	c.board.edit(c.site, func(result *ClusterResult) {
		if c.board.live[c.site] = status; len(status.Rows) == 0 || result.Phase != PhaseRolling {
			return
		}
		result.Nodes, result.Done = len(status.Rows), 0
		for _, row := range status.Rows {
			if row.State == progress.Done {
				result.Done++
			}
		}
	})
}

// Note implements progress.Sink.
func (c clusterSink) Note(text string) {
	if len(c.board.order) > 1 {
		text = c.label + ": " + text
	}
	c.board.sink.Note(text)
}
