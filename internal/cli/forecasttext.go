package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
)

// shownRows is how much of a long list is printed without -o wide.
const shownRows = 15

// writeForecast writes a forecast for people: first what stops the rollout, then how it goes.
func writeForecast(w io.Writer, style report.Style, title string, r *forecast.Result, whole bool) {
	if len(r.Blockers) > 0 {
		writeBlockers(w, style, r.Blockers, whole)
		writeWayPast(w, style, r.Workaround)
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, style.Bold(report.Clean("Forecast for "+title)))
	if len(r.Nodes) == 0 {
		fmt.Fprintln(w, "  No node would be rolled.")
		return
	}
	for _, fact := range factsOf(r) {
		fmt.Fprintf(w, "  %-11s %s\n", fact[0], report.Clean(fact[1]))
	}
	var order, outages, assumed [][]string
	var operators, losses []string
	for _, n := range r.Nodes {
		order = append(order, []string{n.Name, n.Zone, seconds(n.Start), seconds(n.Drained - n.Start), seconds(n.End), strconv.Itoa(n.Evictions)})
	}
	for _, o := range r.Outages {
		length := seconds(o.Duration)
		if o.Ongoing {
			length = "until after the end"
		}
		outages = append(outages, []string{o.Kind + " " + o.Workload, seconds(o.Start), length, strconv.Itoa(o.Times)})
	}
	for _, a := range r.Assumed {
		switch {
		case len(a.Objects) == 0:
			assumed = append(assumed, []string{a.Name, a.Value, a.Source})
		case whole:
			operators = append(operators, strings.Join(a.Objects, ", ")+": "+a.Source)
		default:
			operators = append(operators, a.Value+": "+a.Source)
		}
	}
	for _, loss := range r.Losses {
		losses = append(losses, loss.Node+": "+loss.Message)
	}
	writeItems(w, style, "Will be lost, as the policy allows", losses, whole)
	writeItems(w, style, "Assumed of operators, which guard these budgets and pods", operators, whole)
	writeSection(w, style, "Workloads that will have no ready pod", []string{"WORKLOAD", "FROM", "IN ALL", "TIMES"}, outages, whole)
	writeSection(w, style, "Order", []string{"NODE", "ZONE", "START", "DRAIN", "END", "EVICTIONS"}, order, whole)
	writeSection(w, style, "Assumed (--assume-update, --assume-pod-start and --assume-pod-stop override these)", []string{"WHAT", "TIME", "SOURCE"}, assumed, true)
	writeItems(w, style, "Not modelled", r.NotModelled, true)
}

func writeItems(w io.Writer, style report.Style, title string, items []string, whole bool) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s\n", style.Bold(title))
	}
	for i, item := range items {
		if i == shownRows && !whole {
			fmt.Fprintln(w, style.Faint(fmt.Sprintf("  and %d more; -o wide lists all", len(items)-i)))
			return
		}
		fmt.Fprintln(w, "  -", report.Clean(item))
	}
}

// writeWayPast writes the settings that would lift the blockers, and what they cost.
func writeWayPast(w io.Writer, style report.Style, way *forecast.Workaround) {
	if way == nil {
		return
	}
	title := "To get past, "
	if len(way.Left) > 0 {
		title = fmt.Sprintf("To get past for all but %s, ", report.Count(len(way.Left), "node"))
	}
	if len(way.Flags) > 0 {
		fmt.Fprintf(w, "\n%s\n    %s\n", style.Bold(title+"add this to the command:"), strings.Join(way.Flags, " "))
		title = "And "
	}
	if way.Policy != "" {
		fmt.Fprintf(w, "\n%s\n", style.Bold(title+"put this in the --policy file or in spec.rollout, ahead of any other exceptions:"))
	}
	for line := range strings.Lines(way.Policy) {
		fmt.Fprintln(w, "   ", report.Clean(strings.TrimSuffix(line, "\n")))
	}
	for _, cost := range way.Costs {
		fmt.Fprintln(w, "  cost:", report.Clean(cost))
	}
}

