package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/report/page"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/shell"
)

// printForecasts is the end of a dry run.
func (a *App) printForecasts(flags *rollFlags, rollouts []*previewedRollout) error {
	var blocked error
	for i, r := range rollouts {
		a.warnOfUpdateConfig(r)
		switch {
		case r.start.Refusal != nil:
			a.Warn("%v", r.start.Refusal)
		case r.start.Earlier:
			a.Warn("this rollout finished at %s, so the command would do nothing; pass --again to forecast a new one", report.Moment(r.start.Record.Finished))
		}
		if err := a.printForecast(flags.output, r, i == 0); err != nil {
			return err
		}
		if err := a.writeReport(flags.report, r, nil); err != nil {
			return err
		}
		if len(r.forecast.Blockers) > 0 || len(r.forecast.Left) > 0 {
			blocked = Exit(ExitBlocked)
		}
	}
	return blocked
}

func (a *App) printForecast(output report.Format, r *previewedRollout, first bool) error {
	if !first && output != report.JSON {
		fmt.Fprintln(a.Out, "---")
	}
	if output.IsData() {
		return report.Data(a.Out, output, struct {
			Cluster string `json:"cluster"`
			// NodeImage is set when the nodes are reached through pods.
			NodeImage string `json:"nodeImage,omitempty"`
			runner.Probes
			*forecast.Result
		}{r.Cluster(), r.Request.Operation.NodeImage, r.probes, r.forecast})
	}
	if writeAccess(a.Out, r) {
		fmt.Fprintln(a.Out)
	}
	writeForecast(a.Out, StyleOf(a.Out), r.Title, r.forecast, output == report.Wide)
	return nil
}

// writeAccess says how the nodes are reached and what they have answered, and reports whether there was anything to say.
func writeAccess(w io.Writer, r *previewedRollout) bool {
	var lines []string
	if image := r.Request.Operation.NodeImage; image != "" {
		lines = append(lines, fmt.Sprintf("Each node is reached as root through a short-lived privileged pod of %s. That needs the rights to create, get and delete pods, and to create and get pods/exec, in %s.", image, shell.Namespace))
	}
	if names := r.probes.Unneeded; len(names) > 0 {
		lines = append(lines, "No update is needed on: "+report.Names(names))
	}
	if names := r.probes.Unprobed; len(names) > 0 {
		lines = append(lines, fmt.Sprintf("Taken to need the update, and %s: %s", r.probes.Why, report.Names(names)))
	}
	for _, line := range lines {
		fmt.Fprintln(w, report.Clean(line))
	}
	return len(lines) > 0
}

func (a *App) writeReport(name string, r *previewedRollout, actual *forecast.Result) error {
	if name == "" {
		return nil
	}
	var html bytes.Buffer
	if err := page.Write(&html, page.Report{Title: r.Title, Forecast: r.forecast, Actual: actual}); err != nil {
		return err
	}
	if err := os.WriteFile(name, html.Bytes(), 0o644); err != nil { //nolint:gosec // a page to share, with no secrets
		return fmt.Errorf("--report: %w", err)
	}
	fmt.Fprintln(a.Err, "The report is in", report.Clean(name))
	return nil
}
