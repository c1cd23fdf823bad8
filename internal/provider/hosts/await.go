package hosts

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"poolwright.dev/poolwright/internal/pool"
)

const forever = time.Duration(math.MaxInt64)

// await asks look until it names nothing more to wait for, and shows what it names meanwhile.
func await(ctx context.Context, limit time.Duration, show func(string), look func() (waiting string, err error)) error {
	last := ""
	for began := time.Now(); ; {
		waiting, err := look()
		switch {
		case ctx.Err() != nil:
			return stopped(ctx, last)
		case err != nil || waiting == "":
			return err
		case time.Since(began) > limit:
			return fmt.Errorf("waited %s for %s; run the same command again to go on", limit, waiting)
		}
		last = waiting
		show(waiting)
		if pool.Sleep(ctx, min(max(time.Since(began)/20, 50*time.Millisecond), 3*time.Second)) != nil {
			return stopped(ctx, last)
		}
	}
}

type stoppedError string

func (e stoppedError) Error() string { return string(e) }

// stopped explains the end of ctx.
func stopped(ctx context.Context, waiting string) error {
	cause := "interrupted"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "timed out"
	}
	if waiting != "" {
		cause += " waiting for " + waiting
	}
	return stoppedError(cause + "; run the same command again to go on")
}
