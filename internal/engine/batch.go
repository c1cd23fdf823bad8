package engine

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// gatherTime lets callers that were woken together share the first reading too.
const gatherTime = 20 * time.Millisecond

// batch lets concurrent callers share one reading, started after they called, so none sees stale data.
type batch[T any] struct {
	clock clock.Clock
	read  func(context.Context) (T, error)
	// gap is the least time from the start of one reading to that of the next.
	gap time.Duration

	mu sync.Mutex
	// next has not begun, and last is the one before it.
	next, last *reading[T]
}

type reading[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
}

func (b *batch[T]) get(ctx context.Context) (value T, _ error) {
	b.mu.Lock()
	if b.next == nil {
		b.next = &reading[T]{done: make(chan struct{})}
		// One caller's end must not fail the others. Every call has a deadline of its own.
		go b.take(context.WithoutCancel(ctx), b.next, b.last)
	}
	r := b.next
	b.mu.Unlock()
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (b *batch[T]) take(ctx context.Context, r, previous *reading[T]) {
	pause := min(gatherTime, b.gap)
	if previous != nil {
		<-previous.done
		pause = max(pause, b.gap-b.clock.Since(previous.began))
	}
	b.clock.Sleep(pause)
	// What is kept holds no value, as a view of a large cluster would stay in memory.
	mark := &reading[T]{began: b.clock.Now(), done: r.done}
	b.mu.Lock()
	b.next, b.last = nil, mark
	b.mu.Unlock()
	r.value, r.err = b.read(ctx)
	close(r.done)
}
