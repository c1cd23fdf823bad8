package ec2

import (
	"fmt"
	"net/http"
)

// unpublishedCode stands where EC2's own code is not known, so that no client comes to rely on a guess.
const unpublishedCode = "SandboxUnpublishedCode"

// Error is a refusal by EC2.
type Error struct {
	Code, Message string
	status        int
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func refusal(code, format string, args ...any) *Error {
	return &Error{code, fmt.Sprintf(format, args...), http.StatusBadRequest}
}

func invalidValue(format string, args ...any) *Error {
	return refusal("InvalidParameterValue", format, args...)
}

func internalError() *Error {
	return &Error{"InternalError", "An internal error has occurred.", http.StatusInternalServerError}
}

func throttled() *Error {
	return &Error{"RequestLimitExceeded", "Request limit exceeded.", http.StatusServiceUnavailable}
}
