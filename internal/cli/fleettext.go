package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/fleet"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/report/page"
	"poolwright.dev/poolwright/internal/rollout"
)

// printFleetForecast is the end of a Rollout's dry run.
func (a *App) printFleetForecast(flags *rollFlags, f *fleet.Fleet, survey *fleet.Survey) error {
	switch {
	case flags.output.IsData():
		if err := report.Data(a.Out, flags.output, survey); err != nil {
			return err
		}
	case flags.output == report.Markdown:
		writeFleetMarkdown(a.Out, f, survey)
	default:
		writeFleetForecast(a.Out, StyleOf(a.Out), f, survey, flags.output == report.Wide)
	}
	if err := a.writeFleetReport(flags.report, f, survey, nil); err != nil || !slices.ContainsFunc(survey.Clusters(), (*forecast.Cluster).Blocked) {
		return err
	}
	return Exit(ExitBlocked)
}

func fleetTitle(s *fleet.Survey) string { return fmt.Sprintf("Rollout %s, run %d", s.Rollout, s.Run) }

func minute(t time.Time) string { return t.Local().Format("Mon 2 Jan 2006 15:04 MST") }

// fleetFacts sums a survey up.
func fleetFacts(s *fleet.Survey) [][2]string {
	nodes, blocked, approvals := 0, 0, false
	for _, c := range s.Clusters() {
		if c.Result != nil {
			nodes += len(c.Result.Nodes)
		}
		if c.Blocked() {
			blocked++
		}
	}
	for i := range s.Waves {
		approvals = approvals || s.Waves[i].Approval
	}
	end := fmt.Sprintf("about %s, in %s", minute(s.End), report.Duration(s.End.Sub(s.Start)))
	if approvals {
		end += ", if each approval comes at once"
	}
	update := "drain and " + cmp.Or(s.Operation, "update") + " " + report.Count(nodes, "node")
	if s.Conditional {
		update += ", where the node needs it"
	}
	facts := [][2]string{{"Update", update}, {"Ends", end}}
	if blocked > 0 {
		facts = append(facts, [2]string{"Blocked", report.Count(blocked, "cluster") + ", which the end does not allow for; each holds the wave after its own"})
	}
	return facts
}

// fleetRemarks is what to know before a run begins.
func fleetRemarks(f *fleet.Fleet, s *fleet.Survey) []string {
	remarks := slices.Concat(accessRemarks(s.NodeImage), undoRemarks(s.Undo, f.UndoesOnFailure()))
	warnings := slices.Clone(s.Warnings)
	for _, c := range s.Clusters() {
		if c.Result != nil {
			for _, warning := range c.Result.Warnings {
				warnings = append(warnings, "cluster "+c.Name+": "+warning)
			}
		}
	}
	for _, warning := range warnings {
		remarks = append(remarks, "Warning: "+warning+".")
	}
	return remarks
}

func fleetHarm(s *fleet.Survey) (harm []string) {
	for _, c := range s.Clusters() {
		if c.Result != nil {
			for _, text := range harmOf(c.Result) {
				harm = append(harm, c.Name+": "+text)
			}
		}
	}
	return harm
}

var clusterColumns = []string{"Cluster", "Nodes", "Evictions", "Start", "Takes", "State"}

func clusterRows(w *forecast.Wave) (rows [][]string) {
	for i := range w.Clusters {
		c := &w.Clusters[i]
		row := []string{c.Name, "-", "-", "-", "-", c.Summary()}
		if r := c.Result; r != nil {
			row = []string{c.Name, strconv.Itoa(len(r.Nodes)), strconv.Itoa(r.Evictions), minute(c.Start), seconds(r.Duration), "ready"}
		}
		if c.Result != nil && c.Blocked() {
			row[5] = report.Count(len(c.Result.Left), "node") + " blocked"
		}
		rows = append(rows, row)
	}
	return rows
}

func waveTitle(w *forecast.Wave) string {
	return strings.TrimPrefix("Wave "+w.Name+": ", "Wave : ") + w.Terms(minute)
}

