package operator

import (
	"context"
	"hash/fnv"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
)

const firstRetry = time.Second

// keeper makes passes over one Pool, one at a time. What it remembers only saves calls.
type keeper struct {
	*office
	uid  types.UID
	name types.NamespacedName
	log  *slog.Logger
	// dismiss ends it, and announce asks for its report to be written.
	dismiss, announce func()
	changed           chan struct{}

	mu     sync.Mutex
	pool   *v1alpha1.Pool
	report report

	// The rest belongs to the pass under way.
	// checked is the generation last found valid.
	checked int64
	// accepted is set once the Pool has its finalizer, which the cache may be yet to show.
	accepted bool
	// creating is set while the Pool records a creation whose pool has not been seen, and forestalled
	// if a pool of that name appeared before our call.
	creating, forestalled bool
	// lastPlace is the cluster as last reached, in which to end the claim once the Secret is gone.
	lastPlace *engine.Place
	// setbacks counts the passes in a row that failed.
	setbacks int
	// heldChange holds back the drains of a change, and heldUpdate the rollout of outdated nodes.
	heldChange, heldUpdate hindrance
	// ending is the last plan that saw a reservation with an end, and drainDue the time of its drain by our clock.
	ending   *engine.Plan
	drainDue time.Time
}

func newKeeper(o *office, p *v1alpha1.Pool, dismiss, announce func()) *keeper {
	return &keeper{
		office: o, uid: p.UID, name: types.NamespacedName{Namespace: p.Namespace, Name: p.Name}, pool: p,
		log: o.Log.With("namespace", p.Namespace, "pool", p.Name), dismiss: dismiss, announce: announce, changed: make(chan struct{}, 1),
	}
}

// wish is all of a Pool that a pass depends on. Deleting a Pool raises its generation.
type wish struct {
	generation int64
	paused     bool
	approval   string
}

func wishOf(p *v1alpha1.Pool) wish {
	return wish{p.Generation, p.Paused(), p.Annotations[v1alpha1.ApprovalAnnotation]}
}

// hand gives the keeper the latest Pool.
func (k *keeper) hand(p *v1alpha1.Pool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if wishOf(p) != wishOf(k.pool) {
		select {
		case k.changed <- struct{}{}:
		default:
		}
	}
	k.pool = p
}

func (k *keeper) current() *v1alpha1.Pool {
	k.mu.Lock()
	defer k.mu.Unlock()
	select {
	case <-k.changed:
	default:
	}
	return k.pool
}

func (k *keeper) work(ctx context.Context) {
	var last wish
	for ctx.Err() == nil {
		p := k.current()
		if wishOf(p) != last {
			last, k.setbacks, k.heldChange, k.heldUpdate = wishOf(p), 0, hindrance{}, hindrance{}
			k.open(p)
		}
		next, finished := k.supervise(ctx, p)
		if !finished {
			continue
		}
		timer := time.NewTimer(time.Until(next.at))
		select {
		case <-timer.C:
		case <-next.on:
		case <-k.changed:
		case <-ctx.Done():
		}
		timer.Stop()
	}
}

// wake is when the next pass is due: at a time, or earlier if a channel is closed.
type wake struct {
	at time.Time
	on <-chan struct{}
}

func (w *wake) by(at time.Time) {
	if w.at.IsZero() || at.Before(w.at) {
		w.at = at
	}
}

// supervise makes one pass, and cuts it short if the Pool or its Secret changes.
func (k *keeper) supervise(ctx context.Context, p *v1alpha1.Pool) (_ wake, finished bool) {
	passing, cut := context.WithCancel(ctx)
	defer cut()
	given, err := k.accessOf(passing, p)
	current := &pass{keeper: k, pool: p, access: given}
	ended := make(chan wake)
	go func() { ended <- current.run(passing, err) }()
	rotation := time.NewTicker(k.Resync)
	defer rotation.Stop()
	for {
		select {
		case next := <-ended:
			return next, passing.Err() == nil
		case <-k.changed:
			cut()
		case <-rotation.C:
			if now, err := k.accessOf(passing, p); err == nil && now.fingerprint != given.fingerprint {
				cut()
			}
		}
	}
}

// nextResync is the same moment for all the pools of a cluster, so that they share its readings,
// and spreads the clusters over the period.
func (k *keeper) nextResync(p *v1alpha1.Pool) time.Time {
	hash := fnv.New64a()
	hash.Write([]byte(p.Spec.Cluster()))
	offset := time.Duration(hash.Sum64() % uint64(k.Resync))
	return time.Now().Add(-offset).Truncate(k.Resync).Add(offset + k.Resync)
}

// Update implements progress.Sink.
func (k *keeper) Update(status progress.Status) {
	k.tell(func(r *report) { r.follow(status) })
}

// Note implements progress.Sink.
func (k *keeper) Note(text string) {
	k.log.Info(text)
	k.events.Event(k.subject(), corev1.EventTypeNormal, "Progress", text)
}

func (k *keeper) subject() *v1alpha1.Pool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pool
}

func (k *keeper) latest() report {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.report
}

func (k *keeper) tell(edit func(*report)) {
	k.mu.Lock()
	edit(&k.report)
	k.mu.Unlock()
	k.announce()
}

// open begins the report on a new wish. A status that is about this generation stands until a pass
// knows better, so that a restart writes nothing.
func (k *keeper) open(p *v1alpha1.Pool) {
	k.tell(func(r *report) {
		if r.generation == 0 {
			*r = reportIn(p.Status)
		}
		if r.provider = p.Spec.Provider(); r.generation != p.Generation {
			r.generation, r.blockers, r.purchase, r.stall = p.Generation, nil, nil, verdict{}
			r.synced = lacking(reasonChanging, "the spec has changed")
			r.ready = r.synced
		}
	})
}
