package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"poolwright.dev/poolwright/internal/rollout"
)

// checkTimeout allows for a package manager that waits for its lock.
const checkTimeout = 15 * time.Minute

// Probes is what the nodes have said of an update before it runs.
type Probes struct {
	// Unneeded names the nodes that need no update.
	Unneeded []string `json:"unneeded,omitempty"`
	// Unprobed names those that could not be asked without a write. They are taken to need it.
	Unprobed []string `json:"unprobed,omitempty"`
	// Why says what keeps them from being asked.
	Why string `json:"-"`
}

// validate lets the Updater refuse the members that a start has left.
func (j *Job) validate(ctx context.Context, start *StartState) error {
	preparer, prepares := j.Updater.(Preparer)
	if !prepares || start.State == nil || start.State.Aborted {
		return nil
	}
	members, _ := start.State.Stored(nil)
	return preparer.Validate(ctx, slices.DeleteFunc(members, func(m rollout.Member) bool {
		return !unfinished(&m) || slices.Contains(start.State.Skip, m.Name)
	}))
}

// Probe checks the pending members of a start as far as that writes nothing. Those that need no update leave it.
func (rn Runner) Probe(ctx context.Context, job *Job, start *StartState, note func(string)) (probes Probes) {
	if !job.Spec.Checks || start.State == nil {
		return probes
	}
	members := slices.Clone(start.State.Members)
	answers := make([]error, len(members))
	var group errgroup.Group
	group.SetLimit(rollout.AheadAtOnce)
	for i, m := range members {
		if m.Phase == rollout.Pending && rn.Cluster == nil {
			answers[i] = fmt.Errorf("%w, as a snapshot cannot be asked", ErrNotProbed)
		} else if m.Phase == rollout.Pending {
			request := job.requestFor(rn.Cluster, *m, start.View.Node(m.Node))
			request.ReadOnly, request.Note, request.Waiting = true, note, func(string) {}
			group.Go(func() error { answers[i] = job.check(ctx, request); return nil })
		}
	}
	_ = group.Wait() // The answers hold the errors.
	for i, m := range members {
		if errors.Is(answers[i], ErrNotProbed) {
			probes.Unprobed, probes.Why = append(probes.Unprobed, m.Name), answers[i].Error()
		} else if m.Phase == rollout.Pending {
			start.State.Checked(i, answers[i], start.At)
		}
		if m.Phase == rollout.Pending && start.State.Members[i].Phase == rollout.Skipped {
			probes.Unneeded = append(probes.Unneeded, m.Name)
		}
	}
	slices.Sort(probes.Unneeded)
	start.Chosen = slices.DeleteFunc(start.Chosen, func(m rollout.Member) bool {
		_, unneeded := slices.BinarySearch(probes.Unneeded, m.Name)
		return unneeded
	})
	if len(probes.Unneeded) == len(members) && (start.Record == nil || !start.Record.Open()) {
		start.State = nil
	}
	return probes
}

func (j *Job) check(ctx context.Context, request NodeUpdate) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err := j.Updater.(Preparer).Check(ctx, request)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer in time: %w", err)
	}
	return err
}
