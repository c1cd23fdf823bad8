package page

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"poolwright.dev/poolwright/internal/forecast"
)

// figure is one headline number. Forecast and Change are set on a page with both results.
type figure struct {
	Label, Value, Forecast, Change string
}

func figuresOf(both results) []figure {
	measure := func(label string, format func(float64) string, of func(*forecast.Result) float64) figure {
		f := figure{Label: label, Value: format(of(both.Main()))}
		if both.Both() {
			f.Forecast, f.Change = format(of(both.Forecast)), change(of(both.Forecast), of(both.Actual))
		}
		return f
	}
	count := func(label string, of func(*forecast.Result) int) figure {
		return measure(label, func(n float64) string { return strconv.Itoa(int(n)) }, func(r *forecast.Result) float64 { return float64(of(r)) })
	}
	seconds := func(s float64) string { return span(forecast.Seconds(s)) }
	return []figure{
		measure("Duration", seconds, func(r *forecast.Result) float64 { return float64(r.Duration) }),
		count("Nodes rolled", func(r *forecast.Result) int { return len(rolled(r)) }),
		count("Evictions", func(r *forecast.Result) int { return r.Evictions }),
		count("Pods moved twice", func(r *forecast.Result) int { return r.MovedTwice }),
		count("Workloads at risk", func(r *forecast.Result) int { return len(r.Outages) }),
	}
}

// rolled leaves out the nodes that failed, or were still in flight when the rollout stopped.
func rolled(r *forecast.Result) []forecast.Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n forecast.Node) bool { return n.Failure != "" || slices.Contains(r.Left, n.Name) })
}

// change says how far what happened lies from the forecast, where a percentage can say it.
func change(forecast, actual float64) string {
	if forecast == 0 {
		return ""
	}
	if percent := math.Round(100 * (actual - forecast) / forecast); percent != 0 {
		return fmt.Sprintf("%+.0f%%", percent)
	}
	return ""
}
