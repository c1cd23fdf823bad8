package ibm

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
)

// IBM's codes that change what happens next.
const (
	codeNameTaken      = "E0d39"
	codeUnknownCluster = "G0004"
)

// apiError is an error reply.
type apiError struct {
	IncidentID  string `json:"incidentID"`
	Code        string `json:"code"`
	Description string `json:"description"`
	RecoveryCLI string `json:"recoveryCLI"`

	status int
	header http.Header
}

func (e *apiError) Error() string {
	text := "IBM Cloud answered: " + e.describe()
	switch {
	case e.RecoveryCLI != "":
		return text + "; " + e.RecoveryCLI
	case e.status == http.StatusForbidden:
		return text + "; give the API key the Operator role on the cluster"
	case e.passing():
		return text + "; run the command again"
	}
	return text
}

func (e *apiError) describe() string {
	details := []string{fmt.Sprintf("HTTP %d", e.status)}
	if e.Code != "" {
		details = append(details, e.Code)
	}
	if e.IncidentID != "" {
		details = append(details, "incident "+e.IncidentID)
	}
	return fmt.Sprintf("%s (%s)", strings.TrimSuffix(cmp.Or(e.Description, http.StatusText(e.status)), "."), strings.Join(details, ", "))
}

func (e *apiError) passing() bool {
	return e.status == http.StatusTooManyRequests || e.status == http.StatusUnauthorized || e.status == http.StatusRequestTimeout ||
		e.status >= http.StatusInternalServerError
}

// unreachableError is a call that got no whole reply.
type unreachableError struct {
	endpoint, variable string
	cause              error
}

func (e *unreachableError) Error() string {
	cause := e.cause
	if call, ok := errors.AsType[*url.Error](cause); ok {
		cause = call.Err
	}
	if operation, ok := errors.AsType[*net.OpError](cause); ok {
		cause = operation.Err
	}
	return fmt.Sprintf("no answer from IBM Cloud at %s: %v; check the network and %s", e.endpoint, cause, e.variable)
}

func (e *unreachableError) Unwrap() error { return e.cause }

// classify marks the errors after which the same call may work. A name that is taken is one: an
// earlier try, or a second run, may have made the pool.
func classify(err error) error {
	refusal, refused := errors.AsType[*apiError](err)
	switch _, unreachable := errors.AsType[*unreachableError](err); {
	case refused && refusal.status == http.StatusTooManyRequests:
		return pool.Throttled(err, refusal.header)
	case unreachable, refused && (refusal.passing() || refusal.Code == codeNameTaken):
		return pool.Transient(err)
	}
	return err
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.Code == code
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.status == status
}
