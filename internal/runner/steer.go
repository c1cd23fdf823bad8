package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/retry"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
)

// clockSkew is how far ahead of this machine's clock another runner's is believed to be.
const clockSkew = 5 * time.Minute

// Find returns the rollout whose id begins with prefix. Without a prefix it is the one that is
// unfinished, or else the latest.
func Find(records []*Record, prefix string) (*Record, error) {
	found := slices.DeleteFunc(slices.Clone(records), func(r *Record) bool {
		return !strings.HasPrefix(r.ID, prefix) || prefix == "" && !r.Open()
	})
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		var choices []string
		for _, r := range found {
			choices = append(choices, fmt.Sprintf("%s (%s)", r.ID, r.Title))
		}
		return nil, fmt.Errorf("more than one rollout could be meant; name one of %s", strings.Join(choices, ", "))
	case prefix != "":
		return nil, fmt.Errorf("no rollout has the id %q; rollout status names the unfinished ones", prefix)
	case len(records) > 0:
		return records[0], nil
	}
	return nil, errors.New("this cluster has no rollout on record; start one with poolwright roll, or name the pool's own cluster with -f or --provider")
}

// Attended reports whether a runner is at work on the rollout, as far as its record shows.
func (r *Record) Attended(now time.Time) bool {
	age := now.Sub(r.Seen)
	return r.Verdict == nil && age > -clockSkew && age < idleHeartbeat+leaseDuration && !knownDead(r.Runner)
}

// Steer changes what is asked of an unfinished rollout. Its runner, or the next, obeys.
func Steer(ctx context.Context, c *cluster.Cluster, id string, edit func(*Record) error) (*Record, error) {
	return amend(ctx, c, id, func(r *Record) error {
		if err := r.Damaged(); err != nil {
			return err
		}
		return edit(r)
	})
}

func amend(ctx context.Context, c *cluster.Cluster, id string, edit func(*Record) error) (record *Record, err error) {
	patience := retry.DefaultRetry
	patience.Steps = 50
	err = retry.RetryOnConflict(patience, func() error {
		if record, err = ReadRecord(ctx, c, id); err != nil {
			return c.Explain("reading the rollout's record", err)
		}
		if !record.Open() {
			return fmt.Errorf("rollout %s finished at %s, so there is nothing to steer", id, record.Finished.Local().Format(time.DateTime))
		}
		if err := edit(record); err != nil {
			return err
		}
		if err := record.write(ctx, c); err != nil {
			return c.Explain("writing the rollout's record", err)
		}
		return nil
	})
	return record, err
}

// salvage makes of a damaged record one that can be aborted.
func (r *Record) salvage(ctx context.Context, c *cluster.Cluster, now time.Time, sink progress.Sink) error {
	v, err := c.Read(ctx)
	if err != nil {
		return err
	}
	records, err := Records(ctx, c)
	if err != nil {
		return err
	}
	sink.Note(fmt.Sprintf("the record is damaged (%v); going by what is left of it, and by the marks on the nodes", r.damage.cause))
	r.Title, r.Runner, r.Kind = cmp.Or(r.Title, "salvaged"), cmp.Or(r.Runner, "none"), cmp.Or(r.Kind, rollout.Update)
	if r.Members = append(r.Members, r.lostMembers(v, records)...); len(r.Members) == 0 {
		r.Finished, r.Verdict = now, &rollout.EndState{Outcome: rollout.Aborted}
	}
	return nil
}

