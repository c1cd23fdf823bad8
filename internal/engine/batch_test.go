package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
	"pgregory.net/rapid"
)

func TestBatchGivesEachCallerAReadingThatBeganAfterItAsked(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		milliseconds := rapid.Map(rapid.IntRange(0, 3000), func(n int) time.Duration { return time.Duration(n) * time.Millisecond })
		asks, length := rapid.SliceOfN(milliseconds, 1, 50).Draw(rt, "asks"), milliseconds.Draw(rt, "length")
		var stale, crowded atomic.Bool
		synctest.Test(t, func(t *testing.T) {
			var last time.Time
			b := &batch[time.Time]{clock: clock.RealClock{}, gap: time.Second, read: func(context.Context) (time.Time, error) {
				if time.Since(last) < max(time.Second, length) {
					crowded.Store(true)
				}
				last = time.Now()
				time.Sleep(length)
				return last, nil
			}}
			var callers sync.WaitGroup
			for _, after := range asks {
				callers.Go(func() {
					time.Sleep(after)
					asked := time.Now()
					if began, err := b.get(t.Context()); err != nil || began.Before(asked) {
						stale.Store(true)
					}
				})
			}
			callers.Wait()
		})
		if stale.Load() || crowded.Load() {
			rt.Fatalf("a reading was older than its question: %t; two were too close: %t", stale.Load(), crowded.Load())
		}
	})
}

func TestCallerThatLeavesABatchFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &batch[int]{clock: clock.RealClock{}, gap: time.Second, read: func(ctx context.Context) (int, error) { return 7, ctx.Err() }}
		gone, leave := context.WithCancel(t.Context())
		leave()
		if _, err := b.get(gone); !errors.Is(err, context.Canceled) {
			t.Errorf("the caller that left got %v", err)
		}
		if value, err := b.get(t.Context()); value != 7 || err != nil {
			t.Errorf("the other got %d, %v", value, err)
		}
	})
}
