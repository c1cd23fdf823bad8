package pool_test

import (
	"errors"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"poolwright.dev/poolwright/internal/pool"
)

func TestRetryPolicy(t *testing.T) {
	failure := errors.New("no")
	for name, c := range map[string]struct {
		err, while error
		tries      int
		atLeast    time.Duration
	}{
		"a refusal is final":                       {failure, pool.ErrTransient, 1, 0},
		"a transient error has five tries":         {pool.Transient(failure), pool.ErrTransient, 5, 12 * time.Second},
		"a timeout has two":                        {pool.Transient(os.ErrDeadlineExceeded), pool.ErrTransient, 2, 0},
		"a write that may have worked is not sent": {pool.Transient(failure), pool.ErrThrottled, 1, 0},
		"a rate limit is waited out as it asks":    {pool.Throttled(failure, http.Header{"Retry-After": {"50"}}), pool.ErrThrottled, 7, 5 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries, began := 0, time.Now()
			err := pool.Retry(t.Context(), time.Second, c.while, func() error { tries++; return c.err })
			if tries != c.tries || time.Since(began) < c.atLeast || err == nil || err.Error() != c.err.Error() {
				t.Errorf("%s: %d tries in %s ended with %v", name, tries, time.Since(began), err)
			}
		})
	}
}
