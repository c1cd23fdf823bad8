package hosts

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"poolwright.dev/poolwright/internal/progress"
)

// mostAtOnce is how many hosts are worked on at the same time.
const mostAtOnce = 30

func inParallel[T any](items []T, work func(T)) {
	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	for _, item := range items {
		group.Go(func() error { work(item); return nil })
	}
	_ = group.Wait() // No work returns an error.
}

// board shows a row for each host.
type board struct {
	sink   progress.Sink
	mu     sync.Mutex
	status progress.Status
}

func newBoard(sink progress.Sink, title string) *board {
	return &board{sink: sink, status: progress.Status{Title: title}}
}

func (b *board) set(row progress.Row) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.status.Rows, func(r progress.Row) bool { return r.Name == row.Name })
	// The sink may keep the rows that it was given.
	rows := slices.Clone(b.status.Rows)
	if i < 0 {
		i, rows = len(rows), append(rows, progress.Row{})
	}
	if row.Since = rows[i].Since; rows[i].Phase != row.Phase {
		row.Since = time.Now()
	}
	if rows[i] != row {
		rows[i], b.status.Rows = row, rows
		b.sink.Update(b.status)
	}
}

// phase begins a host's phase, and returns the way to say what it waits for.
func (b *board) phase(host, phase, waiting string) func(string) {
	show := func(waiting string) {
		b.set(progress.Row{Name: host, Phase: phase, State: progress.Active, Waiting: waiting})
	}
	show(waiting)
	return show
}

func (b *board) end(host, phase string, err error) {
	if err != nil {
		b.set(progress.Row{Name: host, Phase: "failed", State: progress.Troubled, Waiting: err.Error()})
		return
	}
	b.set(progress.Row{Name: host, Phase: phase, State: progress.Done})
}

func (b *board) waitingFor(host string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.status.Rows, func(r progress.Row) bool { return r.Name == host }); i >= 0 {
		return b.status.Rows[i].Waiting
	}
	return ""
}
