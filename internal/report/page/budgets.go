package page

import (
	"fmt"

	"poolwright.dev/poolwright/internal/forecast"
)

// budgetChart is one budget's use over time, drawn in a square of 100 by 100.
type budgetChart struct {
	forecast.BudgetUse
	// Use and Forecast are SVG paths. Forecast is set on a page with both results.
	Use, Forecast string
	LimitY        percent
}

func budgetChartsOf(both results, x axis) []budgetChart {
	var charts []budgetChart
	list := func(r *forecast.Result) []forecast.BudgetUse { return r.Budgets }
	for _, p := range match(both, list, func(b forecast.BudgetUse) string { return b.Name }) {
		if both.Both() && p.Actual == nil {
			continue // With no use to show, its forecast would pass for what happened.
		}
		use := p.Main()
		top := max(use.Limit, use.Peak, 1)
		if p.Both() {
			top = max(top, p.Forecast.Peak)
		}
		// The highest line stays clear of the chart's edge.
		y := func(down int) percent { return 100 - 88*percent(down)/percent(top) }
		chart := budgetChart{BudgetUse: *use, Use: stepPath(use.Steps, both.Main().Duration, x, y), LimitY: y(use.Limit)}
		if p.Both() {
			chart.Forecast = stepPath(p.Forecast.Steps, both.Forecast.Duration, x, y)
		}
		charts = append(charts, chart)
	}
	return charts
}

func stepPath(steps []forecast.Step, end forecast.Seconds, x axis, y func(int) percent) string {
	path := []byte("M0 100")
	for _, step := range steps {
		path = fmt.Appendf(path, "H%sV%s", x.at(step.At), y(step.Down))
		end = max(end, step.At)
	}
	return string(fmt.Appendf(path, "H%sV100", x.at(end)))
}
