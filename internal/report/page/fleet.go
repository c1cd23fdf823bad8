package page

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strconv"
	"time"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
)

//go:embed fleet.html
var fleetLayout string

// Fleet is what the page of a Rollout shows.
type Fleet struct {
	Title    string
	Forecast *forecast.Fleet
	Remarks  []string
	// Outcome, Good and Clusters say how a run has ended. They are zero for a forecast alone.
	Outcome  string
	Good     bool
	Clusters map[string]ClusterOutcome
}

// ClusterOutcome is what a run did in one cluster. Actual may be nil.
type ClusterOutcome struct {
	Summary  string
	Troubled bool
	Actual   *forecast.Result
}

// WriteFleet writes the page of a Rollout: its waves, their clusters, and those clusters' nodes.
func WriteFleet(w io.Writer, f Fleet) error { return render(w, fleetLayout, fleetContentOf(f)) }

type fleetContent struct {
	Fleet
	Style       template.CSS
	Headline    headline
	Figures     []figure
	Axis        axis
	Waves       []wave
	LongestName int
}

type wave struct {
	Name, Terms string
	Clusters    []fleetCluster
}

type fleetCluster struct {
	ClusterOutcome
	Row      row
	Blockers []blocker
	Axis     axis
	Timeline timeline
}

func moment(t time.Time) string { return t.Format("Mon 2 Jan 2006, 15:04 MST") }

func fleetContentOf(f Fleet) fleetContent {
	since := func(t time.Time) forecast.Seconds { return forecast.SecondsOf(max(t.Sub(f.Forecast.Start), 0)) }
	// The waves' chart is a timeline on which each cluster stands for a node.
	whole := &forecast.Result{Start: f.Forecast.Start, Duration: since(f.Forecast.End)}
	nodes, blocked, clusters := 0, 0, f.Forecast.Clusters()
	for _, c := range clusters {
		if c.Result != nil {
			nodes += len(c.Result.Nodes)
			whole.Nodes = append(whole.Nodes, forecast.Node{Name: c.Name, Start: since(c.Start), Drained: since(c.Start), Updated: since(c.End), End: since(c.End)})
		}
		if c.Blocked() {
			blocked++
		}
	}
	content := fleetContent{Fleet: f, Style: style, Axis: axisOf(results{Forecast: whole}), Headline: headline{"Nothing blocks this Rollout", true}}
	if f.Outcome != "" {
		content.Headline = headline{f.Outcome, f.Good}
	} else if blocked > 0 {
		content.Headline = headline{Text: report.Count(blocked, "cluster") + " blocked"}
	}
	content.Figures = []figure{
		{Label: "Forecast end", Value: f.Forecast.End.Format("2 Jan, 15:04")}, {Label: "Duration", Value: span(whole.Duration)},
		{Label: "Waves", Value: strconv.Itoa(len(f.Forecast.Waves))}, {Label: "Clusters", Value: strconv.Itoa(len(clusters))}, {Label: "Nodes", Value: strconv.Itoa(nodes)},
	}
	for i := range f.Forecast.Waves {
		w := &f.Forecast.Waves[i]
		shown := wave{Name: cmp.Or(w.Name, "the only wave"), Terms: w.Terms(moment)}
		for j := range w.Clusters {
			c := clusterOf(&w.Clusters[j], f.Clusters[w.Clusters[j].Name])
			if from, to := since(w.Clusters[j].Start), since(w.Clusters[j].End); w.Clusters[j].Problem == "" {
				x := content.Axis
				c.Row.Track = &track{Took: to - from, Description: fmt.Sprintf("until %s", moment(w.Clusters[j].End)), Bars: []bar{{"updating", x.at(from), x.at(to) - x.at(from)}}}
			}
			shown.Clusters, content.LongestName = append(shown.Clusters, c), max(content.LongestName, len(c.Row.Name), c.Timeline.LongestName)
		}
		content.Waves = append(content.Waves, shown)
	}
	return content
}

func clusterOf(c *forecast.Cluster, outcome ClusterOutcome) fleetCluster {
	shown := fleetCluster{ClusterOutcome: outcome, Row: row{Name: c.Name}}
	if outcome.Summary == "" {
		shown.Summary, shown.Troubled = c.Summary(), c.Blocked()
	}
	if both := (results{Forecast: c.Result, Actual: outcome.Actual}); both.Main() != nil {
		shown.Axis, shown.Blockers = axisOf(both), blockersOf(both)
		shown.Timeline = timelineOf(both, shown.Axis)
	}
	return shown
}
