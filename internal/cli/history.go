package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/fleet"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// history is what list and history show, in the form of -o json.
type history struct {
	// Runs holds the latest run of each Rollout.
	Runs     []pastRun     `json:"runs"`
	Rollouts []pastRollout `json:"rollouts"`
}

type pastRun struct {
	*fleet.Result
	By       string                    `json:"by,omitempty"`
	Reason   string                    `json:"reason,omitempty"`
	Approved map[string]fleet.Approval `json:"approved,omitempty"`
}

type pastRollout struct {
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
	Title   string `json:"title"`
	// Operation is what was done to each node, and Origin the run or the rollout that it was for.
	Operation string         `json:"operation,omitempty"`
	Origin    rollout.Origin `json:"origin,omitzero"`
	State     string         `json:"state"`
	By        string         `json:"by,omitempty"`
	Reason    string         `json:"reason,omitempty"`
	Began     time.Time      `json:"began"`
	Finished  time.Time      `json:"finished,omitzero"`
	Done      int            `json:"done"`
	Nodes     []nodeState    `json:"nodes"`
}

func (a *App) historyCommand(detailed bool) *cobra.Command {
	var output report.Format
	var source PoolSource
	cmd := &cobra.Command{Use: "list [ROLLOUT]", Short: "Show who ran which rollouts, when and why", Args: cobra.MaximumNArgs(1)}
	if detailed {
		cmd.Use, cmd.Short = "history [ID | ROLLOUT]", "Show the rollouts on record, with each node's outcome"
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		h, err := a.readHistory(cmd.Context(), &source, names)
		switch {
		case err != nil:
			return err
		case output.IsData():
			return report.Data(a.Out, output, h)
		case len(h.Runs)+len(h.Rollouts) == 0:
			fmt.Fprintln(a.Err, "No rollout is on record.")
		case output == report.Markdown:
			writeHistoryMarkdown(report.MarkdownWriter{Writer: a.Out}, h, detailed)
		default:
			a.printHistory(h, detailed, output == report.Wide)
		}
		return nil
	}
	a.addClusterFlags(cmd, &source)
	addMarkdownOutputFlag(cmd, &output)
	return cmd
}

// readHistory reads all the clusters of a Rollout's file, or else the one that the flags choose.
func (a *App) readHistory(ctx context.Context, source *PoolSource, names []string) (*history, error) {
	h, name := &history{Runs: []pastRun{}, Rollouts: []pastRollout{}}, append(names, "")[0]
	var sites []fleet.Site
	var runs []pastRun
	stated, err := a.findRolloutFile(ctx, source, names)
	switch {
	case err != nil:
	case stated != nil:
		name, sites, runs, err = a.historyOfFleet(ctx, source, stated)
	default:
		sites, runs, err = a.historyOfCluster(ctx, source)
	}
	if err != nil {
		return nil, err
	}
	meant := func(rollout string) bool {
		return name == "" || rollout == name || strings.HasSuffix(rollout, "/"+name)
	}
	h.Runs = append(h.Runs, slices.DeleteFunc(runs, func(r pastRun) bool { return !meant(r.Rollout) })...)
	for _, site := range sites {
		records, err := runner.History(ctx, site.Cluster)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			if meant(r.Origin().Rollout) || strings.HasPrefix(r.ID, name) {
				h.Rollouts = append(h.Rollouts, pastRolloutOf(site.Name, r))
			}
		}
	}
	if len(names) > 0 && len(h.Runs)+len(h.Rollouts) == 0 {
		return nil, fmt.Errorf("no rollout has the id or the name %q; rollout list shows them", name)
	}
	slices.SortStableFunc(h.Rollouts, func(a, b pastRollout) int { return b.Began.Compare(a.Began) })
	return h, nil
}

func (a *App) historyOfFleet(ctx context.Context, source *PoolSource, stated *v1alpha1.Rollout) (name string, sites []fleet.Site, runs []pastRun, _ error) {
	f, err := a.openFleet(ctx, stated, &rollFlags{source: *source})
	if err != nil {
		return "", nil, nil, err
	}
	a.warnOfUnreachable(f)
	if run := f.Latest(); run != nil {
		runs = []pastRun{{f.Status(run), run.By, run.Reason, run.Approved}}
	}
	return f.Name(), slices.DeleteFunc(f.Sites(), func(s fleet.Site) bool { return s.Unreachable != nil }), runs, nil
}

func (a *App) historyOfCluster(ctx context.Context, source *PoolSource) (sites []fleet.Site, runs []pastRun, _ error) {
	on, _, err := a.listRollouts(ctx, source)
	if err != nil {
		return nil, nil, err
	}
	copies, err := fleet.Copies(ctx, on.Cluster)
	for _, c := range copies {
		runs = append(runs, pastRun{c.Summary(time.Now()), c.By, c.Reason, c.Approved})
	}
	return []fleet.Site{{Name: cmp.Or(source.Cluster, a.Connection.ClusterName(), on.Cluster.Host), Runner: on}}, runs, err
}

