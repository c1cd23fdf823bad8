package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"poolwright.dev/poolwright/internal/forecast"
)

// percent is a position or a length on a chart.
type percent float64

func (p percent) String() string {
	return strconv.FormatFloat(math.Round(float64(p)*1000)/1000, 'f', -1, 64)
}

const (
	maxTicks = 8
	// tickRoom is the width that a tick's label needs.
	tickRoom percent = 8
	// foldWidth is the width of a fold, while all folds together stay within foldsWidth.
	foldWidth, foldsWidth percent = 4, 30
)

// axis maps time to the width that all charts share. It folds up a pause that is longer than
// half of the work, as the wait for a weekend's window would squeeze the work into a sliver.
type axis struct {
	stretches []stretch
	Ticks     []tick
	Folds     []stretch
}

// interval is a length of time, counted from the rollout's start.
type interval struct{ from, to forecast.Seconds }

// Length is how long it lasts.
func (i interval) Length() forecast.Seconds { return i.to - i.from }

// stretch is an interval with its place on the axis.
type stretch struct {
	interval
	folded      bool
	Left, Width percent
}

type tick struct {
	Left  percent
	Label string
}

func axisOf(both results) axis {
	x := axis{stretches: stretchesOf(both)}
	var shown forecast.Seconds
	var folds percent
	for _, s := range x.stretches {
		if s.folded {
			folds++
		} else {
			shown += s.Length()
		}
	}
	fold := min(foldWidth, foldsWidth/max(folds, 1))
	var left percent
	for i := range x.stretches {
		s := &x.stretches[i]
		s.Left, s.Width = left, fold
		if s.folded {
			x.Folds = append(x.Folds, *s)
		} else {
			s.Width = (100 - folds*fold) * percent(s.Length()/shown)
		}
		left += s.Width
	}
	x.addTicks(tickStep(shown))
	return x
}

// stretchesOf covers the time from 0 to the later end, and is never all folded.
func stretchesOf(both results) []stretch {
	busy, end := busyTimes(both)
	var work forecast.Seconds
	for _, b := range busy {
		work += b.Length()
	}
	var stretches []stretch
	var shownFrom, idleFrom forecast.Seconds
	for _, next := range append(busy, interval{end, end}) {
		if pause := (interval{idleFrom, next.from}); work > 0 && pause.Length() > work/2 {
			stretches = append(stretches, stretch{interval: interval{shownFrom, pause.from}}, stretch{interval: pause, folded: true})
			shownFrom = pause.to
		}
		idleFrom = next.to
	}
	stretches = append(stretches, stretch{interval: interval{shownFrom, end}})
	return slices.DeleteFunc(stretches, func(s stretch) bool { return s.Length() == 0 })
}

// busyTimes returns, in order, the times at which either result has a node in flight.
func busyTimes(both results) (busy []interval, end forecast.Seconds) {
	var flights []interval
	for _, r := range []*forecast.Result{both.Forecast, both.Actual} {
		if r == nil {
			continue
		}
		end = max(end, r.Duration)
		for _, n := range r.Nodes {
			flights, end = append(flights, interval{n.Start, n.End}), max(end, n.End)
		}
	}
	slices.SortFunc(flights, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	for _, flight := range flights {
		if last := len(busy) - 1; last >= 0 && flight.from <= busy[last].to {
			busy[last].to = max(busy[last].to, flight.to)
		} else {
			busy = append(busy, flight)
		}
	}
	return busy, cmp.Or(end, 1)
}

func (x *axis) at(t forecast.Seconds) percent {
	for _, s := range x.stretches {
		if t <= s.to {
			return s.Left + s.Width*percent(max(t-s.from, 0)/s.Length())
		}
	}
	return 100
}

func (x *axis) addTicks(step forecast.Seconds) {
	var free percent
	for _, s := range x.stretches {
		if s.folded {
			continue
		}
		for t := step * forecast.Seconds(math.Ceil(float64(s.from/step))); t <= s.to; t += step {
			if left := x.at(t); left >= free && left <= 100-tickRoom/2 {
				x.Ticks, free = append(x.Ticks, tick{left, tickLabel(int(t))}), left+tickRoom
			}
		}
	}
}

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

func tickStep(shown forecast.Seconds) forecast.Seconds {
	for _, step := range []forecast.Seconds{
		1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour,
	} {
		if shown <= step*maxTicks {
			return step
		}
	}
	return day * forecast.Seconds(math.Ceil(float64(shown/maxTicks/day)))
}

// tickLabel leaves out the units that are zero, as in "2d 15m".
func tickLabel(seconds int) string {
	var parts []string
	for i, unit := range []int{day, hour, minute, 1} {
		if seconds >= unit {
			parts = append(parts, fmt.Sprintf("%d%c", seconds/unit, "dhms"[i]))
			seconds %= unit
		}
	}
	return cmp.Or(strings.Join(parts, " "), "0")
}
