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
func (a *app) printForecasts(flags *rollFlags, rollings []*rolling) error {
	var blocked error
	for i, r := range rollings {
		a.warnOfUpdateConfig(r)
		switch {
		case r.Refusal != nil:
			a.warn("%v", r.Refusal)
		case r.Earlier:
			a.warn("this rollout finished at %s, so the command would do nothing; pass --again to forecast a new one", report.Moment(r.Record.Finished))
		}
		if err := a.printForecast(flags.output, r, i == 0); err != nil {
			return err
		}
		if err := a.writeReport(flags.report, r, nil); err != nil {
			return err
		}
		if len(r.forecast.Blockers) > 0 || len(r.forecast.Left) > 0 {
			blocked = exit(exitBlocked)
		}
	}
	return blocked
}

func (a *app) printForecast(output report.Format, r *rolling, first bool) error {
	if !first && output != report.JSON {
		fmt.Fprintln(a.Out, "---")
	}
	if output.IsData() {
		return report.Data(a.Out, output, struct {
			Cluster string `json:"cluster"`
			*forecast.Result
		}{r.cluster, r.forecast})
	}
	writeForecast(a.Out, styleOf(a.Out), r.job.Title, r.forecast, output == report.Wide)
	return nil
}

func (a *app) writeReport(name string, r *rolling, actual *forecast.Result) error {
	if name == "" {
		return nil
	}
	var html bytes.Buffer
	if err := page.Write(&html, page.Report{Title: r.job.Title, Forecast: r.forecast, Actual: actual}); err != nil {
		return err
	}
	if err := os.WriteFile(name, html.Bytes(), 0o644); err != nil { //nolint:gosec // a page to share, with no secrets
		return fmt.Errorf("--report: %w", err)
	}
	fmt.Fprintln(a.Err, "The report is in", report.Clean(name))
	return nil
}
