package cli

import (
	"bytes"
	"fmt"
	"os"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/report/page"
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
			*forecast.Result
		}{r.Cluster(), r.forecast})
	}
	writeForecast(a.Out, StyleOf(a.Out), r.Title, r.forecast, output == report.Wide)
	return nil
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
