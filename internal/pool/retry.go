package pool

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// MaxTries bounds the tries of a call that fails, and maxThrottled those of one that is rate limited.
	MaxTries     = 5
	maxThrottled = 30
)

// BusyError is returned for a change that was not made because it must wait.
type BusyError struct {
	// Waiting is in words that follow "waiting for".
	Waiting string
}

func (e *BusyError) Error() string { return "waiting for " + e.Waiting }

// Busy returns a BusyError.
func Busy(waiting string) error { return &BusyError{waiting} }

var (
	// ErrTransient marks the error of a call that may have taken effect, or may work later. Its caller
	// reads the pool before it repeats a write.
	ErrTransient = errors.New("the outcome is not known")
	// ErrThrottled marks a transient error whose call is known to have done nothing.
	ErrThrottled = errors.New("rate limited")
)

type markedError struct {
	error
	marks []error
}

func (e markedError) Unwrap() []error { return append([]error{e.error}, e.marks...) }

// Transient marks an error with ErrTransient, and keeps its text.
func Transient(err error) error { return markedError{err, []error{ErrTransient}} }

// Throttled marks the error of an HTTP 429, with the reply's Retry-After if it has one.
func Throttled(err error, header http.Header) error {
	marks := []error{ErrTransient, ErrThrottled}
	if seconds, _ := strconv.Atoi(header.Get("Retry-After")); seconds > 0 {
		marks = append(marks, backoff.RetryAfter(min(seconds, 60)))
	}
	return markedError{err, marks}
}

// Retry is every provider's retry policy. It repeats call while its error is the given one, with a
// pause that starts at first and doubles, for five minutes at most.
func Retry(ctx context.Context, first time.Duration, while error, call func() error) error {
	var last error
	failures, policy := 0, &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: 40 * first, Multiplier: 2, RandomizationFactor: 0.2}
	_, _ = backoff.Retry(ctx, func() (_ struct{}, retried error) {
		last = call()
		if slow, ok := errors.AsType[net.Error](last); ok && slow.Timeout() {
			failures += MaxTries - 1 // Each of these has kept the user waiting, so two are enough.
		} else if !errors.Is(last, ErrThrottled) {
			failures++
		}
		if errors.Is(last, while) && failures < MaxTries {
			retried = last
		}
		return struct{}{}, retried
	}, backoff.WithBackOff(policy), backoff.WithMaxTries(maxThrottled), backoff.WithMaxElapsedTime(5*time.Minute))
	return last
}

// Sleep pauses between two polls. It returns the context's error if that ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
