package cli

import (
	"fmt"
	"slices"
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
	Until time.Time `json:"until,omitzero"`
	// Rolled counts the nodes that this run has finished, and RolledEarlier those that earlier runs had.
	Rolled        int               `json:"rolled"`
	RolledEarlier int               `json:"rolledEarlier"`
	Duration      forecast.Seconds  `json:"durationSeconds"`
	Evictions     int               `json:"evictions"`
	Nodes         []nodeState       `json:"nodes"`
	Blockers      []rollout.Blocker `json:"blockers"`
	Losses        []rollout.Loss    `json:"losses"`
	// Unneeded names the nodes that said that they need no update.
	Unneeded []string `json:"unneeded,omitempty"`

	kind     rollout.Kind
	record   *runner.Record
	timedOut bool
	// undoes is set when the failure is about to be undone.
	undoes bool
}

// nodeState is one member of a rollout, in the form of -o json.
type nodeState struct {
	Name  string        `json:"name"`
	Phase rollout.Phase `json:"phase"`
	// Unknown is set on a failed node whose command may have succeeded, or may still run.
	Unknown   bool      `json:"unknown,omitempty"`
	Message   string    `json:"message,omitempty"`
	Waiting   string    `json:"waiting,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	Evictions int       `json:"evictions"`
	Successor string    `json:"successor,omitempty"`
}

func nodeStatesOf(record *runner.Record) []nodeState {
	states := make([]nodeState, len(record.Members))
	for i := range record.Members {
		m := &record.Members[i]
		states[i] = nodeState{m.Name, m.Phase, runner.OutcomeUnknown(m), m.Message, record.Waits[m.Name], m.Started, m.Ended, m.Evictions, m.Successor}
	}
	return states
}

func outcomeOf(cluster string, result *runner.Result, actual *forecast.Result, timedOut bool) rollOutcome {
	record := result.Record
	if record == nil {
		record = &runner.Record{}
	}
	o := rollOutcome{
		Cluster: cluster, ID: record.ID, Outcome: result.Outcome, Earlier: result.Earlier, Finished: record.Finished, Until: result.Until,
		Duration: actual.Duration, Evictions: actual.Evictions, Nodes: nodeStatesOf(record), Blockers: actual.Blockers, Losses: lossesOf(record),
		record: record, timedOut: timedOut,
	}
	for i := range record.Members {
		if m := &record.Members[i]; m.Unneeded && m.Phase == rollout.Skipped {
			o.Unneeded = append(o.Unneeded, m.Name)
		}
	}
	for _, name := range record.Named(rollout.Done) {
		if result.Rolled[name] {
			o.Rolled++
		} else {
			o.RolledEarlier++
		}
	}
	return o
}

func lossesOf(record *runner.Record) []rollout.Loss {
	return append([]rollout.Loss{}, rollout.LossesOf(record.Members)...)
}

// printLosses shortens a long list unless all are asked for.
func (a *App) printLosses(losses []rollout.Loss, all bool) {
	const shown = 20
	for i, loss := range losses {
		if i == shown && !all {
			fmt.Fprintf(a.Out, "and %d more; rollout status -o wide lists them\n", len(losses)-shown)
			return
		}
		fmt.Fprintln(a.Out, StyleOf(a.Out).Bad("Lost:"), report.Clean(loss.Node+": "+loss.Message))
	}
}

func (a *App) printOutcome(output report.Format, o rollOutcome) error {
	if output.IsData() {
		return report.Data(a.Out, output, o)
	}
	style := StyleOf(a.Out)
	if len(o.Blockers) > 0 {
		writeBlockers(a.Out, style, o.Blockers, output == report.Wide)
	}
	if !o.Earlier {
		a.printLosses(o.Losses, output == report.Wide)
	}
	for _, node := range o.Nodes {
		switch {
		case node.Unknown:
			fmt.Fprintln(a.Out, style.Bad("Unknown:"), report.Clean(node.Name+": "+node.Message))
		case node.Phase == rollout.Failed:
			fmt.Fprintln(a.Out, style.Bad("Failed:"), report.Clean(node.Name+": "+node.Message))
		}
	}
	if o.kind.IsMaintenance() {
		fmt.Fprintln(a.Out, report.Clean(o.maintenanceSentence()))
		return nil
	}
	if len(o.Unneeded) > 0 {
		fmt.Fprintln(a.Out, "Needed no update:", report.Clean(report.Names(o.Unneeded)))
	}
	if left := o.record.Named(rollout.Updating, rollout.Verifying); len(left) > 0 {
		fmt.Fprintln(a.Out, "Still cordoned, with an update under way:", report.Clean(report.Names(left)))
	}
	if skipped := slices.DeleteFunc(o.record.Named(rollout.Skipped), o.unneeded); len(skipped) > 0 && !o.Earlier {
		fmt.Fprintln(a.Out, "Skipped:", report.Clean(report.Names(skipped)))
	}
	if o.RolledEarlier > 0 && !o.Earlier {
		fmt.Fprintf(a.Out, "Earlier runs, from %s on, rolled %s.\n", report.Moment(o.record.Began.Local()), report.Count(o.RolledEarlier, "node"))
	}
	fmt.Fprintln(a.Out, report.Clean(o.sentence()))
	return nil
}

func (o rollOutcome) unneeded(name string) bool {
	_, found := slices.BinarySearch(o.Unneeded, name)
	return found
}

func (o rollOutcome) sentence() string {
	due := slices.DeleteFunc(slices.Clone(o.Nodes), func(n nodeState) bool { return o.unneeded(n.Name) })
	noun := "node"
	if o.RolledEarlier > 0 {
		noun = "remaining node"
	}
	rolled := fmt.Sprintf("Rolled %d of %s on cluster %s", o.Rolled, report.Count(len(due)-o.RolledEarlier, noun), o.Cluster)
	switch {
	case o.Earlier:
		return fmt.Sprintf("This rollout finished at %s; pass --again to roll its nodes anew.", report.Moment(o.Finished.Local()))
	case o.Outcome == rollout.Complete && len(due) == 0 && len(o.Unneeded) > 0:
		return fmt.Sprintf("Nothing to roll on cluster %s: no node needs the update.", o.Cluster)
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
	case o.undoes:
		return rolled + " before it failed."
	case o.Outcome == rollout.Halted && !slices.ContainsFunc(o.record.Members, func(m rollout.Member) bool { return m.KeepCordon }):
		return rolled + ". The same command tries a failed node again, and rollout skip leaves it."
	case o.Outcome == rollout.Halted:
		return rolled + ". A failed node stays cordoned; the same command tries it again, and rollout skip leaves it."
	case o.Outcome == rollout.Aborted:
		return rolled + " before the rollout was aborted."
	case o.timedOut:
		return rolled + " before --timeout. The same command resumes."
	}
	return rolled + " before the interrupt. The same command resumes."
}