func writeFleetForecast(w io.Writer, style report.Style, f *fleet.Fleet, s *fleet.Survey, whole bool) {
	for _, c := range s.Clusters() {
		if c.Result != nil && len(c.Result.Blockers) > 0 {
			fmt.Fprintln(w, style.Bold(report.Clean("Cluster "+c.Name)))
			writeBlockers(w, style, c.Result.Blockers, whole)
			fmt.Fprintln(w)
		}
	}
	fmt.Fprintln(w, style.Bold(report.Clean("Forecast for "+fleetTitle(s))))
	for _, fact := range fleetFacts(s) {
		fmt.Fprintf(w, "  %-11s %s\n", fact[0], report.Clean(fact[1]))
	}
	for i := range s.Waves {
		// A cluster that is blocked must not be among those that a short list leaves out.
		rows := clusterRows(&s.Waves[i])
		if !whole && len(rows) > shownRows {
			slices.SortStableFunc(rows, func(a, b []string) int {
				return cmp.Compare(slices.Index(a[5:], "ready"), slices.Index(b[5:], "ready"))
			})
		}
		writeSection(w, style, report.Clean(waveTitle(&s.Waves[i])), upper(clusterColumns), rows, whole)
	}
	writeItems(w, style, "Harm that the policy allows", fleetHarm(s), whole)
	writeItems(w, style, "To know", fleetRemarks(f, s), whole)
	writeItems(w, style, "Assumed (--assume-update, --assume-pod-start and --assume-pod-stop override these)", fleetAssumptions(s), whole)
}

// fleetAssumptions words the update times that the clusters' forecasts take.
func fleetAssumptions(s *fleet.Survey) (assumed []string) {
	clusters := map[string][]string{}
	for _, c := range s.Clusters() {
		for i := 0; c.Result != nil && i < len(c.Result.Assumed); i++ {
			if a := c.Result.Assumed[i]; a.Name == "update" {
				text := "an update takes " + a.Value + " (" + a.Source + ")"
				if clusters[text] = append(clusters[text], c.Name); len(clusters[text]) == 1 {
					assumed = append(assumed, text)
				}
			}
		}
	}
	for i, text := range assumed {
		assumed[i] = text + " on " + report.Names(clusters[text])
	}
	return assumed
}

func upper(words []string) []string {
	return strings.Split(strings.ToUpper(strings.Join(words, "\n")), "\n")
}

func writeFleetMarkdown(w io.Writer, f *fleet.Fleet, s *fleet.Survey) {
	m := report.MarkdownWriter{Writer: w}
	m.Heading(2, "Forecast for "+fleetTitle(s))
	var facts, names []string
	for _, fact := range fleetFacts(s) {
		facts = append(facts, fact[0]+": "+fact[1])
	}
	m.List("Course", facts)
	blockers := map[string][]rollout.Blocker{}
	for _, c := range s.Clusters() {
		if c.Result != nil {
			names, blockers[c.Name] = append(names, c.Name), c.Result.Blockers
		}
	}
	writeBlockersMarkdown(m, blockers, names)
	for i := range s.Waves {
		m.Heading(3, waveTitle(&s.Waves[i]))
		m.Table(clusterColumns, clusterRows(&s.Waves[i]))
	}
	more := func(n int) string { return "and " + strconv.Itoa(n) + " more" }
	m.List("Harm that the policy allows", capped(fleetHarm(s), more))
	m.List("To know", capped(fleetRemarks(f, s), more))
	m.List("Assumed", capped(fleetAssumptions(s), more))
}