func seconds(s forecast.Seconds) string { return report.Duration(s.Duration()) }

func factsOf(r *forecast.Result) [][2]string {
	duration, nodes := "about "+seconds(r.Duration), fmt.Sprintf("%d rolled", len(r.Nodes))
	if r.WindowWait > 0 {
		duration += fmt.Sprintf(", of which %s between windows; it ends about %s", seconds(r.WindowWait), report.Moment(r.Start.Add(r.Duration.Duration())))
	}
	var failures [][2]string
	for _, n := range r.Nodes {
		if n.Failure != "" {
			failures = append(failures, [2]string{"Fails", n.Name + ": " + n.Failure})
		}
	}
	if len(r.Left) > 0 {
		nodes = fmt.Sprintf("%d rolled, %d left", len(r.Nodes)-len(failures), len(r.Left))
	}
	var budgets []string
	for _, b := range r.Budgets {
		if b.Peak > 0 {
			budgets = append(budgets, fmt.Sprintf("%d of %d in %s", b.Peak, b.Limit, b.Name))
		}
	}
	facts := [][2]string{
		{"Duration", duration},
		{"Nodes", nodes},
		{"Peak down", report.Names(budgets)},
		{"Evictions", fmt.Sprintf("%d for %s; %d moved twice", r.Evictions, report.Count(r.Pods, "pod"), r.MovedTwice)},
	}
	if b := r.Bottleneck; b != nil {
		kind := strings.Replace(b.Kind, "NodeBudget", "node budget", 1)
		facts = append(facts, [2]string{"Bottleneck", fmt.Sprintf("%s %s: %s would save %s", kind, b.Object, b.Change, seconds(b.Saves))})
	}
	return append(facts, failures...)
}

func writeSection(w io.Writer, style report.Style, title string, header []string, rows [][]string, whole bool) {
	if len(rows) == 0 {
		return
	}
	shown := len(rows)
	if !whole && shown > shownRows+1 {
		shown = shownRows
	}
	var table strings.Builder
	report.Table(&table, header, rows[:shown])
	fmt.Fprintf(w, "\n%s\n", style.Bold(title))
	for line := range strings.Lines(table.String()) {
		fmt.Fprint(w, "  ", line)
	}
	if shown < len(rows) {
		fmt.Fprintln(w, style.Faint(fmt.Sprintf("  and %d more; -o wide lists all", len(rows)-shown)))
	}
}

// writeBlockers writes what keeps nodes from being rolled, each with its nodes and its remedy.
func writeBlockers(w io.Writer, style report.Style, blockers []rollout.Blocker, whole bool) {
	nodes := map[string]bool{}
	for _, b := range blockers {
		for _, node := range b.Nodes {
			nodes[node] = true
		}
	}
	fmt.Fprintln(w, style.Bad(fmt.Sprintf("Blocked: %s, by %s", report.Count(len(nodes), "node"), report.Count(len(blockers), "cause"))))
	// Each reason gets its share, so that a hundred of one kind do not hide another.
	shown, hidden := map[rollout.Reason]int{}, 0
	for _, b := range blockers {
		if shown[b.Reason]++; !whole && shown[b.Reason] > shownRows {
			hidden++
			continue
		}
		names := report.Names(b.Nodes)
		if whole {
			names = strings.Join(b.Nodes, ", ")
		}
		fmt.Fprintf(w, "  %s\n    nodes:  %s\n", report.Clean(b.Message), report.Clean(names))
		if whole && len(b.Objects) > 1 {
			fmt.Fprintf(w, "    all:    %s\n", report.Clean(strings.Join(b.Objects, ", ")))
		}
		fmt.Fprintf(w, "    remedy: %s\n", report.Clean(b.Remedy))
	}
	if hidden > 0 {
		fmt.Fprintln(w, style.Faint(fmt.Sprintf("  and %d more; -o wide lists all", hidden)))
	}
}
