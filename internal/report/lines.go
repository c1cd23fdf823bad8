package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"poolwright.dev/poolwright/internal/progress"
)

// Display is a progress.Sink that must be closed before anything else is written to its stream.
type Display interface {
	progress.Sink
	Close()
}

// Lines shows progress as one plain line for each change, for logs and pipes.
type Lines struct {
	out io.Writer
	now func() time.Time

	mu             sync.Mutex
	title, waiting string
	rows           map[string]progress.Row
}

// NewLines returns a Display that writes to out, and stamps each line with now.
func NewLines(out io.Writer, now func() time.Time) *Lines {
	return &Lines{out: out, now: now, rows: map[string]progress.Row{}}
}

// Update implements progress.Sink.
func (l *Lines) Update(status progress.Status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if status.Title != l.title && status.Title != "" {
		l.print(status.Title)
	}
	rows := make([]progress.Row, 0, len(status.Clusters)+len(status.Rows))
	for _, c := range status.Clusters {
		c.Name = strings.TrimPrefix("wave "+c.Wave+", cluster ", "wave , ") + c.Name
		rows = append(rows, c.Row)
	}
	for _, row := range append(rows, status.Rows...) {
		last := l.rows[row.Name]
		l.rows[row.Name] = row
		// The reasons of queued nodes change with every start, and would bury the lines about active nodes.
		stillQueued := row.State == progress.Queued && last.State == progress.Queued
		if !stillQueued && (row.Phase != last.Phase || row.Waiting != last.Waiting) {
			l.print(row.Name, row.Phase, row.Waiting)
		}
	}
	if status.Waiting != l.waiting && status.Waiting != "" {
		l.print(waitingLine(status.Waiting))
	}
	l.title, l.waiting = status.Title, status.Waiting
}

// Note implements progress.Sink.
func (l *Lines) Note(note string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.print(note)
}

// Close implements Display. Lines holds nothing back.
func (*Lines) Close() {}

func (l *Lines) print(parts ...string) {
	fmt.Fprintln(l.out, timestamped(l.now(), parts...))
}

func timestamped(now time.Time, parts ...string) string {
	return now.Format(time.TimeOnly) + "  " + strings.TrimRight(Clean(strings.Join(parts, "  ")), " ")
}

func waitingLine(waiting string) string {
	if strings.HasPrefix(waiting, "waiting") {
		return waiting
	}
	return "waiting: " + waiting
}
