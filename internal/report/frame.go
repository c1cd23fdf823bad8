package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"poolwright.dev/poolwright/internal/progress"
)

// frame is one picture of a status, fitted to a window.
type frame struct {
	status        progress.Status
	style         Style
	now           time.Time
	width, height int
	// final drops what is true only while the work runs.
	final bool
}

func (f frame) wrap(text string) string {
	return ansi.Wrap(text, max(f.width, 20), "")
}

func (f frame) lines() []string {
	if f.status.Title == "" && len(f.status.Rows) == 0 {
		return nil
	}
	lines := []string{f.style.Bold(Clean(f.status.Title))}
	if len(f.status.Rows)+len(f.status.Clusters) > 0 {
		lines = append(lines, f.summary())
	}
	if !f.final {
		lines = append(lines, f.budgets()...)
		if f.status.Waiting != "" {
			lines = append(lines, strings.Split(f.wrap(waitingLine(Clean(f.status.Waiting))), "\n")...)
		}
	}
	// Lines stay free for the cursor and for the latest notes.
	room := max(f.height-1-min(4, f.height/6), 1)
	lines = append(lines, f.clusters(room-len(lines))...)
	lines = append(lines, f.table(room-len(lines))...)
	lines = lines[:min(len(lines), room)]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, f.width, "…")
	}
	return lines
}

func (f frame) summary() string {
	counts := countStates(f.status.Rows)
	done, nodes := counts[progress.Done], len(f.status.Rows)
	if len(f.status.Clusters) > 0 {
		done, nodes = 0, 0
	}
	for _, c := range f.status.Clusters {
		done, nodes = done+c.Done, nodes+c.Nodes
	}
	const barWidth = 20
	filled := barWidth * min(done, nodes) / max(nodes, 1)
	line := fmt.Sprintf("%s%s  %d of %d done", f.style.Good(strings.Repeat("█", filled)), f.style.Faint(strings.Repeat("░", barWidth-filled)),
		done, nodes)
	if n := counts[progress.Troubled]; n > 0 {
		line += ", " + f.style.Bad(fmt.Sprintf("%d in trouble", n))
	}
	if left := f.status.ExpectedEnd.Sub(f.now); left > 0 && !f.final {
		layout := "15:04"
		if left > 12*time.Hour {
			layout = "Mon 2 Jan 15:04"
		}
		line += fmt.Sprintf(", ends about %s (in %s)", f.status.ExpectedEnd.In(f.now.Location()).Format(layout), Duration(left))
	}
	return line
}

func countStates(rows []progress.Row) map[progress.State]int {
	counts := map[progress.State]int{}
	for _, row := range rows {
		counts[row.State]++
	}
	return counts
}

// budgets gives each budget a line. Where there are too many, the spent ones are shown.
func (f frame) budgets() []string {
	budgets, hidden := f.status.Budgets, 0
	if most := max(f.height/5, 2); len(budgets) > most {
		budgets = slices.SortedStableFunc(slices.Values(budgets), func(a, b progress.Budget) int {
			return cmp.Compare(a.Limit-a.Down, b.Limit-b.Down)
		})[:most-1]
		hidden = len(f.status.Budgets) - len(budgets)
	}
	var cells [][]string
	for _, b := range budgets {
		use := fmt.Sprintf("%d of %d down", b.Down, b.Limit)
		if b.Down >= b.Limit {
			use = f.style.Notice(use)
		}
		cells = append(cells, []string{f.style.Faint("budget"), use, Clean(b.Name)})
	}
	lines := align(cells, 2)
	if hidden > 0 {
		lines = append(lines, f.style.Faint("and "+Count(hidden, "more budget")))
	}
	return lines
}

// clusters shares the room with the nodes, if there are any.
func (f frame) clusters(room int) []string {
	clusters := f.status.Clusters
	if len(clusters) == 0 {
		return nil
	}
	if len(f.status.Rows) > 0 {
		room /= 2
	}
	var hidden []progress.Row
	if room -= 2; len(clusters) > room {
		clusters = slices.SortedStableFunc(slices.Values(clusters), func(a, b progress.Cluster) int { return cmp.Compare(urgency(a.Row), urgency(b.Row)) })
		for _, c := range clusters[max(room-1, 0):] {
			hidden = append(hidden, c.Row)
		}
		clusters = clusters[:max(room-1, 0)]
	}
	cells := [][]string{{"WAVE", "CLUSTER", "PHASE", "NODES", "WAITING FOR"}}
	for _, c := range clusters {
		row := f.cells(c.Row)
		cells = append(cells, []string{Clean(c.Wave), row[0], row[1], fmt.Sprintf("%d of %d", c.Done, c.Nodes), row[3]})
	}
	return f.listing(cells, hidden)
}

func (f frame) table(room int) []string {
	rows, hidden := f.status.Rows, []progress.Row(nil)
	if len(rows) == 0 {
		return nil
	}
	room -= 2
	if len(rows) > room {
		rows = slices.SortedStableFunc(slices.Values(rows), func(a, b progress.Row) int { return cmp.Compare(urgency(a), urgency(b)) })
		rows, hidden = rows[:max(room-1, 0)], rows[max(room-1, 0):]
	}
	cells := [][]string{{"NODE", "PHASE", "FOR", "WAITING FOR"}}
	for _, row := range rows {
		cells = append(cells, f.cells(row))
	}
	return f.listing(cells, hidden)
}

func (f frame) listing(cells [][]string, hidden []progress.Row) []string {
	lines := append([]string{""}, align(cells, 2)...)
	lines[1] = f.style.Faint(lines[1])
	if len(hidden) > 0 {
		lines = append(lines, f.style.Faint(describeHidden(hidden)))
	}
	return lines
}

func urgency(row progress.Row) int {
	return slices.Index([]progress.State{progress.Troubled, progress.Active, progress.Queued, progress.Done}, row.State)
}

func (f frame) cells(row progress.Row) []string {
	name, phase, elapsed := Clean(row.Name), Clean(row.Phase), ""
	// Workers' names differ at the end, and what a node waits for needs the room more.
	if over := ansi.StringWidth(name) - max(f.width/3, 12); over > 0 {
		name = ansi.TruncateLeft(name, over+1, "…")
	}
	switch row.State {
	case progress.Queued:
		phase = f.style.Faint(phase)
	case progress.Active:
		phase = f.style.Notice(phase)
	case progress.Done:
		phase = f.style.Good(phase)
	case progress.Troubled:
		phase = f.style.Bad(phase)
	}
	if !row.Since.IsZero() && (row.State == progress.Active || row.State == progress.Troubled) {
		elapsed = Duration(f.now.Sub(row.Since))
	}
	// Fixed widths keep the columns still as phases and times change.
	return []string{name, pad(phase, 9), pad(elapsed, 6), Clean(row.Waiting)}
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

func describeHidden(rows []progress.Row) string {
	counts := countStates(rows)
	var parts []string
	for state, word := range []string{progress.Queued: "queued", progress.Active: "in flight", progress.Done: "done", progress.Troubled: "in trouble"} {
		if n := counts[progress.State(state)]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, word))
		}
	}
	return fmt.Sprintf("and %d more: %s", len(rows), strings.Join(parts, ", "))
}
