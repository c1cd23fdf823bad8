package operator

import (
	"errors"
	"strings"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/rollout"
)

// The reasons of conditions.
const (
	reasonReady    = "Ready"
	reasonSynced   = "Synced"
	reasonChanging = "Changing"
	reasonWaiting  = "WaitingForNodes"
	reasonRolling  = "Rolling"
	reasonDeleting = "Deleting"
	reasonPaused   = "Paused"
	// Before and after a reservation.
	reasonScheduled = "Scheduled"
	reasonEnded     = "Ended"
	// What is tried again by itself.
	reasonError         = "Error"
	reasonNoCredentials = "NoCredentials"
	reasonFailedNodes   = "FailedNodes"
	// What needs a person.
	reasonInvalid     = "Invalid"
	reasonUnsupported = "Unsupported"
	reasonConflict    = "Conflict"
	reasonRefused     = "Refused"
	reasonBlocked     = "Blocked"
	reasonHalted      = "Halted"
	reasonUnapproved  = "AwaitingApproval"
	reasonUnsettled   = "PurchaseUnsettled"
	reasonProtected   = "Protected"
	reasonUndone      = "Undone"

	// reasonNotify is that of an Event about a webhook.
	reasonNotify = "Notify"
)

// conditionError is an error with the reason that a condition gives for it.
type conditionError struct {
	error
	reason string
	// stalls is set if only a person can help, so that trying again early is no use.
	stalls   bool
	blockers []rollout.Blocker
}

func (s *conditionError) Unwrap() error { return s.error }

func noCredentials(err error) error { return &conditionError{error: err, reason: reasonNoCredentials} }

func stalled(reason string, err error) error {
	return &conditionError{error: err, reason: reason, stalls: true}
}

// flagsToFields turns a remedy for the command line into one for a Pool.
var flagsToFields = strings.NewReplacer(
	"pass --allow-pending", "set spec.rollout.allowPending",
	"pass --delete-emptydir-data", "set spec.rollout.deleteEmptyDirData",
	"pass --delete-unmanaged-pods", "set spec.rollout.deleteUnmanagedPods",
	"pass --delete-local-volumes", "set spec.rollout.deleteLocalVolumes",
)

func describeBlocker(b *rollout.Blocker) string {
	return b.Message + "; " + flagsToFields.Replace(b.Remedy)
}

func blocked(blockers []rollout.Blocker) error {
	text := "the nodes cannot be drained"
	if len(blockers) > 0 {
		text = describeBlocker(&blockers[0])
	}
	return &conditionError{error: errors.New(text), reason: reasonBlocked, stalls: true, blockers: blockers}
}

// conditionErrorOf gives any error a reason.
func conditionErrorOf(err error) *conditionError {
	if known, ok := errors.AsType[*conditionError](err); ok {
		return &conditionError{error: err, reason: known.reason, stalls: known.stalls, blockers: known.blockers}
	}
	if _, ok := errors.AsType[engine.OpenPurchase](err); ok {
		return &conditionError{error: err, reason: reasonUnsettled, stalls: true}
	}
	return &conditionError{error: err, reason: reasonError}
}
