package ionoscloud

import (
	"bytes"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	apiRoot      = "/cloudapi/v6"
	maxBodyBytes = 1 << 20
)

// CrossplaneAgent is the User-Agent of the stand-in Crossplane. No fault hits its calls.
const CrossplaneAgent = "crossplane-provider-ionoscloud"

// Call is one request that the stand-in received.
type Call struct {
	// Path lacks the /cloudapi/v6 prefix.
	Method, Path, Query, Body string
	// Contract holds the values of X-Contract-Number.
	Contract string
	// ByCrossplane is set for the calls of the stand-in Crossplane.
	ByCrossplane bool
	// Status is that of the reply, even of one that was dropped.
	Status int
}

// Writes reports whether the call asks for a change.
func (c Call) Writes() bool { return c.Method != http.MethodGet }

// Calls returns every request so far, in the order that they took effect.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// Fault makes calls go wrong. The zero Fault makes none.
type Fault struct {
	// Hits is asked of every call, one at a time. It must not call the stand-in.
	Hits func(Call) bool
	// Status answers a call that does nothing. With 0 the call is carried out, and its reply is dropped.
	Status int
	// OnHit runs before the caller learns the outcome.
	OnHit func()
}

// Break arms a fault, in place of any other.
func (c *Cloud) Break(fault Fault) { c.locked(func() { c.fault = fault }) }

// gate is what every request passes. It runs under the lock, into a buffer, so that its reply can
// then be checked, delayed or dropped.
func (c *Cloud) gate(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil {
			refuse(http.StatusBadRequest, "The request body could not be read.").write(w)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		call := Call{
			Method: r.Method, Path: strings.TrimPrefix(r.URL.Path, apiRoot), Query: r.URL.RawQuery, Body: string(body),
			ByCrossplane: r.UserAgent() == CrossplaneAgent, Contract: strings.Join(r.Header.Values("X-Contract-Number"), ","),
		}
		reply := httptest.NewRecorder()
		var hit Fault
		c.locked(func() {
			if !call.ByCrossplane && c.fault.Hits != nil && c.fault.Hits(call) {
				hit = c.fault
			}
			switch {
			case hit.Status != 0:
				refuse(hit.Status, "%s.", http.StatusText(hit.Status)).write(reply)
			case !c.authorized(r):
				refuse(http.StatusUnauthorized, "Unauthorized").write(reply)
			case !c.bucket.admit(c.config, reply.Header()):
				refuse(http.StatusTooManyRequests, "The rate limit has been exceeded.").write(reply)
			default:
				routes.ServeHTTP(reply, r)
				if !c.config.ZonelessDates {
					c.complain(c.contract.check(r.Pattern, call, reply))
				}
			}
			call.Status = reply.Code
			c.calls = append(c.calls, call)
		})
		if hit.OnHit != nil {
			hit.OnHit()
		}
		if hit.Hits != nil && hit.Status == 0 || pause(r.Context(), c.config.Delays.Call) != nil {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // a client that has left needs no reply
	})
}

func (c *Cloud) authorized(r *http.Request) bool {
	user, password, basic := r.BasicAuth()
	return r.Header.Get("Authorization") == "Bearer "+c.token || basic && user == Username && password == c.password
}

// bucket is the rate limit: it holds Burst requests, and leaks PerMinute.
type bucket struct {
	level float64
	at    time.Time
}

func (b *bucket) admit(config Config, header http.Header) bool {
	if config.PerMinute == 0 {
		return true
	}
	b.level, b.at = max(b.level-time.Since(b.at).Minutes()*float64(config.PerMinute), 0), time.Now()
	over := b.level + 1 - float64(config.Burst)
	if over > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(over*60/float64(config.PerMinute)))))
	} else {
		b.level++
	}
	if !config.LimitUnstated {
		header.Set("X-RateLimit-Limit", strconv.Itoa(config.PerMinute))
		header.Set("X-RateLimit-Burst", strconv.Itoa(config.Burst))
		header.Set("X-RateLimit-Remaining", strconv.Itoa(int(max(-over, 0))))
	}
	return over <= 0
}
