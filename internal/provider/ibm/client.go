package ibm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"poolwright.dev/poolwright/internal/pool"
)

const (
	callTimeout   = time.Minute
	maxReplyBytes = 32 << 20
	mostTries     = 5
	// Together these stay under IBM's 200 requests in any window.
	burst, steadyPerWindow = 60, 130
)

// client speaks the Kubernetes Service's API for one resource group.
type client struct {
	config  Config
	http    *http.Client
	tokens  *tokens
	limiter *rate.Limiter
	group   string
}

func newClient(config Config) client {
	return client{
		config: config, http: httpClient(http.DefaultTransport), tokens: &tokens{config: config},
		limiter: rate.NewLimiter(rate.Every(config.RateWindow/steadyPerWindow), burst),
	}
}

func httpClient(transport http.RoundTripper) *http.Client {
	// A redirect would send a write, or the key, a second time and somewhere else.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, Timeout: callTimeout, CheckRedirect: stay}
}

// path joins segments, each of which stays one segment whatever it holds.
func path(segments ...string) string {
	var joined strings.Builder
	for _, segment := range segments {
		if strings.Trim(segment, ".") == "" {
			joined.WriteString("/" + strings.ReplaceAll(segment, ".", "%2E"))
			continue
		}
		joined.WriteString("/" + url.PathEscape(segment))
	}
	return joined.String()
}

// query adds names and values to a route.
func query(route string, pairs ...string) string {
	values := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return route + "?" + values.Encode()
}

// read gets a route, and tries again for as long as the trouble looks passing.
func read[T any](ctx context.Context, c client, route string) (value T, err error) {
	for try := 1; ; try++ {
		var body []byte
		if body, err = c.call(ctx, http.MethodGet, route, nil); err == nil {
			if err := json.Unmarshal(body, &value); err != nil {
				return value, fmt.Errorf("the reply to %s is not what IBM Cloud sends: %w; check %s", route, err, endpointVariable)
			}
			return value, nil
		}
		if !c.pause(ctx, try, err) {
			return value, cmp.Or(ctx.Err(), unsettled(err))
		}
	}
}

// pause waits before the next try, and reports whether there is to be one.
func (c client) pause(ctx context.Context, try int, err error) bool {
	if !passing(err) || try >= triesAfter(err) {
		return false
	}
	wait := min(c.config.Backoff<<(try-1), c.config.RateWindow)
	wait += rand.N(wait/4 + 1)
	if refusal, ok := errors.AsType[*apiError](err); ok {
		wait = max(wait, min(refusal.retryAfter, callTimeout))
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

func triesAfter(err error) int {
	if hasStatus(err, http.StatusTooManyRequests) {
		return 12
	}
	// Each of these has already kept the user waiting.
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		return 2
	}
	return mostTries
}

// write sends a change once. IBM has no idempotency keys, so only a read can tell whether to repeat it.
func (c client) write(ctx context.Context, method, route string, body any) error {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	_, err := c.call(ctx, method, route, payload)
	return unsettled(err)
}

// unsettled marks the errors after which a fresh look may tell another story. A name that is taken
// is one: an earlier try, or a second run, may have made the pool.
func unsettled(err error) error {
	if passing(err) || hasCode(err, codeNameTaken) {
		return unsettledError{err}
	}
	return err
}

// unsettledError is pool.ErrUnsettled in the words of its cause.
type unsettledError struct{ error }

func (e unsettledError) Unwrap() []error { return []error{e.error, pool.ErrUnsettled} }

func (c client) call(ctx context.Context, method, route string, payload []byte) ([]byte, error) {
	token, err := c.tokens.get(ctx)
	if err != nil {
		return nil, err
	}
	// Wait would fail at once if the deadline is near, with an error that names no deadline.
	select {
	case <-time.After(c.limiter.Reserve().Delay()):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.config.Endpoint, "/")+route, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "poolwright")
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.group != "" {
		request.Header.Set("X-Auth-Resource-Group", c.group)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, &unreachableError{c.config.Endpoint, endpointVariable, err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, &unreachableError{c.config.Endpoint, endpointVariable, err}
	case len(body) > maxReplyBytes:
		return nil, fmt.Errorf("the reply to %s is over %d MiB; check %s", route, maxReplyBytes>>20, endpointVariable)
	case response.StatusCode/100 == 2:
		return body, nil
	case response.StatusCode == http.StatusUnauthorized:
		c.tokens.drop(token)
	}
	return nil, refusalOf(response, body)
}

func refusalOf(response *http.Response, body []byte) *apiError {
	refusal := &apiError{status: response.StatusCode}
	_ = json.Unmarshal(body, refusal) // a gateway's page leaves only the status to go by
	refusal.IncidentID = cmp.Or(refusal.IncidentID, response.Header.Get("X-Request-Id"))
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		refusal.retryAfter = time.Duration(seconds) * time.Second
	}
	return refusal
}
