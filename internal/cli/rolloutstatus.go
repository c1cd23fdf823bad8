package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// rolloutStatus is a rollout's record, in the form of -o json.
type rolloutStatus struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// State is running, paused, unattended, or the outcome of the last run.
	State       string            `json:"state"`
	Began       time.Time         `json:"began"`
	Finished    time.Time         `json:"finished,omitzero"`
	By          string            `json:"by,omitempty"`
	Reason      string            `json:"reason,omitempty"`
	Runner      string            `json:"runner"`
	Seen        time.Time         `json:"seen"`
	Waiting     string            `json:"waiting,omitempty"`
	Until       time.Time         `json:"until,omitzero"`
	ExpectedEnd time.Time         `json:"expectedEnd,omitzero"`
	Budgets     []runner.Use      `json:"budgets"`
	Nodes       []nodeState       `json:"nodes"`
	Blockers    []rollout.Blocker `json:"blockers"`
	Losses      []rollout.Loss    `json:"losses"`
	// Shortened is set when the record was too large to keep every message, blocker and loss.
	Shortened bool `json:"shortened,omitempty"`
}

func statusOf(r *runner.Record, now time.Time) rolloutStatus {
	s := rolloutStatus{
		ID: r.ID, Title: r.Title, State: "unattended", Began: r.Began, Finished: r.Finished, By: r.By, Reason: r.Reason, Runner: r.Runner, Seen: r.Seen,
		Budgets: append([]runner.Use{}, r.Budgets...), Nodes: nodeStatesOf(r), Blockers: []rollout.Blocker{},
		Losses: lossesOf(r), Shortened: r.Shortened > 0,
	}
	switch {
	case r.Verdict != nil:
		s.State, s.Until, s.Blockers = string(r.Verdict.Outcome), r.Verdict.Until, append(s.Blockers, r.Verdict.Blockers...)
	case r.Attended(now):
		s.State, s.Waiting, s.ExpectedEnd = "running", r.Waiting, r.ExpectedEnd
	}
	if r.Open() && r.Steering.Paused {
		s.State = "paused"
	}
	return s
}

func (a *App) rolloutStatusCommand() *cobra.Command {
	var output report.Format
	var source PoolSource
	cmd := &cobra.Command{
		Use:   "status [ID | ROLLOUT]",
		Short: "Show the unfinished rollout, or else the latest",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, id []string) error {
			// Without a file or a name, the cluster's own rollout says more than one copy of the run.
			if len(id)+len(source.files) > 0 {
				if run, err := a.findRun(cmd.Context(), &source, id); err != nil {
					return err
				} else if run != nil && run.fleet != nil {
					return a.printFleetResult(output, run.fleet.Status(run.Run), nil)
				} else if run != nil {
					return a.printFleetResult(output, run.Summary(time.Now()), nil)
				}
			}
			s, err := a.findRollout(cmd.Context(), &source, id...)
			if err != nil {
				return err
			}
			status := statusOf(s.Record, time.Now())
			if output.IsData() {
				return report.Data(a.Out, output, status)
			}
			a.printRolloutHead(s.Record, &status)
			a.printRolloutNodes(s.Record, output == report.Wide)
			if len(status.Blockers) > 0 {
				fmt.Fprintln(a.Out)
				writeBlockers(a.Out, StyleOf(a.Out), status.Blockers, output == report.Wide)
			}
			a.printLosses(status.Losses, output == report.Wide)
			if status.Shortened {
				a.Warn("the record was shortened to fit its ConfigMap; the rollout's command with --dry-run lists every blocker")
			}
			return nil
		},
	}
	a.addClusterFlags(cmd, &source)
	AddOutputFlag(cmd, &output)
	return cmd
}

func (a *App) printRolloutHead(r *runner.Record, s *rolloutStatus) {
	fmt.Fprintln(a.Out, StyleOf(a.Out).Bold(report.Clean(fmt.Sprintf("Rollout %s: %s", s.ID, s.Title))))
	runs := ""
	switch {
	case r.Attended(time.Now()):
		runs = s.Runner
	case r.Open() && r.Stale(time.Now()):
		runs = fmt.Sprintf("none since %s; the same command with --resume goes on, and with --again starts anew", report.Moment(s.Seen.Local()))
	case r.Open():
		runs = fmt.Sprintf("none since %s; the same command resumes", report.Moment(s.Seen.Local()))
	}
	var budgets []string
	for _, b := range s.Budgets {
		budgets = append(budgets, fmt.Sprintf("%s %d of %d", b.Name, b.Down, b.Limit))
	}
	moment := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return report.Moment(t.Local())
	}
	for _, line := range [][2]string{
		{"State", fmt.Sprintf("%s, with %d of %s done", s.State, len(r.Named(rollout.Done)), report.Count(len(s.Nodes), "node"))},
		{"Runner", runs},
		{"Waiting for", s.Waiting},
		{"Began", moment(s.Began)},
		{"By", s.By},
		{"Reason", s.Reason},
		{"Finished", moment(s.Finished)},
		{map[bool]string{false: "Next window", true: "Soak ends"}[r.Verdict != nil && r.Verdict.Soaking], moment(s.Until)},
		{"Expected end", moment(s.ExpectedEnd)},
		{"Down", strings.Join(budgets, "; ")},
	} {
		if line[1] != "" {
			fmt.Fprintf(a.Out, "  %-13s %s\n", line[0], report.Clean(line[1]))
		}
	}
}

// printRolloutNodes lists the nodes about which there is something to say, or all of them.
func (a *App) printRolloutNodes(r *runner.Record, all bool) {
	var rows [][]string
	for _, row := range r.Status().Rows {
		if row.Phase != string(rollout.Skipped) && slices.Contains(r.Steering.Skip, row.Name) {
			row.Waiting = cmp.Or(row.Waiting, "to be skipped")
		}
		if !all && row.State != progress.Active && row.Waiting == "" {
			continue
		}
		age := ""
		if !row.Since.IsZero() {
			age = report.Duration(time.Since(row.Since))
		}
		rows = append(rows, []string{row.Name, row.Phase, age, row.Waiting})
	}
	if len(rows) > 0 {
		fmt.Fprintln(a.Out)
		report.Table(a.Out, []string{"NODE", "PHASE", "FOR", "DETAIL"}, rows)
	}
}
