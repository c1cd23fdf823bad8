package operator

import (
	"context"
	"errors"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/fleet"
	"poolwright.dev/poolwright/internal/progress"
)

// runWorker makes the runs of one Rollout, one at a time, so that none overlaps another.
type runWorker struct {
	*shared
	log *slog.Logger
	// changed cuts a sync short, and approved only brings the next one forward.
	changed, approved chan struct{}

	reporter[runReport]
	rollout *v1alpha1.Rollout

	// The rest belongs to the goroutine. fleet is as the last sync opened it, and tries counts those that got nowhere.
	fleet *fleet.Fleet
	tries int
	// refused is set while no run can begin, and the webhooks know.
	refused bool
}

func newRunWorker(o *shared, r *v1alpha1.Rollout, enqueue func()) *runWorker {
	return &runWorker{
		shared: o, rollout: r, log: o.Log.With("namespace", r.Namespace, "rollout", r.Name),
		reporter: reporter[runReport]{enqueue: enqueue, report: runReportFrom(r.Status)}, changed: make(chan struct{}, 1), approved: make(chan struct{}, 1),
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *runWorker) setRollout(r *v1alpha1.Rollout) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.Generation != w.rollout.Generation || r.Paused() != w.rollout.Paused() {
		signal(w.changed)
	} else if key := v1alpha1.WaveApprovalAnnotation; r.Annotations[key] != w.rollout.Annotations[key] {
		signal(w.approved)
	}
	w.rollout = r
}

func (w *runWorker) current() *v1alpha1.Rollout {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rollout
}

func (w *runWorker) work(ctx context.Context) {
	for ctx.Err() == nil {
		next, finished := w.syncOnce(ctx)
		if !finished {
			w.tries = 0
			continue
		}
		timer := w.Clock.NewTimer(-w.Clock.Since(next))
		select {
		case <-timer.C():
		case <-w.approved:
		case <-w.changed:
			w.tries = 0
		case <-ctx.Done():
		}
		timer.Stop()
	}
	if errors.Is(context.Cause(ctx), errDeleted) {
		w.endRun(context.WithoutCancel(ctx))
	}
}

// syncOnce makes one sync, and cuts it short if the Rollout changes.
func (w *runWorker) syncOnce(ctx context.Context) (next time.Time, finished bool) {
	passing, cut := context.WithCancel(ctx)
	defer cut()
	r := w.current()
	w.updateStatus(func(report *runReport) { report.open(r.Generation) })
	ended := make(chan time.Time)
	go func() { ended <- w.sync(passing, r) }()
	for {
		select {
		case next := <-ended:
			return next, passing.Err() == nil
		case <-w.changed:
			cut()
		}
	}
}

// endRun aborts the unfinished run of a deleted Rollout, which would keep other rollouts from its nodes.
func (w *runWorker) endRun(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stopLimit)
	defer cancel()
	// A Rollout that was made anew under the same name takes the run up, or ends it itself.
	if w.fleet == nil || w.pools.Get(ctx, client.ObjectKeyFromObject(w.current()), &v1alpha1.Rollout{}) == nil {
		return
	}
	err := w.fleet.Read(ctx)
	if run := w.fleet.Latest(); err == nil && run != nil && run.Open() {
		err = w.fleet.Abort(ctx, run, w)
	}
	if err != nil {
		w.log.Warn("the deleted Rollout's run may be left unfinished; end it with poolwright rollout abort", "error", err)
	}
}

// Update implements progress.Sink.
func (w *runWorker) Update(status progress.Status) {
	w.updateStatus(func(r *runReport) { r.follow(status) })
}

// Note implements progress.Sink.
func (w *runWorker) Note(text string) { w.event(corev1.EventTypeNormal, "Progress", text) }

func (w *runWorker) event(kind, reason, text string) {
	if kind == corev1.EventTypeWarning {
		w.log.Warn(text, "reason", reason)
	} else {
		w.log.Info(text, "reason", reason)
	}
	w.events.Event(w.current(), kind, reason, brief(text))
}
