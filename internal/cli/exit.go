package cli

import (
	"errors"
	"fmt"

	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/report"
)

// The exit codes besides 0.
const (
	ExitFailed  = 1
	ExitPending = 2
	ExitBlocked = 3
	ExitWaiting = 4
)

// Exit ends a command that has already said all there is to say.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// blocking is an error that can say that a person must act.
type blocking interface {
	error
	Blocked() bool
}

// located is an error that may begin with a file and a line.
type located interface {
	error
	HasLine() bool
}

// Finish prints what is left to say about err, and returns the exit code.
func (a *App) Finish(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[Exit](err); ok {
		return int(code)
	}
	if problems, ok := errors.AsType[manifest.Problems](err); ok && problems[0].File != "" {
		// Without a prefix, editors and CI systems can jump to the line.
		for _, problem := range problems {
			fmt.Fprintln(a.Err, report.Clean(problem.String()))
		}
		return ExitFailed
	}
	if problem, ok := errors.AsType[located](err); ok && problem.HasLine() && problem.Error() == err.Error() {
		fmt.Fprintln(a.Err, report.Clean(problem.Error()))
		return ExitFailed
	}
	fmt.Fprintln(a.Err, StyleOf(a.Err).Bad("error:"), report.Clean(err.Error()))
	if marked, ok := errors.AsType[blocking](err); ok && marked.Blocked() {
		return ExitBlocked
	}
	return ExitFailed
}
