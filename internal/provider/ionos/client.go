package ionos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	sdk "github.com/ionos-cloud/sdk-go/v6"
	"golang.org/x/time/rate"

	"poolwright.dev/poolwright/internal/pool"
)

const (
	callTimeout = time.Minute
	pageSize    = 1000
)

// client sends the SDK's requests, and decides itself what is tried again.
type client struct {
	*sdk.APIClient
	backoff time.Duration
	// reads keeps under the limit that IONOS's replies state.
	reads *rate.Limiter
}

func newClient(login Login, backoff time.Duration) *client {
	config := sdk.NewConfiguration(login.Username, login.Password, login.Token, strings.TrimSuffix(login.Endpoint, "/"))
	// A redirect would send a write, or the token, a second time and somewhere else.
	config.HTTPClient = &http.Client{Timeout: callTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// The SDK would repeat a PUT that holds a stale count, and its log would print kubeconfigs and credentials.
	config.MaxRetries, config.LogLevel, config.UserAgent = 1, sdk.Off, "poolwright "+config.UserAgent
	c := &client{sdk.NewAPIClient(config), backoff, rate.NewLimiter(rate.Inf, 0)}
	config.HTTPClient.Transport = contractTransport{cmp.Or(config.HTTPClient.Transport, http.DefaultTransport), login.Contract}
	return c
}

// contractTransport names a login's contract. The SDK would name the process's own for every login.
type contractTransport struct {
	next     http.RoundTripper
	contract string
}

func (t contractTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	const header = "X-Contract-Number"
	r = r.Clone(r.Context())
	if r.Header.Del(header); t.contract != "" {
		r.Header.Set(header, t.contract)
	}
	return t.next.RoundTrip(r)
}

// request is one of the SDK's, ready to go.
type request func() (*sdk.APIResponse, error)

// raw drops the SDK's reading of a reply, which fails whole at one server type that it does not know.
func raw[T any](execute func() (T, *sdk.APIResponse, error)) request {
	return func() (*sdk.APIResponse, error) {
		_, response, err := execute()
		return response, err
	}
}

// send makes a call once, but for waiting out the rate limit, as a 429 has done nothing.
func (c *client) send(ctx context.Context, call request) error {
	return pool.Retry(ctx, c.backoff, pool.ErrThrottled, func() error {
		_, err := bodyOf(call())
		return err
	})
}

func bodyOf(response *sdk.APIResponse, err error) ([]byte, error) {
	switch {
	case response == nil || response.Response == nil:
		return nil, unreachable(err)
	case response.StatusCode/100 != 2:
		return nil, refusalOf(response)
	case err != nil && !json.Valid(response.Payload):
		return nil, unreachable(errors.New("the reply is cut short, or is not the API's"))
	}
	return response.Payload, nil
}

func (c *client) fetch(ctx context.Context, call request) (body []byte, err error) {
	err = pool.Retry(ctx, c.backoff, pool.ErrTransient, func() error {
		if err := pool.Sleep(ctx, c.reads.Reserve().Delay()); err != nil {
			return err
		}
		response, failure := call()
		if response != nil && response.Response != nil {
			c.followLimit(response.Header)
		}
		body, err = bodyOf(response, failure)
		return err
	})
	return body, err
}

// followLimit takes four fifths of the contract's allowance, and leaves the rest to writes and to other tools.
func (c *client) followLimit(header http.Header) {
	perMinute, _ := strconv.Atoi(header.Get("X-RateLimit-Limit"))
	burst, _ := strconv.Atoi(header.Get("X-RateLimit-Burst"))
	if limit := rate.Limit(perMinute) * 0.8 / 60; perMinute > 0 && burst > 0 && limit != c.reads.Limit() {
		c.reads.SetBurst(max(burst*4/5, 1))
		c.reads.SetLimit(limit)
	}
}

func read[T any](ctx context.Context, c *client, call request) (value T, err error) {
	body, err := c.fetch(ctx, call)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("the reply is not what IONOS Cloud sends: %w; check %s", err, endpointVariable)
	}
	return value, nil
}

// readAll follows a collection's pages, if it has any.
func readAll[T any](ctx context.Context, c *client, from func(offset int32) request) (items []item[T], _ error) {
	for {
		page, err := read[collection[T]](ctx, c, from(int32(len(items))))
		if items = append(items, page.Items...); err != nil || page.Links.Next == "" || len(page.Items) == 0 {
			return items, err
		}
	}
}

// apiError is an error reply.
type apiError struct {
	status   int
	Messages []struct{ Message string }
}

func refusalOf(response *sdk.APIResponse) error {
	refusal := &apiError{status: response.StatusCode}
	_ = json.Unmarshal(response.Payload, refusal) // a gateway's page leaves only the status to go by
	switch {
	case refusal.status == http.StatusTooManyRequests:
		return pool.Throttled(refusal, response.Header)
	case refusal.status >= http.StatusInternalServerError:
		return pool.Transient(refusal)
	}
	return refusal
}

func (e *apiError) Error() string {
	var messages []string
	for _, m := range e.Messages {
		messages = append(messages, strings.TrimSuffix(m.Message, "."))
	}
	remedy := map[int]string{
		http.StatusUnauthorized:    "; check IONOS_TOKEN, which may have expired",
		http.StatusPaymentRequired: "; a trial contract cannot do this",
		http.StatusForbidden:       "; give the user the right to create Kubernetes clusters, and check IONOS_CONTRACT_NUMBER",
	}[e.status]
	return fmt.Sprintf("IONOS Cloud answered: %s (HTTP %d)%s", cmp.Or(strings.Join(messages, "; "), http.StatusText(e.status)), e.status, remedy)
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.status == status
}

func unreachable(cause error) error {
	if call, ok := errors.AsType[*url.Error](cause); ok {
		cause = call.Err
	}
	return pool.Transient(fmt.Errorf("no answer from IONOS Cloud: %w; check the network and %s", cause, endpointVariable))
}
