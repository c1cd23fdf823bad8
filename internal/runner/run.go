package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
)

const (
	// tidyLimit is how long a run that is out of time, or has met an error, tries to give its nodes back.
	tidyLimit = 20 * time.Second
	// refusalPatience covers an API server that has started but not yet read its roles.
	refusalPatience = 10 * time.Second
)

// Run carries out a job, or takes it up where an earlier run left it.
//
// When ctx is cancelled it starts nothing new, gives back the nodes that are not updating yet,
// and waits for the others. When ctx's deadline passes it does not wait for those.
func Run(ctx context.Context, c *cluster.Cluster, job Job, sink progress.Sink) (*Result, error) {
	if err := checkShell(&job); err != nil {
		return nil, err
	}
	watch, err := c.Watch(ctx)
	if err != nil {
		return nil, err
	}
	defer watch.Stop()
	if err := job.listMachines(ctx, watch.View); err != nil {
		return nil, err
	}
	r := &run{
		cluster: c, job: job, sink: sink, watch: watch,
		effects: map[*effect]struct{}{}, finished: make(chan *effect), over: make(chan struct{}), calls: make(chan struct{}, callsAtOnce),
	}
	defer close(r.over)
	defer r.silence()
	if job.aborts {
		r.stop = rollout.LeaveUpdates
	}
	// Looking first spares a run that has nothing to do, or would be refused, the wait for the Lease.
	if result, err := r.survey(ctx); result != nil || err != nil {
		return result, err
	}

	// The work outlives ctx, in order to tidy up. Commands outlive even the work.
	lasting := context.WithoutCancel(ctx)
	work, stop := context.WithCancel(lasting)
	defer stop()
	r.lease, r.fleet = newLease(c, job.Urgent), poll(work, job.Fleet, job.PollEvery)
	defer r.lease.close(lasting)
	watch.FollowConfigMap(Namespace, recordPrefix+job.ID(), r.noticeRecord)
	r.display.open(work)
	defer r.display.close()
	return r.loop(ctx, lasting)
}

// run is one runner's go at a rollout. One goroutine owns it; the actions read only its fixed parts.
type run struct {
	cluster *cluster.Cluster
	job     Job
	sink    progress.Sink
	watch   *cluster.Watch
	lease   *lease
	fleet   poller

	// record and state are nil until this runner has taken the rollout over.
	record *Record
	state  *rollout.State
	// term is the Lease's term in which the record was last found to be ours.
	term int
	// unsaved is set when the record may differ from state, as after a write without an answer.
	unsaved bool
	// rival is the head of the record as another runner has written it, if one has.
	rival *Record

	effects  map[*effect]struct{}
	finished chan *effect
	over     chan struct{}
	calls    chan struct{}

	stop   rollout.Stop
	hold   string
	fatal  error
	giveUp <-chan time.Time
	// refusedSince is since when the API server has refused to be watched.
	refusedSince time.Time
	display
}

func (r *run) loop(ctx, lasting context.Context) (*Result, error) {
	cancelled, expired := ctx.Done(), (<-chan time.Time)(nil)
	if deadline, set := ctx.Deadline(); set {
		expired = time.After(time.Until(deadline))
	}
	timer := time.NewTimer(0)
	for {
		select {
		case <-r.watch.Changed():
		case <-r.lease.changed:
		case <-timer.C:
		case e := <-r.finished:
			r.fail(r.finish(e))
		case a := <-r.fleet.answers:
			r.heard(a)
		case r.expectedEnd = <-r.estimates:
		case <-cancelled:
			cancelled, r.stop = nil, max(r.stop, rollout.FinishUpdates)
		case <-expired:
			r.leave()
		case <-r.giveUp:
			return r.result(&rollout.EndState{Outcome: rollout.Interrupted})
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			r.leave()
		}
		r.collect()
		wake, result, err := r.step(lasting)
		if result != nil || err != nil {
			return result, err
		}
		if wake.IsZero() || time.Until(wake) > time.Second {
			// The display and the record's heartbeat need a turn now and then.
			wake = time.Now().Add(time.Second)
		}
		timer.Reset(time.Until(wake))
	}
}

