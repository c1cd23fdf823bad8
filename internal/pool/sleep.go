package pool

import (
	"context"
	"time"
)

// Sleep pauses a provider between two tries. It returns the context's error if that ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
