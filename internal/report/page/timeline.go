package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
)

// maxLabelledNodes is the most nodes that start out with a row tall enough for a name.
const maxLabelledNodes = 90

type timeline struct {
	Zones []zone
	Dense bool
	// LongestName counts characters.
	LongestName int
}

type zone struct {
	Name string
	Rows []row
}

// row is one node. On a page with both results, Track is what happened and Forecast lies under it.
type row struct {
	Name            string
	Track, Forecast *track
}

type track struct {
	Bars   []bar
	Failed bool
	Took   forecast.Seconds
	// Description is the track in words, for a tooltip or a screen reader.
	Description string
}

type bar struct {
	Phase       string
	Left, Width percent
}

func timelineOf(both results, x axis) timeline {
	nodes := match(both,
		func(r *forecast.Result) []forecast.Node { return r.Nodes },
		func(n forecast.Node) string { return n.Name })
	t := timeline{Dense: len(nodes) > maxLabelledNodes}
	rows := map[string][]row{}
	for _, node := range nodes {
		r := row{Name: node.Main().Name, Track: trackOf(node.Actual, x), Forecast: trackOf(node.Forecast, x)}
		if both.Actual == nil {
			r.Track, r.Forecast = r.Forecast, nil
		}
		rows[node.Main().Zone] = append(rows[node.Main().Zone], r)
		t.LongestName = max(t.LongestName, len(r.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		t.Zones = append(t.Zones, zone{cmp.Or(name, "No zone"), rows[name]})
	}
	return t
}

func trackOf(n *forecast.Node, x axis) *track {
	if n == nil {
		return nil
	}
	c := &track{Failed: n.Failure != "", Took: n.End - n.Start, Description: "starts at " + span(n.Start)}
	edges := []forecast.Seconds{n.Start, n.Drained, n.Updated, n.End}
	for i, phase := range []string{"draining", "updating", "verifying"} {
		if from, to := edges[i], edges[i+1]; to > from {
			c.Bars = append(c.Bars, bar{phase, x.at(from), x.at(to) - x.at(from)})
			c.Description += fmt.Sprintf(", %s %s", phase, span(to-from))
		}
	}
	c.Description += ", " + report.Count(n.Evictions, "eviction")
	if c.Failed {
		c.Description += "; failed: " + n.Failure
	}
	return c
}
