package pool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Forever is the limit of a wait that only its context ends.
const Forever = time.Duration(math.MaxInt64)

// Await asks look until it names nothing more to wait for, and shows what it names meanwhile.
func Await(ctx context.Context, limit time.Duration, show func(string), look func() (waiting string, err error)) error {
	last := ""
	for began := time.Now(); ; {
		waiting, err := look()
		switch {
		case ctx.Err() != nil:
			return Stopped(ctx, last)
		case err != nil || waiting == "":
			return err
		case time.Since(began) > limit:
			return fmt.Errorf("waited %s for %s; run the same command again to go on", limit, waiting)
		}
		last = waiting
		show(waiting)
		if Sleep(ctx, min(max(time.Since(began)/20, 50*time.Millisecond), 3*time.Second)) != nil {
			return Stopped(ctx, last)
		}
	}
}

// StoppedError is what Stopped returns.
type StoppedError string

func (e StoppedError) Error() string { return string(e) }

// Stopped explains the end of ctx.
func Stopped(ctx context.Context, waiting string) error {
	cause := "interrupted"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "timed out"
	}
	if waiting != "" {
		cause += " waiting for " + waiting
	}
	return StoppedError(cause + "; run the same command again to go on")
}