// collect takes every action that has ended, so that one decision answers them all.
func (r *run) collect() {
	for {
		select {
		case e := <-r.finished:
			r.fail(r.finish(e))
		default:
			return
		}
	}
}

func (r *run) fail(err error) {
	if err != nil && r.fatal == nil {
		r.fatal = err
		r.leave()
	}
}

func (r *run) leave() {
	if r.giveUp == nil {
		r.stop, r.giveUp = rollout.LeaveUpdates, time.After(tidyLimit)
	}
}

// step makes one decision and carries it out, if this runner may. It returns when to step again.
func (r *run) step(ctx context.Context) (time.Time, *Result, error) {
	current, outage := r.watch.Current()
	r.watch.Sync()
	if r.state == nil || r.rival != nil {
		return r.takeOver(ctx)
	}
	if !current {
		r.awaitServer(outage)
		return time.Time{}, nil, nil
	}
	r.refusedSince = time.Time{}
	now := time.Now()
	r.state.Stop, r.state.Hold, r.state.Steering = r.stop, r.hold, r.record.Steering
	d := rollout.Next(r.watch.View, r.state, now)
	// Waiting for a soak or a person needs no Lease, and must not keep other rollouts waiting.
	if d.Idle && d.End == nil && d.Waiting != "" {
		r.lease.release(ctx)
	} else if waiting, err := r.secure(ctx); waiting != "" || err != nil {
		r.show(nil, waiting)
		return now.Add(leaseRetry), nil, err
	}
	if d.Durable || d.End != nil || r.unsaved || r.heartbeatDue(d, now) {
		if again, err := r.save(ctx, d); !again.IsZero() || err != nil {
			return again, nil, err
		}
	}
	r.state.Apply(d)
	r.abandon()
	for _, action := range d.Actions {
		r.begin(ctx, action)
	}
	if r.job.Observe != nil {
		r.job.Observe(r.watch.View, r.state, d, now)
	}
	r.show(d, "")
	if d.End != nil {
		result, err := r.result(d.End)
		return time.Time{}, result, err
	}
	return d.Wake, nil, nil
}

// awaitServer waits out an outage, but not credentials that stay refused.
func (r *run) awaitServer(cause error) {
	if !apierrors.IsUnauthorized(cause) && !apierrors.IsForbidden(cause) {
		r.refusedSince = time.Time{}
		r.show(nil, "the API server to answer again")
		return
	}
	r.show(nil, withCause("the API server to accept the credentials", cause))
	if r.refusedSince = cmp.Or(r.refusedSince, time.Now()); time.Since(r.refusedSince) > refusalPatience {
		r.fail(r.cluster.Explain("watching the cluster", cause))
		// Nothing can be given back without them.
		r.giveUp = time.After(0)
	}
}

func (r *run) result(verdict *rollout.EndState) (*Result, error) {
	if r.fatal != nil {
		return nil, r.fatal
	}
	return &Result{EndState: *verdict, Record: r.record, Rolled: r.rolled}, nil
}

// survey returns a result if the job has nothing to do, and an error if it must not run.
func (r *run) survey(ctx context.Context) (*Result, error) {
	if slices.Contains(r.watch.View.Unseen, "configmaps") {
		return nil, fmt.Errorf("ConfigMaps in %s may not be read, so neither budgets nor records can; docs/rollouts.md lists the rights needed", Namespace)
	}
	records, err := Records(ctx, r.cluster)
	if err != nil {
		return nil, err
	}
	outset, err := r.job.Outset(r.watch.View, records, time.Now())
	if err != nil {
		return nil, err
	}
	return outset.settled()
}

// settled returns the job's end if it is clear without running.
func (o *Outset) settled() (*Result, error) {
	switch {
	case o.Earlier:
		return &Result{EndState: *o.Record.Verdict, Record: o.Record, Earlier: true}, nil
	case o.State == nil:
		return &Result{EndState: rollout.EndState{Outcome: rollout.Complete}}, nil
	}
	return nil, o.Refusal
}
