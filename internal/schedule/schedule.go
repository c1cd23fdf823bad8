// Package schedule says when a Rollout's run is due. It is pure.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // schedules must not depend on the machine's zone files

	cron "github.com/netresearch/go-cron"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// Schedule is a parsed v1alpha1.Schedule.
type Schedule struct {
	times    *cron.SpecSchedule
	deadline time.Duration
}

// Parse refuses what a CronJob would, and a time that never comes.
func Parse(stated v1alpha1.Schedule) (*Schedule, error) {
	zone, err := time.LoadLocation(stated.TimeZone)
	if err != nil {
		return nil, fmt.Errorf("%w; use a name such as Europe/Berlin", err)
	}
	if strings.Contains(stated.Cron, "TZ=") {
		return nil, errors.New("it names a time zone; put that in timeZone")
	}
	// As in a CronJob, a day matches if its number or its weekday does.
	parsed, err := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).Parse(stated.Cron)
	if err != nil {
		return nil, fmt.Errorf(`%w; write minute, hour, day, month and weekday, like "0 22 1 * *"`, err)
	}
	times, byCalendar := parsed.(*cron.SpecSchedule)
	if !byCalendar {
		return nil, errors.New(`it names no time of day; write it like "0 22 1 * *"`)
	}
	s := &Schedule{times: new(*times)}
	if s.times.Location = zone; s.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("that date never comes; check the day and the month")
	}
	if stated.StartingDeadline != nil {
		s.deadline = stated.StartingDeadline.Duration
	}
	return s, nil
}

// Next returns the first time after t. A time that a clock change skips comes as much later, and one
// that it repeats comes once.
func (s *Schedule) Next(t time.Time) time.Time {
	for t = s.times.Next(t); !t.IsZero() && s.repeats(t); {
		t = s.times.Next(t)
	}
	return t
}

// repeats reports whether the zone's clocks have shown t's time before, and been put back since.
func (s *Schedule) repeats(t time.Time) bool {
	local := t.In(s.times.Location)
	change, _ := local.ZoneBounds()
	_, offset := local.Zone()
	_, earlier := change.Add(-time.Second).Zone()
	return !change.IsZero() && t.Sub(change) < time.Duration(earlier-offset)*time.Second
}

// Due returns the latest time after last for which a run may still begin now, or zero. However many
// times were missed, they make one run.
func (s *Schedule) Due(last, now time.Time) (due time.Time) {
	if s.deadline > 0 && now.Sub(last) > s.deadline {
		last = now.Add(-s.deadline - time.Nanosecond)
	}
	// Looking back ever further keeps a long outage of a frequent schedule cheap.
	for back := time.Hour; due.IsZero(); back *= 4 {
		from := last
		if now.Sub(last) > back {
			from = now.Add(-back)
		}
		for t := s.Next(from); !t.IsZero() && !t.After(now); t = s.Next(t) {
			due = t
		}
		if from.Equal(last) || back > 10*365*24*time.Hour {
			break
		}
	}
	return due
}
