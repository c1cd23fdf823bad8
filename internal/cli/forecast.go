package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/report/page"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/shell"
)

// printForecasts is the end of a dry run.
func (a *App) printForecasts(ctx context.Context, flags *rollFlags, rollouts []*previewedRollout) error {
	var blocked error
	for i, r := range rollouts {
		a.warnOfUpdateConfig(r)
		a.warnOfGates(ctx, r)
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

// warnOfGates finds a mistyped gate, or a missing variable, before the night of the rollout.
func (a *App) warnOfGates(ctx context.Context, r *previewedRollout) {
	if err := r.CheckSecrets(); err != nil {
		a.Warn("the rollout could not begin from here: %v", err)
	} else if on := r.Runner.Cluster; on != nil {
		if cause := r.Caller.Gates(on).Ask(ctx, r.Gates()).Cause(); cause != "" {
			a.Warn("the gates would hold the rollout now: %s", cause)
		}
	}
}

func (a *App) printForecast(output report.Format, r *previewedRollout, first bool) error {
	if !first && output != report.JSON && output != report.Markdown {
		fmt.Fprintln(a.Out, "---")
	}
	if output.IsData() {
		return report.Data(a.Out, output, struct {
			Cluster string `json:"cluster"`
			// NodeImage is set when the nodes are reached through pods.
			NodeImage string        `json:"nodeImage,omitempty"`
			Undo      roll.Reversal `json:"undo,omitzero"`
			runner.Probes
			*forecast.Result
		}{r.Cluster(), r.Request.Operation.NodeImage, r.reversal(), r.probes, r.forecast})
	}
	if output == report.Markdown {
		writeForecastMarkdown(a.Out, r.Title, r.forecast, r.remarks())
		return nil
	}
	if writeRemarks(a.Out, r.remarks()) {
		fmt.Fprintln(a.Out)
	}
	writeForecast(a.Out, StyleOf(a.Out), r.Title, r.forecast, output == report.Wide)
	return nil
}

// writeRemarks reports whether there were any.
func writeRemarks(w io.Writer, remarks []string) bool {
	for _, line := range remarks {
		fmt.Fprintln(w, report.Clean(line))
	}
	return len(remarks) > 0
}

// reversal is zero for what is no update, is itself an undo, or has no command yet.
func (r *previewedRollout) reversal() roll.Reversal {
	if r.Spec.Kind != rollout.Update || r.Spec.Undo || slices.Equal(r.Request.Operation.Commands, []string{""}) || len(r.forecast.Nodes) == 0 {
		return roll.Reversal{}
	}
	return r.Undo
}

// remarks says how the nodes are reached, what they have answered, and whether they could go back.
func (r *previewedRollout) remarks() []string {
	lines := accessRemarks(r.Request.Operation.NodeImage)
	if names := r.probes.Unneeded; len(names) > 0 {
		lines = append(lines, "No update is needed on: "+report.Names(names))
	}
	if names := r.probes.Unprobed; len(names) > 0 {
		lines = append(lines, fmt.Sprintf("Taken to need the update, and %s: %s", r.probes.Why, report.Names(names)))
	}
	for _, warning := range r.forecast.Warnings {
		lines = append(lines, "Warning: "+warning+".")
	}
	return append(lines, undoRemarks(r.reversal(), roll.UndoesOnFailure(&r.Request))...)
}

func accessRemarks(image string) []string {
	if image == "" {
		return nil
	}
	return []string{fmt.Sprintf("Each node is reached as root through a short-lived privileged pod of %s. That needs the rights to create, get and delete pods, and to create and get pods/exec, in %s.", image, shell.Namespace)}
}

func undoRemarks(undo roll.Reversal, automatic bool) []string {
	switch {
	case undo.How == "":
		return nil
	case undo.Possible && automatic:
		return []string{"A failure is undone " + undo.How + "."}
	case undo.Possible:
		return []string{"It can be undone " + undo.How + "."}
	case automatic:
		return []string{"It cannot be undone, as " + undo.How + ". So a failure halts it, though onFailure is Undo."}
	}
	return []string{"It cannot be undone, as " + undo.How + "."}
}

func (a *App) writeReport(name string, r *previewedRollout, actual *forecast.Result) error {
	return a.writePage(name, func(w io.Writer) error {
		return page.Write(w, page.Report{Title: r.Title, Forecast: r.forecast, Actual: actual})
	})
}

// writePage does nothing without a name.
func (a *App) writePage(name string, write func(io.Writer) error) error {
	if name == "" {
		return nil
	}
	var html bytes.Buffer
	if err := write(&html); err != nil {
		return err
	}
	if err := os.WriteFile(name, html.Bytes(), 0o644); err != nil { //nolint:gosec // a page to share, with no secrets
		return fmt.Errorf("--report: %w", err)
	}
	fmt.Fprintln(a.Err, "The report is in", report.Clean(name))
	return nil
}
