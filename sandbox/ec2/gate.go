package ec2

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const maxBodyBytes = 1 << 20

// Call is one request that the stand-in received.
type Call struct {
	Action string
	Form   url.Values
	// Code is that of the refusal, if there was one, even in a reply that was dropped.
	Code string
	At   time.Time
}

// DryRun reports whether the call only asks for permission.
func (c Call) DryRun() bool { return c.Form.Get("DryRun") == "true" }

// Writes reports whether the call asks to spend money.
func (c Call) Writes() bool { return strings.HasPrefix(c.Action, "Purchase") && !c.DryRun() }

// Searches reports whether the call begins a search for offerings, as opposed to turning its page.
func (c Call) Searches() bool {
	return strings.HasSuffix(c.Action, "Offerings") && !c.Form.Has("NextToken")
}

// Calls returns every request so far, in the order that they took effect.
func (c *Cloud) Calls() (calls []Call) {
	c.locked(func() { calls = slices.Clone(c.calls) })
	return calls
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
	// DropRequest closes the connection and changes nothing.
	DropRequest
	// FailAfter carries the call out, and answers with an internal error all the same.
	FailAfter
	// CutReply carries the call out, and closes the connection halfway through the reply.
	CutReply
	// Throttle answers RequestLimitExceeded and changes nothing.
	Throttle
)

// Fault makes chosen calls go wrong.
type Fault struct {
	Kind FaultKind
	// Action, if set, limits the fault to the calls of that action. A purchase's dry run is one of
	// them: set Only to Call.Writes to spare it.
	Action string
	// Only, if set, limits it further. It must not call the Cloud.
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

// gate is what every request passes: the log and the faults. The call runs under the lock, and its
// reply is sent outside it, so that it can be delayed or dropped.
func (c *Cloud) gate(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	if err := r.ParseForm(); err != nil {
		refused := refusal("MalformedQueryString", "The query string contains a syntax error.")
		http.Error(w, string(encodeError(refused)), refused.status)
		return
	}
	call := Call{Action: r.Form.Get("Action"), Form: r.Form}
	var (
		fault   Fault
		answer  reply
		refused *Error
	)
	c.locked(func() {
		call.At, fault = c.now(), c.faultFor(call)
		switch fault.Kind {
		case Fail, DropRequest:
			refused = internalError()
		case Throttle:
			refused = throttled()
		default:
			answer, refused = c.serve(call, r.Header.Get("Authorization"))
		}
		if fault.Kind == FailAfter {
			refused = internalError()
		}
		if refused != nil {
			call.Code = refused.Code
		}
		c.calls = append(c.calls, call)
	})
	if fault.OnHit != nil {
		fault.OnHit()
	}
	if fault.Kind == DropReply || fault.Kind == DropRequest {
		panic(http.ErrAbortHandler)
	}
	c.send(w, call.Action, answer, refused, fault.Kind == CutReply)
}

func (c *Cloud) send(w http.ResponseWriter, action string, answer reply, refused *Error, cut bool) {
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.Header().Set("Date", c.Now().Format(http.TimeFormat))
	var body []byte
	if refused != nil {
		w.WriteHeader(refused.status)
		body = encodeError(refused)
	} else {
		body = encode(action, answer)
	}
	if cut {
		body = body[:len(body)/2]
	}
	_, _ = w.Write(body) //nolint:gosec // XML that encoding/xml has escaped; a client that has left needs none
	if cut {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

// faultFor returns a Delay with nothing to wait for, when no fault hits.
func (c *Cloud) faultFor(call Call) Fault {
	hit, found := Fault{Kind: Delay}, false
	for _, f := range c.faults {
		if f.Action != "" && f.Action != call.Action || f.Only != nil && !f.Only(call) {
			continue
		}
		f.seen++
		if !found && f.seen >= f.Nth && f.seen-f.Nth < f.Times {
			hit, found = f.Fault, true
		}
	}
	return hit
}
