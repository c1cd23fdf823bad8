package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"poolwright.dev/poolwright/internal/claim"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// line is the way to one cluster, at its provider and at its API server.
type line struct {
	pool.Info
	provider pool.Cluster
	// kube is set by connect, and so are the readings that need it.
	kube *cluster.Cluster
	// shared is set if several goroutines get the same readings.
	shared bool

	observe func(context.Context) ([]*pool.Observed, error)
	read    func(context.Context) (*view.View, error)
	claims  func(context.Context) (map[string]claim.Claim, error)
	records func(context.Context) ([]*runner.Record, error)
	// watch returns the way to get a current view, which is nil while changes may be passing unseen, and the way to stop.
	watch func(context.Context) (current func() *view.View, stop func(), err error)

	connecting sync.Mutex
}

// lineTo returns the way to a cluster: a new one, unless the Engine is shared.
func (e *Engine) lineTo(opened pool.Cluster) *line {
	l := &line{Info: opened.Info(), provider: opened, shared: e.shared(), observe: batched(e, e.pollEvery(), opened.Observe)}
	if e.shared() {
		known, _ := e.lines.LoadOrStore(l.Info, l)
		return known.(*line)
	}
	return l
}

// connect finds the API server. Every context that a Pool names must be its cluster's.
func (l *line) connect(ctx context.Context, e *Engine, byContext map[string]pool.Cluster) error {
	l.connecting.Lock()
	defer l.connecting.Unlock()
	if l.kube != nil {
		return nil
	}
	if e.shared() {
		byContext = map[string]pool.Cluster{"": l.provider}
	}
	var kube *cluster.Cluster
	for _, name := range slices.Sorted(maps.Keys(byContext)) {
		config, err := byContext[name].Connect(ctx)
		if err != nil {
			return err
		}
		if kube, err = cluster.Connect(config); err != nil {
			return err
		}
	}
	l.kube, l.read = kube, batched(e, e.pollEvery(), kube.Read)
	l.claims = batched(e, e.pollEvery()/4, func(ctx context.Context) (map[string]claim.Claim, error) { return claim.List(ctx, kube, l.ID) })
	l.records = batched(e, e.pollEvery()/4, func(ctx context.Context) ([]*runner.Record, error) { return runner.Records(ctx, kube) })
	if l.watch = l.watchAlone; e.shared() {
		l.watch = (&sharedWatch{kube: kube, life: e.pollEvery() / 2}).join
	}
	return nil
}

func batched[T any](e *Engine, gap time.Duration, read func(context.Context) (T, error)) func(context.Context) (T, error) {
	if !e.shared() {
		return read
	}
	return (&batch[T]{read: read, gap: gap}).get
}

func (l *line) watchAlone(ctx context.Context) (func() *view.View, func(), error) {
	watch, err := l.kube.Watch(ctx)
	if err != nil {
		return nil, nil, err
	}
	return func() *view.View {
		if current, _ := watch.Current(); !current {
			return nil
		}
		watch.Sync()
		return watch.View
	}, watch.Stop, nil
}

// sharedWatch follows a cluster for as long as anyone needs it, and hands out copies that never change.
type sharedWatch struct {
	kube *cluster.Cluster
	// life is how long one copy serves.
	life time.Duration

	mu       sync.Mutex
	users    int
	watch    *cluster.Watch
	snapshot *view.View
	taken    time.Time
}

func (s *sharedWatch) join(ctx context.Context) (_ func() *view.View, _ func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 {
		if s.watch, err = s.kube.Watch(ctx); err != nil {
			return nil, nil, err
		}
	}
	s.users++
	return s.current, s.leave, nil
}

func (s *sharedWatch) current() *view.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current, _ := s.watch.Current(); !current {
		s.snapshot = nil
		return nil
	}
	if s.snapshot == nil || time.Since(s.taken) > s.life {
		s.watch.Sync()
		s.snapshot, s.taken = s.watch.View.Clone(), time.Now()
	}
	return s.snapshot
}

func (s *sharedWatch) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users--; s.users == 0 {
		s.watch.Stop()
		s.watch, s.snapshot = nil, nil
	}
}
