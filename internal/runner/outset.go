package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// Outset is where a job would begin.
type Outset struct {
	View *view.View
	// State is nil if there is nothing to do.
	State *rollout.State
	// Record is the same job's record, if it has one. Resumes is set if the job takes that up,
	// and Earlier if that finished so lately that the job does nothing.
	Record           *Record
	Resumes, Earlier bool
	// Refusal says which other rollout has some of these nodes.
	Refusal error
	// UpdateTime is the mean of the latest rollout; 0 if unknown.
	UpdateTime time.Duration
}

// Look reads the cluster and the provider, and says where the job would begin. It writes nothing.
func Look(ctx context.Context, c *cluster.Cluster, job *Job) (*Outset, error) {
	v, err := c.Read(ctx)
	if err != nil {
		return nil, err
	}
	if err := job.listMachines(ctx, v); err != nil {
		return nil, err
	}
	records, err := Records(ctx, c)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return job.Outset(v, records, time.Now())
}

func (j *Job) listMachines(ctx context.Context, v *view.View) error {
	if j.Fleet == nil {
		return nil
	}
	machines, err := j.Fleet.Machines(ctx)
	v.SetMachines(machines)
	return err
}

// Outset says where the job would begin on the cluster that v shows, given its records.
func (j *Job) Outset(v *view.View, records []*Record, now time.Time) (*Outset, error) {
	o := &Outset{View: v, UpdateTime: meanUpdateTime(records)}
	if i := slices.IndexFunc(records, func(r *Record) bool { return r.ID == j.ID() }); i >= 0 {
		o.Record = records[i]
		o.Resumes = o.Record.Open()
		complete := o.Record.Verdict != nil && o.Record.Verdict.Outcome == rollout.Complete
		o.Earlier = complete && j.Spec.Kind == rollout.Update && !j.Again && now.Sub(o.Record.Finished) < quietPeriod
	}
	if o.Earlier {
		return o, nil
	}
	var chosen []rollout.Member
	if !o.Resumes || j.Spec.Kind == rollout.Remove {
		var err error
		if chosen, err = j.Choose(v); err != nil {
			return nil, err
		}
	}
	switch {
	case o.Resumes:
		if slices.ContainsFunc(o.Record.Members, func(m rollout.Member) bool { return m.Target < 0 || m.Target >= len(j.Spec.Targets) }) {
			return nil, fmt.Errorf("rollout %s was begun with other pools; end it with: poolwright rollout abort %[1]s", o.Record.ID)
		}
		members := o.Record.Members
		if j.Spec.Kind == rollout.Remove && !j.aborts {
			members = reconcile(members, chosen, now)
		}
		o.State = rollout.Resume(j.Spec, members, o.Record.Known, now)
		o.State.Steering = o.Record.Steering
	case len(chosen) > 0:
		o.State = rollout.NewState(j.Spec, chosen, v, now)
	default:
		return o, nil
	}
	if !j.aborts && !j.Urgent {
		o.Refusal = overlap(o.State.Members, records, o.Record)
	}
	return o, nil
}

// reconcile brings a removal up to date: the pool's file, not the record, says which nodes leave.
func reconcile(stored, chosen []rollout.Member, now time.Time) []rollout.Member {
	leaving := map[string]bool{}
	for i := range chosen {
		leaving[chosen[i].Name] = true
	}
	var members []rollout.Member
	for _, m := range stored {
		switch {
		case !leaving[m.Name]:
			m.Phase, m.Message, m.Ended, m.Held = rollout.Skipped, "no longer to be removed", now, false
		case m.Phase == rollout.Skipped:
			continue
		}
		delete(leaving, m.Name)
		members = append(members, m)
	}
	return append(members, slices.DeleteFunc(chosen, func(m rollout.Member) bool { return !leaving[m.Name] })...)
}

func overlap(members []*rollout.Member, records []*Record, own *Record) error {
	ours := map[string]bool{}
	for _, m := range members {
		ours[m.Name], ours[m.Machine] = true, true
	}
	delete(ours, "")
	for _, r := range records {
		for i := range r.Members {
			m := &r.Members[i]
			unfinished := r != own && r.Open() && m.Phase != rollout.Done && m.Phase != rollout.Skipped
			if unfinished && (ours[m.Name] || ours[m.Machine] || ours[m.Successor]) {
				return &OverlapError{m.Name, r}
			}
		}
	}
	return nil
}

// OverlapError refuses a job one of whose nodes is in another rollout.
type OverlapError struct {
	Node   string
	Record *Record
}

func (e *OverlapError) Error() string {
	return fmt.Sprintf("node %s is in rollout %s (%s), which has not finished; run its command again, or end it with: poolwright rollout abort %[2]s",
		e.Node, e.Record.ID, e.Record.Title)
}
