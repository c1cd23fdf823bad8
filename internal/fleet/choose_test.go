package fleet

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// offline returns a fleet whose one cluster holds whatever the test stores there.
func offline(t *testing.T, now time.Time, schedule *v1alpha1.Schedule) (*Fleet, *clocktesting.FakeClock) {
	clock := clocktesting.NewFakeClock(now)
	f, err := New(t.Context(), Config{
		Clock:  clock,
		Engine: func(context.Context, []v1alpha1.Pool) (*engine.Engine, error) { return &engine.Engine{}, nil },
		Rollout: &v1alpha1.Rollout{
			ObjectMeta: metav1.ObjectMeta{Name: "patch", CreationTimestamp: metav1.NewTime(now)},
			Spec:       v1alpha1.RolloutSpec{Update: &v1alpha1.NodeUpdate{Reboot: "Always"}, Schedule: schedule},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return f, clock
}

// play asks each minute, as an operator would, and returns when runs began. Each takes some time.
func play(t *testing.T, f *Fleet, clock *clocktesting.FakeClock, span, takes time.Duration) (began []string) {
	for end := clock.Now().Add(span); clock.Now().Before(end); clock.Step(time.Minute) {
		c, err := f.Choose(Intent{IfDue: true})
		switch {
		case err != nil || c.Replaces != nil:
			t.Fatalf("at %s: %v, %+v", clock.Now(), err, c)
		case c.New:
			began, f.sites[0].stored = append(began, clock.Now().Format("2 15:04")), c.Run
		case !c.Idle && clock.Since(c.Run.Began) >= takes:
			f.sites[0].stored.End(Complete, clock.Now())
		}
	}
	return began
}

func TestScheduleRunsOnceANightAcrossBothClockChanges(t *testing.T) {
	nightly := &v1alpha1.Schedule{Cron: "30 2 * * *", TimeZone: "Europe/Berlin"}
	for start, want := range map[time.Time]string{
		time.Date(2027, time.March, 26, 12, 0, 0, 0, time.UTC):   "27 01:30, 28 01:30, 29 00:30",
		time.Date(2027, time.October, 29, 12, 0, 0, 0, time.UTC): "30 00:30, 31 00:30, 1 01:30",
	} {
		f, clock := offline(t, start, nightly)
		if got := strings.Join(play(t, f, clock, 72*time.Hour, 10*time.Minute), ", "); got != want {
			t.Errorf("runs began at %s UTC, want %s", got, want)
		}
	}
}

func TestRunsNeverOverlapAndMissedTimesMakeOne(t *testing.T) {
	start := time.Date(2027, time.May, 1, 0, 30, 0, 0, time.UTC)
	f, clock := offline(t, start, &v1alpha1.Schedule{Cron: "0 * * * *"})
	if got := play(t, f, clock, 6*time.Hour, 150*time.Minute); !slices.Equal(got, []string{"1 01:00", "1 03:31", "1 06:02"}) {
		t.Errorf("without a deadline, runs began at %v", got)
	}
	f, clock = offline(t, start, &v1alpha1.Schedule{Cron: "0 * * * *", StartingDeadline: &metav1.Duration{Duration: 10 * time.Minute}})
	if got := play(t, f, clock, 6*time.Hour, 150*time.Minute); !slices.Equal(got, []string{"1 01:00", "1 04:00"}) {
		t.Errorf("with a deadline, runs began at %v", got)
	}
}

func TestWithoutAScheduleEachChangeRunsOnce(t *testing.T) {
	f, clock := offline(t, time.Date(2027, time.May, 1, 0, 0, 0, 0, time.UTC), nil)
	for _, c := range []struct {
		edit func()
		runs int
	}{
		{func() {}, 1},
		{func() { f.options.Policy.File = &v1alpha1.RolloutPolicy{AllowPending: true} }, 0},
		{func() { f.options.Undo = "true" }, 0},
		{func() { f.options.Policy.File.Revision = "2" }, 1},
		{func() { f.options.When = "true" }, 1},
	} {
		if c.edit(); len(play(t, f, clock, 24*time.Hour, time.Minute)) != c.runs {
			t.Errorf("with %+v, want %d runs", f.options, c.runs)
		}
	}
}

func TestRunThatStoppedLongAgoNeedsAChoiceUnlessItWaited(t *testing.T) {
	f, clock := offline(t, time.Date(2027, time.May, 1, 0, 0, 0, 0, time.UTC), nil)
	c, _ := f.Choose(Intent{})
	c.Run.Seen, f.sites[0].stored = clock.Now(), c.Run
	clock.Step(30 * 24 * time.Hour)
	if _, err := f.Choose(Intent{}); !errors.As(err, new(RefusedError)) {
		t.Errorf("got %v, want a refusal", err)
	}
	c.Run.Until = clock.Now().Add(-time.Hour)
	if c, err := f.Choose(Intent{}); err != nil || c.New {
		t.Errorf("after a long soak: %+v, %v", c, err)
	}
}

func TestNightlyRunGivesWayToTheNextOnlyIfItIsJustBlocked(t *testing.T) {
	for phase, replaced := range map[rollout.Phase]bool{rollout.Pending: true, rollout.Failed: false, rollout.Verifying: false} {
		f, clock := offline(t, time.Date(2027, time.May, 1, 0, 0, 0, 0, time.UTC), &v1alpha1.Schedule{Cron: "0 2 * * *"})
		f.options.Host.Reboot = rollout.RebootIfRequired
		clock.Step(2 * time.Hour)
		first, _ := f.Choose(Intent{IfDue: true})
		record := &runner.Record{}
		record.ID, record.Verdict, record.Members = runner.IDOf(first.Run.origin()), &rollout.EndState{Outcome: rollout.Blocked}, []rollout.Member{{Phase: phase}}
		f.sites[0].stored, f.sites[0].records = first.Run, []*runner.Record{record}
		for _, want := range []bool{false, replaced} {
			clock.Step(12 * time.Hour)
			if c, err := f.Choose(Intent{IfDue: true}); err != nil || c.New != want {
				t.Errorf("at %s with a %s node: %+v, %v", clock.Now(), phase, c, err)
			}
		}
	}
}

func TestUndoOutlastsAMendedFileAndMakesUpNoMissedTime(t *testing.T) {
	f, clock := offline(t, time.Date(2027, time.May, 1, 0, 0, 0, 0, time.UTC), &v1alpha1.Schedule{Cron: "0 2 * * *"})
	clock.Step(2 * time.Hour)
	first, _ := f.Choose(Intent{IfDue: true})
	f.sites[0].stored, f.options.Host.Run = first.Run, "mended"
	set(&first.Run.Undoing, "", clock.Now())
	clock.Step(30 * time.Hour)
	if c, err := f.Choose(Intent{IfDue: true}); err != nil || c.New || c.Idle {
		t.Errorf("during the undo: %+v, %v", c, err)
	}
	first.Run.End(Undone, clock.Now())
	if got := play(t, f, clock, 24*time.Hour, time.Minute); !slices.Equal(got, []string{"3 02:00"}) {
		t.Errorf("after it, runs began at %v", got)
	}
}

func TestCopiesMergeToTheSameRunInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		began := time.Date(2027, time.May, 1, 0, 0, 0, 0, time.UTC)
		waves := []v1alpha1.Wave{{Name: "w", Clusters: []string{"a", "b"}, Approval: true}}
		copies := make([]*Run, 3)
		for i := range copies {
			copies[i] = &Run{Number: 1, Began: began, Waves: waves}
		}
		for step := range rapid.IntRange(0, 12).Draw(t, "steps") {
			r, now := rapid.SampledFrom(copies).Draw(t, "copy"), began.Add(time.Duration(step+1)*time.Minute)
			rapid.SampledFrom([]func(){
				func() { set(&r.Rolled, rapid.SampledFrom(waves[0].Clusters).Draw(t, "cluster"), now) },
				func() { _, _ = r.Approve("w", now.String(), now) },
				func() { r.halt(Halt{Cause: "failed"}) },
				func() { r.Pause("someone") },
				r.Resume,
				func() { r.End(Aborted, now) },
				func() { r.merge(rapid.SampledFrom(copies).Draw(t, "other").clone()) },
			}).Draw(t, "edit")()
		}
		merged := func(order []*Run) *Run {
			run := order[0].clone()
			run.merge(order[1])
			run.merge(order[2])
			return run
		}
		if a, b := merged(copies), merged(rapid.Permutation(copies).Draw(t, "order")); !reflect.DeepEqual(a, b) {
			t.Fatalf("%+v\n%+v", a, b)
		}
	})
}
