package rollout

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/api/v1alpha1"
)

func windowOf(t rapid.TB, start, zone string, length time.Duration, days ...v1alpha1.Weekday) []Window {
	w, err := newWindow(v1alpha1.Window{Days: days, Start: start, TimeZone: zone, Duration: metav1.Duration{Duration: length}})
	if err != nil {
		t.Fatal(err)
	}
	return []Window{w}
}

// In 2026 Berlin's clocks go from 02:00 to 03:00 on 29 March, and from 03:00 to 02:00 on 25 October.
func TestWindowsFollowTheClocksOfTheirZone(t *testing.T) {
	saturdayNight := windowOf(t, "22:00", "Europe/Berlin", 6*time.Hour, "Sat")
	halfPastTwo := windowOf(t, "02:30", "Europe/Berlin", time.Hour)
	for _, c := range []struct {
		name       string
		windows    []Window
		now, opens string
	}{
		{"in winter it opens an hour ahead of UTC", saturdayNight, "2026-03-25T12:00:00Z", "2026-03-28T21:00:00Z"},
		{"it lasts six real hours over the change", saturdayNight, "2026-03-29T02:59:00Z", "2026-03-29T02:59:00Z"},
		{"in summer it opens two hours ahead", saturdayNight, "2026-03-29T03:00:00Z", "2026-04-04T20:00:00Z"},
		{"a skipped start opens at the change", halfPastTwo, "2026-03-28T23:00:00Z", "2026-03-29T01:00:00Z"},
		{"a repeated start opens at the first", halfPastTwo, "2026-10-24T23:00:00Z", "2026-10-25T00:30:00Z"},
		{"and not again at the second", halfPastTwo, "2026-10-25T01:30:00Z", "2026-10-26T01:30:00Z"},
		{"the day is the zone's own", windowOf(t, "01:00", "Pacific/Auckland", time.Hour, "Mon"), "2026-07-01T00:00:00Z", "2026-07-05T13:00:00Z"},
		{"the earliest of several opens first", append(saturdayNight, halfPastTwo...), "2026-03-25T12:00:00Z", "2026-03-26T01:30:00Z"},
		{"without windows it is always open", nil, "2026-03-25T12:00:00Z", "2026-03-25T12:00:00Z"},
	} {
		now, _ := time.Parse(time.RFC3339, c.now)
		if got := Opens(c.windows, now).UTC().Format(time.RFC3339); got != c.opens {
			t.Errorf("%s: at %s it opens %s, want %s", c.name, c.now, got, c.opens)
		}
	}
}

func TestWindowIsClosedUntilItOpensAndThenOpen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom([]string{"", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"}).Draw(t, "zone")
		start := time.Unix(rapid.Int64Range(0, 95).Draw(t, "quarter")*900, 0).UTC().Format("15:04")
		length := time.Duration(rapid.IntRange(1, 3000).Draw(t, "minutes")) * time.Minute
		windows := windowOf(t, start, zone, length, rapid.SampledFrom([]v1alpha1.Weekday{"Mon", "Sat", "Sun"}).Draw(t, "day"))
		now := time.Unix(1767225600+rapid.Int64Range(0, 365*86400).Draw(t, "second"), 0)

		opens := Opens(windows, now)
		if wait := opens.Sub(now); wait < 0 || wait > 7*day+time.Hour {
			t.Fatalf("it opens in %s", wait)
		}
		if !Opens(windows, opens).Equal(opens) || !Opens(windows, now.Add(opens.Sub(now)/2)).Equal(opens) {
			t.Fatalf("asking later gives another time than %s", opens)
		}
	})
}
