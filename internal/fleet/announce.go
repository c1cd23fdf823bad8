package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/notify"
	"poolwright.dev/poolwright/internal/runner"
)

// Webhooks looks up the Rollout's.
func (f *Fleet) Webhooks() ([]notify.Webhook, error) {
	return f.options.Caller.Webhooks(f.policy().Notify)
}

// notify sends a message once in a run, and reports whether this was the time.
func (d *driver) notify(key string, event v1alpha1.Event, what string, details []string) bool {
	if key = memberID(key); len(d.hooks) == 0 || !d.run.Notified[key].IsZero() {
		return false
	}
	set(&d.run.Notified, key, d.Clock.Now())
	d.options.Caller.Notify(d.hooks, notify.Message{
		Event: event, Rollout: d.run.Rollout, Run: d.run.Number, Summary: fmt.Sprintf("Rollout %s, run %d, %s", d.run.Rollout, d.run.Number, what),
		Details: details, By: d.run.By, Reason: d.run.Reason, Time: d.Clock.Now().UTC(),
	})
	return true
}

// announce tells the webhooks how a go has ended, and notes how long the run is meant to wait.
func (d *driver) announce(ctx context.Context, end stop) {
	details, subjects := []string{end.message}, end.wave
	for _, c := range d.board.results() {
		if c.Phase == PhaseBlocked || c.Phase == PhaseUnreachable {
			subjects += " " + c.Name
		}
		for _, cause := range runner.Causes(c.Blockers[min(len(c.Blockers), 1):]) {
			details = append(details, "cluster "+c.Name+": "+cause)
		}
	}
	details = slices.DeleteFunc(details, func(text string) bool { return text == "" })
	changed := end.until.After(d.run.Until)
	switch d.run.Until = latest(d.run.Until, end.until); end.outcome {
	case Blocked:
		changed = d.notify("blocked "+subjects, v1alpha1.EventBlocked, "is blocked", details)
	case Failed:
		changed = d.notify(fmt.Sprint("failed ", d.run.Halt.Number, d.run.undoing()), v1alpha1.EventFailed, "has failed", details)
	case AwaitingApproval:
		changed = d.notify("approval "+end.wave, v1alpha1.EventAwaitingApproval, "awaits the approval of wave "+end.wave, nil)
	case Complete, Undone, Aborted:
		what := cmp.Or(map[Outcome]string{Undone: "was undone", Aborted: "was aborted"}[end.outcome], "has finished")
		changed = d.notify("ended "+what, v1alpha1.EventFinished, what, details)
	default:
	}
	if changed {
		_ = d.save(ctx) // At worst a message is sent again.
	}
}

// AnnounceRefusal tells the webhooks why no run can begin.
func (f *Fleet) AnnounceRefusal(cause error) {
	hooks, _ := f.Webhooks() // Without them there is nobody to tell.
	f.options.Caller.Notify(hooks, notify.Message{
		Event: v1alpha1.EventBlocked, Rollout: f.Name(), Summary: "Rollout " + f.Name() + " cannot begin a run", Details: []string{cause.Error()}, Time: f.Clock.Now().UTC(),
	})
}
