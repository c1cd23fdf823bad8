package cli

import (
	"errors"
	"fmt"

	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/report"
)

// The exit codes besides 0.
const (
	exitFailed  = 1
	exitPending = 2
	exitBlocked = 3
	exitWaiting = 4
)

// exit ends a command that has already said all there is to say.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// blocking is an error that can say that a person must act.
type blocking interface {
	error
	Blocked() bool
}

// finish prints what is left to say about err, and returns the exit code.
func (a *app) finish(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	if problems, ok := errors.AsType[manifest.Problems](err); ok && problems[0].File != "" {
		// Without a prefix, editors and CI systems can jump to the line.
		for _, problem := range problems {
			fmt.Fprintln(a.Err, report.Clean(problem.String()))
		}
		return exitFailed
	}
	if problem, ok := errors.AsType[*inventory.Problem](err); ok && problem.Line > 0 && problem.Error() == err.Error() {
		fmt.Fprintln(a.Err, report.Clean(problem.Error()))
		return exitFailed
	}
	fmt.Fprintln(a.Err, styleOf(a.Err).Bad("error:"), report.Clean(err.Error()))
	if marked, ok := errors.AsType[blocking](err); ok && marked.Blocked() {
		return exitBlocked
	}
	return exitFailed
}