func pastRolloutOf(cluster string, r *runner.Record) pastRollout {
	past := pastRollout{
		ID: r.ID, Cluster: cluster, Title: r.Title, Origin: r.Origin(), State: statusOf(r, time.Now()).State, By: cmp.Or(r.By, r.Runner), Reason: r.Reason,
		Began: r.Began, Finished: r.Finished, Done: len(r.Named(rollout.Done)), Nodes: nodeStatesOf(r),
	}
	if r.Request != nil {
		past.Operation = r.Request.Operation.Name
	}
	if r.Damaged() != nil {
		past.State = "damaged"
	} else if r.Archived && r.Verdict == nil {
		past.State = string(rollout.Interrupted)
	}
	return past
}

var (
	runColumns     = []string{"Rollout", "Run", "State", "Began", "By", "Reason", "Detail"}
	rolloutColumns = []string{"ID", "Began", "State", "Nodes", "By", "What", "Reason"}
	nodeColumns    = []string{"Node", "Outcome", "Started", "Took", "Detail"}
)

func (h *history) runRows() (rows [][]string) {
	for _, r := range h.Runs {
		details := []string{r.Message}
		for _, wave := range slices.Sorted(maps.Keys(r.Approved)) {
			details = append(details, fmt.Sprintf("wave %s approved by %s, %s", wave, r.Approved[wave].By, minute(r.Approved[wave].At)))
		}
		rows = append(rows, []string{r.Rollout, fmt.Sprint(r.Run), string(r.Outcome), minute(r.Began), r.By, r.Reason, strings.Trim(strings.Join(details, "; "), "; ")})
	}
	return rows
}

func (r *pastRollout) what() string {
	if r.Operation == "" {
		return r.Title
	}
	return r.Title + " (" + strings.TrimSuffix(r.Operation, " on") + ")"
}

func (h *history) rolloutRows() (rows [][]string) {
	for i := range h.Rollouts {
		r := &h.Rollouts[i]
		rows = append(rows, []string{r.ID, minute(r.Began), r.State, fmt.Sprintf("%d of %d", r.Done, len(r.Nodes)), r.By, r.what(), r.Reason})
	}
	return rows
}

func (r *pastRollout) headline() string {
	return strings.TrimSuffix(fmt.Sprintf("%s, begun %s by %s: %s", r.State, minute(r.Began), r.By, r.Reason), ": ")
}

// nodeRows puts first the nodes that did not simply succeed.
func (r *pastRollout) nodeRows() (rows [][]string) {
	rank := func(n nodeState) int {
		return slices.Index([]bool{n.Phase == rollout.Failed, n.Phase != rollout.Done, true}, true)
	}
	for _, n := range slices.SortedStableFunc(slices.Values(r.Nodes), func(a, b nodeState) int { return cmp.Compare(rank(a), rank(b)) }) {
		row := []string{n.Name, string(n.Phase), "-", "-", cmp.Or(n.Message, "-")}
		if n.Unknown {
			row[1] = "unknown"
		}
		if !n.Started.IsZero() {
			row[2] = minute(n.Started)
		}
		if !n.Started.IsZero() && !n.Ended.IsZero() {
			row[3] = report.Duration(n.Ended.Sub(n.Started))
		}
		rows = append(rows, row)
	}
	return rows
}

func (a *App) printHistory(h *history, detailed, whole bool) {
	if len(h.Runs) > 0 {
		report.Table(a.Out, upper(runColumns), h.runRows())
		fmt.Fprintln(a.Out)
	}
	if len(h.Rollouts) > 0 {
		report.Table(a.Out, upper(rolloutColumns), h.rolloutRows())
	}
	for i := 0; detailed && i < len(h.Rollouts); i++ {
		r := &h.Rollouts[i]
		writeSection(a.Out, StyleOf(a.Out), report.Clean(fmt.Sprintf("Rollout %s (%s): %s", r.ID, r.Title, r.headline())), upper(nodeColumns), r.nodeRows(), whole || len(h.Rollouts) == 1)
	}
}

func writeHistoryMarkdown(m report.MarkdownWriter, h *history, detailed bool) {
	m.Heading(2, "Rollout history")
	m.Table(runColumns, h.runRows())
	m.Table(rolloutColumns, cappedRows(h.rolloutRows()))
	for i := 0; detailed && i < len(h.Rollouts); i++ {
		r := &h.Rollouts[i]
		m.Heading(3, r.ID+": "+r.Title)
		m.Paragraph(r.headline())
		m.Details("Nodes", func() { m.Table(nodeColumns, cappedRows(r.nodeRows())) })
	}
}
