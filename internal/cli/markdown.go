package cli

import (
	"io"
	"strconv"
	"strings"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
)

// markdownRows keeps a page within what a comment on a pull request may hold.
const markdownRows = 100

func writePlanMarkdown(w io.Writer, plan *engine.Plan) {
	var text strings.Builder
	writePlan(&text, report.Style{}, plan, false)
	m := report.MarkdownWriter{Writer: w}
	m.Heading(2, planSummary(plan))
	var diff strings.Builder
	// A diff is coloured by the first column.
	for line := range strings.Lines(strings.TrimSuffix(strings.TrimSpace(text.String()), planSummary(plan))) {
		rest := strings.TrimLeft(line, " ")
		if indent := len(line) - len(rest); indent > 0 && len(rest) > 1 && strings.ContainsAny(rest[:1], "+-!~") && rest[1] == ' ' {
			line = rest[:1] + strings.Repeat(" ", indent) + rest[1:]
		}
		diff.WriteString(line)
	}
	m.Code("diff", diff.String())
}

func writeForecastMarkdown(w io.Writer, title string, r *forecast.Result, remarks []string) {
	m := report.MarkdownWriter{Writer: w}
	m.Heading(2, "Forecast for "+title)
	writeBlockersMarkdown(m, map[string][]rollout.Blocker{"": r.Blockers}, []string{""})
	if way := r.Workaround; way != nil {
		var text strings.Builder
		writeWayPast(&text, report.Style{}, way)
		m.Code("", text.String())
	}
	if len(r.Nodes) == 0 {
		m.Paragraph("No node would be rolled.")
		return
	}
	var facts []string
	for _, fact := range factsOf(r) {
		facts = append(facts, fact[0]+": "+fact[1])
	}
	m.List("Course", facts)
	m.List("To know", remarks)
	m.List("Harm", capped(harmOf(r), func(more int) string { return "and " + strconv.Itoa(more) + " more" }))
	var order [][]string
	for _, n := range r.Nodes {
		order = append(order, []string{n.Name, n.Zone, seconds(n.Start), seconds(n.End), strconv.Itoa(n.Evictions)})
	}
	m.Details("Order and assumptions", func() {
		m.Table([]string{"Node", "Zone", "Start", "End", "Evictions"}, cappedRows(order))
		var assumed []string
		for _, a := range r.Assumed {
			assumed = append(assumed, a.Name+": "+a.Value+" ("+a.Source+")")
		}
		m.List("Assumed", assumed)
		m.List("Not modelled", r.NotModelled)
	})
}

// harmOf words a forecast's losses and outages.
func harmOf(r *forecast.Result) (harm []string) {
	for _, loss := range r.Losses {
		harm = append(harm, loss.Node+": "+loss.Message)
	}
	for _, o := range r.Outages {
		length := "for " + seconds(o.Duration)
		if o.Ongoing {
			length = "until after the end"
		}
		harm = append(harm, o.Kind+" "+o.Workload+" has no ready pod "+length)
	}
	return harm
}

// writeBlockersMarkdown writes those of some clusters. The name "" stands for the only one.
func writeBlockersMarkdown(m report.MarkdownWriter, blockers map[string][]rollout.Blocker, clusters []string) {
	header := []string{"Cluster", "Cause", "Nodes", "Remedy"}
	var rows [][]string
	for _, name := range clusters {
		for _, b := range blockers[name] {
			row := []string{name, b.Message, report.Names(b.Nodes), b.Remedy}
			if name == "" {
				header, row = header[len(header)-3:], row[1:]
			}
			rows = append(rows, row)
		}
	}
	if len(rows) > 0 {
		m.Heading(3, "Blocked by "+report.Count(len(rows), "cause"))
		m.Table(header, cappedRows(rows))
	}
}

func capped[T any](items []T, rest func(more int) T) []T {
	if len(items) <= markdownRows {
		return items
	}
	return append(items[:markdownRows:markdownRows], rest(len(items)-markdownRows))
}

func cappedRows(rows [][]string) [][]string {
	return capped(rows, func(more int) []string { return []string{"and " + strconv.Itoa(more) + " more"} })
}
