// Package shell is how a script runs as root on a node's host, whether over SSH or through a pod.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Path lets a script find programs that were put in place by hand, which sudo's PATH often lacks.
const Path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/opt/bin"

// Conn runs scripts on one host, for one goroutine at a time.
type Conn interface {
	// Run returns the script's output. The end of ctx ends the wait, but need not end the script.
	Run(context.Context, Script) (string, error)
	Close()
}

// Host is a connection, with what only an inventory can say of its machine.
type Host struct {
	Conn
	// IgnoredChecks names the preflight checks that the user has waived.
	IgnoredChecks []string
	// Aliases are its other names, and InEtcdGroup is set if it is listed as a member of etcd.
	Aliases     []string
	InEtcdGroup bool
}

// Dialer connects to the host of a node. The machine's id is empty where there is no provider.
type Dialer func(ctx context.Context, node, machine string) (*Host, error)

// Script is a shell script that is safe to run twice. What varies goes in Args, and what is secret in Input.
type Script struct {
	Text  string
	Args  []string
	Input []byte
}

// ExitError is a script that ran and failed.
type ExitError struct {
	Code   int
	Stderr string
}

func (e *ExitError) Error() string {
	return cmp.Or(strings.Join(strings.Fields(e.Stderr), " "), fmt.Sprintf("exit status %d", e.Code))
}

// ErrLost marks a script whose connection ended first. It may have run, or may still be running.
var ErrLost = errors.New("the connection was lost")

var needsNoQuotes = regexp.MustCompile(`^[\w./:@-]+$`)

// Quote returns a word that a POSIX shell reads as text.
func Quote(text string) string {
	if needsNoQuotes.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

const maxOutput = 1 << 20

// Output keeps the start of what it is given, so that a host cannot fill the memory.
type Output []byte

func (c *Output) Write(p []byte) (int, error) {
	*c = append(*c, p[:min(len(p), maxOutput-len(*c))]...)
	return len(p), nil
}
