package ibmcloud

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	serviceRoot       = "/global"
	requestsPerWindow = 200
	maxBodyBytes      = 1 << 20
)

// Call is one request that the stand-in received.
type Call struct {
	Method string
	// Path lacks the /global prefix.
	Path  string
	Query url.Values
	// Body is empty for IAM, whose requests hold the key.
	Body string
	// Status is that of the reply, even of one that was dropped.
	Status int
	At     time.Time
}

// Route is the call's method and path, such as "POST /v2/resizeWorkerPool".
func (c Call) Route() string { return c.Method + " " + c.Path }

// Writes reports whether the call asks for a change.
func (c Call) Writes() bool { return c.Method != http.MethodGet && c.Path != tokenPath }

// Calls returns every request so far, in the order that they took effect.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// FaultKind is what goes wrong with a call.
type FaultKind int

// The kinds of fault.
const (
	// Fail answers with an internal error and changes nothing.
	Fail FaultKind = iota
	// DropReply carries the call out, then closes the connection without a reply.
	DropReply
	// Delay carries the call out, and holds its reply back until OnHit returns.
	Delay
)

// Fault makes chosen calls go wrong.
type Fault struct {
	Kind FaultKind
	// Route limits the fault to calls whose Route contains it.
	Route string
	// Only, if set, limits it further.
	Only func(Call) bool
	// Nth is the first of those calls to go wrong, counted from 1 and from the injection.
	Nth int
	// Times is how many in a row go wrong. The default is one.
	Times int
	// OnHit, if set, runs before the client learns of the outcome.
	OnHit func()
}

type armedFault struct {
	Fault
	seen int
}

// Inject arms a fault, beside any that are armed already.
func (c *Cloud) Inject(f Fault) {
	f.Nth, f.Times = max(f.Nth, 1), max(f.Times, 1)
	c.locked(func() { c.faults = append(c.faults, &armedFault{Fault: f}) })
}

// ClearFaults disarms every fault.
func (c *Cloud) ClearFaults() {
	c.locked(func() { c.faults = nil })
}

// gate is what every request passes: the log, the faults and the rate limit. The whole request runs
// under the lock, into a buffer, so that its reply can then be delayed or dropped.
func (c *Cloud) gate(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil {
			refuse(w, badRequest("The request body could not be read: %v.", err))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		call := Call{Method: r.Method, Path: strings.TrimPrefix(r.URL.Path, serviceRoot), Query: r.URL.Query()}
		if call.Path != tokenPath {
			call.Body = string(body)
		}

		reply := httptest.NewRecorder()
		var fault *Fault
		c.locked(func() {
			call.At = time.Now()
			fault = c.faultFor(call)
			switch {
			case fault != nil && fault.Kind == Fail:
				refuse(reply, internalError())
			case call.Path != tokenPath && !c.admit(call.At):
				refuse(reply, unpublished(http.StatusTooManyRequests, "Too many requests. Wait, then try again."))
			default:
				routes.ServeHTTP(reply, r)
			}
			call.Status = reply.Code
			c.calls = append(c.calls, call)
		})

		if fault != nil && fault.OnHit != nil {
			fault.OnHit()
		}
		if fault != nil && fault.Kind == DropReply || call.Writes() && sleep(r.Context(), c.config.Delays.Reply) != nil {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // a client that has left needs no reply
	})
}

func (c *Cloud) faultFor(call Call) *Fault {
	var hit *Fault
	for _, f := range c.faults {
		if !strings.Contains(call.Route(), f.Route) || f.Only != nil && !f.Only(call) {
			continue
		}
		f.seen++
		if hit == nil && f.seen >= f.Nth && f.seen-f.Nth < f.Times {
			hit = &f.Fault
		}
	}
	return hit
}

// admit keeps a sliding window, the strictest reading of "200 requests per 10 seconds".
func (c *Cloud) admit(now time.Time) bool {
	for len(c.admitted) > 0 && now.Sub(c.admitted[0]) >= c.config.RateWindow {
		c.admitted = c.admitted[1:]
	}
	if len(c.admitted) >= requestsPerWindow {
		return false
	}
	c.admitted = append(c.admitted, now)
	return true
}
