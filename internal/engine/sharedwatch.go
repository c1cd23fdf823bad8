package engine

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/view"
)

// sharedWatch follows a cluster for as long as anyone needs it, and hands out copies that never change.
type sharedWatch struct {
	kube  *cluster.Cluster
	clock clock.Clock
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
	if s.snapshot == nil || s.clock.Since(s.taken) > s.life {
		s.watch.Sync()
		s.snapshot, s.taken = s.watch.View.Clone(), s.clock.Now()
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
