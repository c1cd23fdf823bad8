package ibm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"poolwright.dev/poolwright/internal/pool"
)

const (
	callTimeout   = time.Minute
	maxReplyBytes = 32 << 20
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

// read gets a route, and retries transient errors.
func read[T any](ctx context.Context, c client, route string) (value T, err error) {
	var body []byte
	err = pool.Retry(ctx, c.config.Backoff, pool.ErrTransient, func() error {
		body, err = c.call(ctx, http.MethodGet, route, nil)
		return classify(err)
	})
	if err != nil {
		return value, cmp.Or(ctx.Err(), err)
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("the reply to %s is not what IBM Cloud sends: %w; check %s", route, err, endpointVariable)
	}
	return value, nil
}

// write sends a change once. IBM has no idempotency keys, so only a read can tell whether to repeat it.
func (c client) write(ctx context.Context, method, route string, body any) error {
	payload, err := json.Marshal(body)
	if err == nil {
		_, err = c.call(ctx, method, route, payload)
	}
	return classify(err)
}

func (c client) call(ctx context.Context, method, route string, payload []byte) ([]byte, error) {
	token, err := c.tokens.get(ctx)
	if err != nil {
		return nil, err
	}
	// Wait would fail at once if the deadline is near, with an error that names no deadline.
	if err := pool.Sleep(ctx, c.limiter.Reserve().Delay()); err != nil {
		return nil, err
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
	refusal := &apiError{status: response.StatusCode, header: response.Header}
	_ = json.Unmarshal(body, refusal) // a gateway's page leaves only the status to go by
	refusal.IncidentID = cmp.Or(refusal.IncidentID, response.Header.Get("X-Request-Id"))
	return refusal
}
