package fleet

import (
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/schedule"
)

// Intent is what a caller asks of a Rollout. The zero value runs it now.
type Intent struct {
	// Again begins a new run whatever the last one did, and Resume begins none.
	Again, Resume bool
	// IfDue begins a run only if the schedule or a change asks for one, and leaves a failed run as it is.
	IfDue bool
}

// Choice is what an Intent comes to.
type Choice struct {
	// Run is the run to carry on or, if Idle, the latest one, which may be nil.
	Run *Run
	// New is set for a run that has yet to begin. Replaces is an unfinished run that is to be ended.
	New      bool
	Replaces *Run
	// Idle is set when there is nothing to run.
	Idle bool
	// Next is the schedule's next time, if there is a schedule.
	Next time.Time
	// Unlisted names the file's clusters that the run began without.
	Unlisted []string

	intent Intent
}

// RefusedError says that a person must choose between an old run and a new one.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// Blocked says that a person must act.
func (RefusedError) Blocked() bool { return true }

// Choose says which run an intent means, from the clusters as they were last read.
func (f *Fleet) Choose(intent Intent) (*Choice, error) {
	last, now := f.Latest(), f.Clock.Now()
	c := &Choice{Run: last, intent: intent}
	due, err := f.due(c, now)
	if err != nil {
		return nil, err
	}
	if err = f.decide(c, due, now); err == nil && (c.New || c.Idle) {
		err = f.checkFirstWave()
	}
	update, spec := f.hashes()
	if last != nil && last.Open() && (c.New || c.Idle) {
		c.Replaces = last
	}
	switch {
	case c.New:
		c.Run = &Run{Rollout: f.Name(), Number: 1, Update: update, Began: now, Reason: f.options.Reason, Waves: f.waves()}
		if last != nil {
			c.Run.Number = last.Number + 1
		}
	case last != nil:
		c.Unlisted = f.align(last)
	}
	if !c.Idle {
		c.Run.Spec = spec
	}
	return c, err
}

// decide sets a choice's New or Idle, or neither for a run that goes on.
func (f *Fleet) decide(c *Choice, due bool, now time.Time) error {
	last, intent := c.Run, c.intent
	update, spec := f.hashes()
	open := last != nil && last.Open()
	same := last != nil && last.Update == update && (open || last.Spec == spec)
	switch {
	case intent.Again, open && intent.IfDue && due && f.givesWay(last):
		c.New = true
	// A mended file must not leave nodes with the update that is being taken back.
	case open && (same || last.undoing()):
		return f.checkFresh(last, intent, now)
	case intent.Resume && open:
		return RefusedError(fmt.Sprintf("run %d of Rollout %s is of another update; restore the file to resume it, or leave out --resume to begin a new run", last.Number, f.Name()))
	case intent.Resume:
		c.Idle = true
	case intent.IfDue && f.Rollout.Spec.Schedule != nil:
		c.New, c.Idle = due, !due
	case intent.IfDue:
		c.New, c.Idle = !same, same
	case same && last.Outcome == Undone:
		return RefusedError(fmt.Sprintf("run %d of Rollout %s was undone, and the update is still the same; change it, or pass --again", last.Number, f.Name()))
	case same && last.Outcome == Complete && now.Sub(last.Ended) < runner.QuietPeriod && !f.harmlessAgain():
		c.Idle = true
	default:
		c.New = true
	}
	return nil
}

// givesWay reports whether an unfinished run ends at the schedule's next time. Otherwise one blocked node
// would keep all the others from being asked again.
func (f *Fleet) givesWay(run *Run) bool {
	if !f.harmlessAgain() || run.Halted() || run.undoing() {
		return false
	}
	record := f.sites[0].record(run)
	return record != nil && !inFlight(record) && len(record.Named(rollout.Draining, rollout.Updating, rollout.Verifying, rollout.Failed)) == 0 && !record.Steering.Paused
}

// checkFirstWave refuses to go by the later waves alone, which may not know of the latest run.
func (f *Fleet) checkFirstWave() error {
	first := f.waves()[0].Clusters
	if f.ReadOnly || slices.ContainsFunc(first, func(name string) bool { return f.byName[name].unreachable == nil }) {
		return nil
	}
	return RefusedError(fmt.Sprintf("no cluster of the first wave can be reached, so nothing was changed; cluster %s: %v", f.byName[first[0]].label, f.byName[first[0]].unreachable))
}

// due reports whether the schedule asks for a run, and notes its next time.
func (f *Fleet) due(c *Choice, now time.Time) (bool, error) {
	if f.Rollout.Spec.Schedule == nil {
		return false, nil
	}
	times, err := schedule.Parse(*f.Rollout.Spec.Schedule)
	if err != nil {
		return false, fmt.Errorf("spec.schedule: %w", err)
	}
	// As for a CronJob, no time counts from before the resource was made. A file has no such moment.
	since := f.Rollout.CreationTimestamp.Time
	if c.Run != nil {
		since = latest(since, c.Run.Began)
	}
	// What was just stopped or taken back does not begin again for a time that it had missed.
	if c.Run != nil && !c.Run.Open() && c.Run.Outcome != Complete {
		since = latest(since, c.Run.Ended)
	}
	if since.IsZero() {
		since = now.Add(-runner.QuietPeriod)
	}
	c.Next = times.Next(now)
	return !times.Due(since, now).IsZero(), nil
}

// harmlessAgain reports whether a repeated run would only ask each node, as the same flags do.
func (f *Fleet) harmlessAgain() bool {
	o := &f.options
	conditional := o.When != "" || !o.Host.IsZero() && !o.Host.Unconditional() || f.Rollout.Spec.Update == nil
	return conditional && len(f.Rollout.Spec.Waves) == 0
}

// checkFresh refuses a run that stopped so long ago that its finished nodes may be due again.
func (f *Fleet) checkFresh(run *Run, intent Intent, now time.Time) error {
	active := latest(run.Seen, run.Until)
	for _, s := range f.sites {
		if record := s.record(run); record != nil {
			active = latest(active, record.Seen)
		}
	}
	waits := run.Halted() && run.Halt.Paused || run.undoing()
	if intent.IfDue || intent.Resume || waits || now.Sub(active) <= runner.StaleAfter {
		return nil
	}
	return RefusedError(fmt.Sprintf("run %d of Rollout %s stopped on %s; pass --resume to roll only the rest, or --again to begin a new run",
		run.Number, f.Name(), active.Local().Format(time.DateOnly)))
}

// align gives a run's waves the settings that the file has now, and drops the clusters that it no longer
// names. It returns those that the file has gained, which wait for the next run.
func (f *Fleet) align(run *Run) (unlisted []string) {
	listed := map[string]bool{}
	run.Waves = slices.Clone(run.Waves)
	for i := range run.Waves {
		wave := &run.Waves[i]
		wave.Clusters = slices.DeleteFunc(slices.Clone(wave.Clusters), func(name string) bool { return f.byName[name] == nil })
		if j := slices.IndexFunc(f.waves(), func(w v1alpha1.Wave) bool { return w.Name == wave.Name }); j >= 0 {
			stated := f.waves()[j]
			wave.MaxClusters, wave.Soak, wave.Approval = stated.MaxClusters, stated.Soak, stated.Approval
		}
		for _, name := range wave.Clusters {
			listed[name] = true
		}
	}
	for _, s := range f.sites {
		if !listed[s.name] {
			unlisted = append(unlisted, s.label)
		}
	}
	return unlisted
}
