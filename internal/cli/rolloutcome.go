package cli

import (
	"fmt"
	"time"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// rollOutcome is how a run ended, in the form of -o json.
type rollOutcome struct {
	Cluster string          `json:"cluster"`
	ID      string          `json:"id,omitempty"`
	Outcome rollout.Outcome `json:"outcome"`
	// Earlier is set when the rollout had finished before this run.
	Earlier  bool      `json:"earlier,omitempty"`
	Finished time.Time `json:"finished,omitzero"`
	// Until is when the next window opens.
	Until     time.Time         `json:"until,omitzero"`
	Duration  forecast.Seconds  `json:"durationSeconds"`
	Evictions int               `json:"evictions"`
	Nodes     []nodeState       `json:"nodes"`
	Blockers  []rollout.Blocker `json:"blockers"`

	record   *runner.Record
	timedOut bool
}

// nodeState is one member of a rollout, in the form of -o json.
type nodeState struct {
	Name      string        `json:"name"`
	Phase     rollout.Phase `json:"phase"`
	Message   string        `json:"message,omitempty"`
	Waiting   string        `json:"waiting,omitempty"`
	Started   time.Time     `json:"started,omitzero"`
	Ended     time.Time     `json:"ended,omitzero"`
	Evictions int           `json:"evictions"`
	Successor string        `json:"successor,omitempty"`
}

func nodeStatesOf(record *runner.Record) []nodeState {
	states := make([]nodeState, len(record.Members))
	for i := range record.Members {
		m := &record.Members[i]
		states[i] = nodeState{m.Name, m.Phase, m.Message, record.Waits[m.Name], m.Started, m.Ended, m.Evictions, m.Successor}
	}
	return states
}

func outcomeOf(cluster string, result *runner.Result, actual *forecast.Result, timedOut bool) rollOutcome {
	record := result.Record
	if record == nil {
		record = &runner.Record{}
	}
	return rollOutcome{
		Cluster: cluster, ID: record.ID, Outcome: result.Outcome, Earlier: result.Earlier, Finished: record.Finished, Until: result.Until,
		Duration: actual.Duration, Evictions: actual.Evictions, Nodes: nodeStatesOf(record), Blockers: actual.Blockers,
		record: record, timedOut: timedOut,
	}
}

func (a *app) printOutcome(output report.Format, o rollOutcome) error {
	if output.IsData() {
		return report.Data(a.Out, output, o)
	}
	style := styleOf(a.Out)
	if len(o.Blockers) > 0 {
		writeBlockers(a.Out, style, o.Blockers, output == report.Wide)
	}
	for _, node := range o.Nodes {
		if node.Phase == rollout.Failed {
			fmt.Fprintln(a.Out, style.Bad("Failed:"), report.Clean(node.Name+": "+node.Message))
		}
	}
	if left := o.record.Named(rollout.Updating, rollout.Verifying); len(left) > 0 {
		fmt.Fprintln(a.Out, "Still cordoned, with an update under way:", report.Clean(report.Names(left)))
	}
	if skipped := o.record.Named(rollout.Skipped); len(skipped) > 0 && !o.Earlier {
		fmt.Fprintln(a.Out, "Skipped:", report.Clean(report.Names(skipped)))
	}
	fmt.Fprintln(a.Out, report.Clean(o.sentence()))
	return nil
}

func (o rollOutcome) sentence() string {
	done := len(o.record.Named(rollout.Done))
	rolled := fmt.Sprintf("Rolled %d of %s on cluster %s", done, report.Count(len(o.Nodes), "node"), o.Cluster)
	switch {
	case o.Earlier:
		return fmt.Sprintf("This rollout finished at %s; pass --again to roll its nodes anew.", report.Moment(o.Finished.Local()))
	case o.Outcome == rollout.Complete && len(o.Nodes) == 0:
		return fmt.Sprintf("Nothing to roll on cluster %s: no node is outdated.", o.Cluster)
	case o.Outcome == rollout.Complete:
		return fmt.Sprintf("%s in %s, with %s.", rolled, report.Duration(o.Duration.Duration()), report.Count(o.Evictions, "eviction"))
	case len(o.Nodes) == 0:
		return "Stopped before the rollout began; nothing was changed."
	case o.Outcome == rollout.Blocked:
		return rolled + ". Remove the blockers and run the same command again."
	case o.Outcome == rollout.Postponed:
		return fmt.Sprintf("%s. The next window opens %s; run the same command then.", rolled, report.Moment(o.Until))
	case o.Outcome == rollout.Halted:
		return rolled + ". A failed node stays cordoned; the same command tries it again, and rollout skip leaves it."
	case o.Outcome == rollout.Aborted:
		return rolled + " before the rollout was aborted."
	case o.timedOut:
		return rolled + " before --timeout. The same command resumes."
	}
	return rolled + " before the interrupt. The same command resumes."
}
