package schedule

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/api/v1alpha1"
)

func at(text string) time.Time {
	t, _ := time.Parse("2006-01-02 15:04", text)
	return t
}

func parsed(t rapid.TB, cron, zone string, deadline time.Duration) *Schedule {
	s, err := Parse(v1alpha1.Schedule{Cron: cron, TimeZone: zone, StartingDeadline: &metav1.Duration{Duration: deadline}})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Berlin's clocks go from 02:00 to 03:00 on 28 March 2027, at 01:00 UTC, and back on 31 October, at 01:00 UTC.
func TestTimesInUTC(t *testing.T) {
	for name, c := range map[string]struct{ cron, from, want string }{
		"the hour stays local":                   {"0 22 * * *", "2027-03-27 00:00", "2027-03-27 21:00, 2027-03-28 20:00"},
		"a skipped time comes that night":        {"30 2 * * *", "2027-03-27 00:00", "2027-03-27 01:30, 2027-03-28 01:30, 2027-03-29 00:30"},
		"a repeated time comes once":             {"30 2 * * *", "2027-10-30 12:00", "2027-10-31 00:30, 2027-11-01 01:30"},
		"a day matches by its number or weekday": {"0 12 1 * mon", "2027-01-26 00:00", "2027-02-01 11:00, 2027-02-08 11:00"},
		"a macro":                                {"@monthly", "2027-01-15 00:00", "2027-01-31 23:00"},
	} {
		s, next := parsed(t, c.cron, "Europe/Berlin", 0), at(c.from)
		for want := range strings.SplitSeq(c.want, ", ") {
			if next = s.Next(next); !next.Equal(at(want)) {
				t.Errorf("%s: got %s, want %s", name, next.UTC(), want)
			}
		}
	}
}

func TestMissedTimesMakeOneRunWithinTheDeadline(t *testing.T) {
	last, now := at("2027-01-01 22:00"), at("2027-04-02 09:00")
	for deadline, want := range map[time.Duration]time.Time{0: at("2027-04-01 22:00"), 11 * time.Hour: at("2027-04-01 22:00"), 10 * time.Hour: {}} {
		if got := parsed(t, "0 22 1 * *", "", deadline).Due(last, now); !got.Equal(want) {
			t.Errorf("with a deadline of %s: got %s, want %s", deadline, got, want)
		}
	}
}

func TestDueIsTheLastOfTheTimesBetween(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := parsed(t, rapid.SampledFrom([]string{"30 2 * * *", "0 * * * *", "15 1,2,3 * * sun", "0 0 31 * *"}).Draw(t, "cron"),
			rapid.SampledFrom([]string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"}).Draw(t, "zone"), 0)
		last := at("2027-01-01 00:00").Add(time.Duration(rapid.IntRange(0, 365*24*60).Draw(t, "last")) * time.Minute)
		now := last.Add(time.Duration(rapid.IntRange(0, 90*24*60).Draw(t, "gap")) * time.Minute)
		var want time.Time
		for next := s.Next(last); !next.After(now); next = s.Next(next) {
			want = next
		}
		if got := s.Due(last, now); !got.Equal(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestWhatIsNoCalendarTimeIsRefused(t *testing.T) {
	for _, cron := range []string{"", "0 22 1 *", "0 0 22 1 * *", "61 * * * *", "0 0 30 2 *", "@every 1h", "TZ=UTC 0 0 * * *", "@triggered"} {
		if _, err := Parse(v1alpha1.Schedule{Cron: cron}); err == nil {
			t.Errorf("%q is taken", cron)
		}
	}
}