// Abort ends a rollout for good, and returns its record once the draining nodes are given back.
// A live runner does that and sees its updates through; without one it is done here.
func (rn Runner) Abort(ctx context.Context, id string, sink progress.Sink) (*Record, error) {
	c := rn.Cluster
	record, err := amend(ctx, c, id, func(r *Record) error {
		if r.Steering.Aborted = true; r.Damaged() != nil {
			return r.salvage(ctx, c, rn.Clock.Now(), sink)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for asked := record.Seen; record.Open() && record.Attended(rn.Clock.Now()); {
		if record.Seen.After(asked) && len(record.Named(rollout.Draining)) == 0 && len(record.Named(rollout.Updating, rollout.Verifying)) > 0 {
			return record, nil
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("rollout %s is told to abort, but its runner has not answered: %w", id, ctx.Err())
		case <-rn.Clock.After(leaseRetry / 2):
		}
		if record, err = ReadRecord(ctx, c, id); err != nil {
			return nil, c.Explain("reading the rollout's record", err)
		}
	}
	if !record.Open() {
		return record, nil
	}
	result, err := rn.Run(ctx, abortJob(record), sink)
	if err != nil {
		return nil, err
	}
	if result.Outcome != rollout.Aborted && result.Outcome != rollout.Complete {
		return nil, fmt.Errorf("rollout %s is not tidied up yet; run the same command again", id)
	}
	return result.Record, nil
}

// End is Abort, but also waits for a live runner to see its updates through.
func (rn Runner) End(ctx context.Context, id string, sink progress.Sink) error {
	for {
		record, err := ReadRecord(ctx, rn.Cluster, id)
		if err != nil {
			return rn.Cluster.Explain("reading the rollout's record", err)
		}
		if record.Open() && (!record.Steering.Aborted || !record.Attended(rn.Clock.Now())) {
			record, err = rn.Abort(ctx, id, sink)
		}
		if err != nil || !record.Open() {
			return err
		}
		sink.Update(progress.Status{Title: "ending " + record.Title, Waiting: "its runner to finish the nodes in flight"})
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-rn.Clock.After(leaseRetry):
		}
	}
}

// abortJob returns a job that only tidies up after a record, for which no policy or provider is needed.
func abortJob(record *Record) Job {
	targets := 0
	for i := range record.Members {
		targets = max(targets, record.Members[i].Target+1)
	}
	return Job{
		Title: record.Title, aborts: true, recordID: record.ID,
		Spec: rollout.Spec{Kind: record.Kind, Targets: make([]rollout.Target, targets)},
	}
}

// Pause asks that no further node start, or takes that back.
func (r *Record) Pause(paused bool, now time.Time) {
	if r.Steering.Paused && !paused {
		r.Unpaused = now
	}
	r.Steering.Paused = paused
}

// Skip asks that the members of these names or machine ids be left as they are.
func (r *Record) Skip(names []string) error {
	for _, name := range names {
		switch m, err := r.member(name); {
		case err != nil:
			return err
		case m.Phase == rollout.Done:
			return fmt.Errorf("node %s is done already, so nothing was skipped; leave it out", name)
		case r.Kind == rollout.Remove:
			return fmt.Errorf("node %s is to be removed, which needs its drain; change the pool back, or use rollout abort", name)
		case !slices.Contains(r.Steering.Skip, m.Name):
			r.Steering.Skip = append(r.Steering.Skip, m.Name)
		}
	}
	return nil
}

// Retry lets the commands of these members run again, though it is not known how the last ones ended.
func (r *Record) Retry(names []string) error {
	for _, name := range names {
		m, err := r.member(name)
		switch {
		case err != nil:
			return err
		case m.Phase == rollout.Failed && !m.Unknown:
			return fmt.Errorf("node %s is known to have failed, so it needs no retry; the rollout's own command tries it again", name)
		case !OutcomeUnknown(m):
			return fmt.Errorf("node %s is %s, so there is nothing to retry; rollout status shows the nodes whose outcome is unknown", name, m.Phase)
		case r.Steering.Retry == nil:
			r.Steering.Retry = map[string]int{}
		}
		r.Steering.Retry[m.Name] = m.Try
	}
	return nil
}

func (r *Record) member(name string) (*rollout.Member, error) {
	i := slices.IndexFunc(r.Members, func(m rollout.Member) bool { return m.Name == name || m.Machine == name && name != "" })
	if i < 0 {
		return nil, fmt.Errorf("rollout %s has no node %q; rollout status -o wide lists them", r.ID, name)
	}
	return &r.Members[i], nil
}
