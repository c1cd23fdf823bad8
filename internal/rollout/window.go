package rollout

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // windows must not depend on the machine's zone files

	"poolwright.dev/poolwright/api/v1alpha1"
)

const day = 24 * time.Hour

// Window is a recurring span of time in which nodes may start.
type Window struct {
	days         []v1alpha1.Weekday
	hour, minute int
	length       time.Duration
	zone         *time.Location
}

func newWindow(stated v1alpha1.Window) (Window, error) {
	start, err := time.Parse("15:04", stated.Start)
	if err != nil {
		return Window{}, fmt.Errorf("start %q is no time of day; write it like 22:00", stated.Start)
	}
	zone, err := time.LoadLocation(stated.TimeZone)
	if err != nil {
		return Window{}, fmt.Errorf("%w; use a name such as Europe/Berlin", err)
	}
	return Window{stated.Days, start.Hour(), start.Minute(), stated.Duration.Duration, zone}, nil
}

// Opens returns now if a window is open or there are none, else the time at which the next opens.
func Opens(windows []Window, now time.Time) time.Time {
	next := now
	for i, w := range windows {
		if opens := w.opens(now); i == 0 || opens.Before(next) {
			next = opens
		}
	}
	return next
}

func (w Window) opens(now time.Time) time.Time {
	local := now.In(w.zone)
	// Every week repeats, so a longer window needs no look further back.
	for offset := -min(int(w.length/day), 7) - 2; ; offset++ {
		date := time.Date(local.Year(), local.Month(), local.Day()+offset, w.hour, w.minute, 0, 0, time.UTC)
		if len(w.days) > 0 && !slices.Contains(w.days, v1alpha1.Weekday(date.Format("Mon"))) && offset <= 7 {
			continue
		}
		switch start := w.instantOf(date); {
		case start.After(now):
			return start
		case now.Before(start.Add(w.length)):
			return now
		}
	}
}

// instantOf returns the first moment at which the zone's clocks show wall, given as UTC.
// Where a clock change skips that time, it is the moment of the change.
func (w Window) instantOf(wall time.Time) time.Time {
	var start time.Time
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, assumed := near.In(w.zone).Zone()
		start = wall.Add(-time.Duration(assumed) * time.Second).In(w.zone)
		if _, actual := start.Zone(); actual == assumed {
			return start
		}
	}
	_, change := start.ZoneBounds()
	return change
}