// writeFleetReport does nothing without a name or a survey. The result is nil for a forecast alone.
func (a *App) writeFleetReport(name string, f *fleet.Fleet, s *fleet.Survey, result *fleet.Result) error {
	if s == nil {
		return nil
	}
	shown := page.Fleet{Title: fleetTitle(s), Forecast: &s.Fleet, Remarks: fleetRemarks(f, s), Clusters: map[string]page.ClusterOutcome{}}
	if result != nil {
		shown.Outcome, shown.Good = "The run "+outcomeWords[result.Outcome], result.Outcome == fleet.Complete || result.Outcome == fleet.Postponed
		shown.Remarks = slices.DeleteFunc(slices.Insert(shown.Remarks, 0, result.Message), func(text string) bool { return text == "" })
		for _, c := range result.Clusters {
			troubled := c.Phase == fleet.PhaseBlocked || c.Phase == fleet.PhaseFailed || c.Phase == fleet.PhaseUnreachable
			summary := strings.TrimSuffix(fmt.Sprintf("%s, with %d of %s done: %s", c.Phase, c.Done, report.Count(c.Nodes, "node"), c.Message), ": ")
			shown.Clusters[c.Name] = page.ClusterOutcome{Summary: summary, Troubled: troubled, Actual: c.Actual}
		}
	}
	return a.writePage(name, func(w io.Writer) error { return page.WriteFleet(w, shown) })
}

var outcomeWords = map[fleet.Outcome]string{
	fleet.Complete: "is complete", fleet.Undone: "was undone", fleet.Aborted: "was aborted", fleet.Failed: "has failed", fleet.Blocked: "is blocked",
	fleet.AwaitingApproval: "awaits an approval", fleet.Paused: "is paused", fleet.Postponed: "waits", fleet.Interrupted: "was interrupted", fleet.Unfinished: "is unfinished",
}

// printFleetResult says where a run stands, and how it goes on. The choice may be nil.
func (a *App) printFleetResult(output report.Format, r *fleet.Result, choice *fleet.Choice) error {
	if output.IsData() {
		return report.Data(a.Out, output, r)
	}
	style := StyleOf(a.Out)
	var rows [][]string
	for _, c := range r.Clusters {
		if len(c.Blockers) > 0 {
			fmt.Fprintln(a.Out, style.Bold(report.Clean("Cluster "+c.Name)))
			writeBlockers(a.Out, style, c.Blockers, output == report.Wide)
		}
		a.printLosses(c.Losses, output == report.Wide)
		rows = append(rows, []string{cmp.Or(c.Wave, "-"), c.Name, string(c.Phase), fmt.Sprintf("%d of %d", c.Done, c.Nodes), cmp.Or(c.ID, "-"), cmp.Or(c.Message, "-")})
	}
	if len(rows) > 0 {
		report.Table(a.Out, []string{"WAVE", "CLUSTER", "PHASE", "NODES", "ID", "DETAIL"}, rows)
	}
	if r.Outcome != fleet.Idle {
		fmt.Fprintln(a.Out, report.Clean(strings.TrimSuffix(fmt.Sprintf("Run %d of Rollout %s %s: %s", r.Run, r.Rollout, outcomeWords[r.Outcome], r.Message), ": ")+"."))
	}
	if next := a.nextStep(r, choice); next != "" {
		fmt.Fprintln(a.Out, report.Clean(next))
	}
	return nil
}

func (a *App) nextStep(r *fleet.Result, choice *fleet.Choice) string {
	switch {
	case choice != nil && choice.Idle && !choice.Next.IsZero():
		return "No run is due until " + report.Moment(choice.Next.Local()) + "; --again begins one now."
	case r.Earlier:
		return "It ended at " + report.Moment(r.Finished.Local()) + "; pass --again to begin a new run."
	}
	return map[fleet.Outcome]string{
		fleet.Postponed:        "Run the same command again then.",
		fleet.AwaitingApproval: "Approve it with " + a.name + " rollout approve -f FILE, and run it again.",
		fleet.Blocked:          "Remove the cause, and run it again.",
		fleet.Paused:           "Let it go on with " + a.name + " rollout resume -f FILE.",
		fleet.Failed:           "To try again, use roll -f or rollout resume. To go back, use rollout undo -f.",
		fleet.Interrupted:      "The same command resumes.",
	}[r.Outcome]
}
