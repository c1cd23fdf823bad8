package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	// opening parts a script's output from whatever the login shell prints.
	opening = "--poolwright--"
	// sudo's own PATH often lacks the places where kubeadm is put by hand.
	preamble   = "PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/opt/bin; echo " + opening + "\n"
	mostOutput = 1 << 20
	mostTries  = 3
)

// Conn is a login on one machine, for one goroutine at a time.
type Conn struct {
	client *ssh.Client
	redial func(context.Context) (*ssh.Client, error)
	// sudo goes before each command, and password before its input.
	sudo, password string
}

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
var ErrLost = errors.New("the SSH connection was lost")

// Close logs out.
func (c *Conn) Close() { c.client.Close() }

// Run runs a script as root and returns its output. The end of ctx ends the wait, but not the script.
// If the connection is lost, it logs in and runs the script again.
func (c *Conn) Run(ctx context.Context, script Script) (string, error) {
	for try := 1; ; try++ {
		output, err := c.runOnce(ctx, script)
		if !errors.Is(err, ErrLost) || try == mostTries {
			return output, err
		}
		c.client.Close()
		client, err := c.redial(ctx)
		if err != nil {
			return "", fmt.Errorf("%w, and then: %w", ErrLost, err)
		}
		c.client = client
	}
}

func (c *Conn) runOnce(ctx context.Context, script Script) (string, error) {
	words := []string{c.sudo + "sh -c", Quote(preamble + script.Text), "poolwright"}
	for _, arg := range script.Args {
		words = append(words, Quote(arg))
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	var stdout, stderr capped
	client, ended := c.client, make(chan error, 1)
	go func() {
		session, err := client.NewSession()
		if err == nil {
			defer session.Close()
			session.Stdin, session.Stdout, session.Stderr = bytes.NewReader(append([]byte(c.password), script.Input...)), &stdout, &stderr
			err = session.Run(strings.Join(words, " "))
		}
		ended <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-ended:
		_, output, _ := strings.Cut(string(stdout), opening+"\n")
		if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
			return output, &ExitError{exit.ExitStatus(), string(stderr)}
		} else if err != nil {
			return output, ErrLost
		}
		return output, nil
	}
}

// ErrNoForwarding is the answer of an sshd that opens no connections for its users.
var ErrNoForwarding = errors.New("sshd does not allow TCP forwarding")

// DialFrom opens a TCP connection that starts at the machine.
func (c *Conn) DialFrom(ctx context.Context, address string) (net.Conn, error) {
	conn, err := c.client.DialContext(ctx, "tcp", address)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		if refusal.Reason != ssh.ConnectionFailed {
			return nil, ErrNoForwarding
		}
		return nil, errors.New(refusal.Message)
	}
	return conn, err
}

func (c *Conn) becomeRoot(ctx context.Context, password string) error {
	ways := []Conn{{sudo: ""}, {sudo: "sudo -n "}}
	if password != "" {
		// With -k sudo always asks, so the password can never fall through to a script.
		ways = append(ways, Conn{sudo: "sudo -k -S -p '' ", password: password + "\n"})
	}
	var err error
	for _, way := range ways {
		c.sudo, c.password = way.sudo, way.password
		var id string
		if id, err = c.Run(ctx, Script{Text: "id -u"}); err == nil && strings.TrimSpace(id) == "0" {
			return nil
		}
		if _, ran := errors.AsType[*ExitError](err); err != nil && !ran {
			return err
		}
	}
	return fmt.Errorf("user %s cannot become root (%w); allow it sudo without a password, or set ansible_become_password", c.client.User(), cmp.Or(err, errors.New("sudo runs as another user")))
}

var needsNoQuotes = regexp.MustCompile(`^[\w./:@-]+$`)

// Quote returns a word that a POSIX shell reads as text.
func Quote(text string) string {
	if needsNoQuotes.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// capped keeps the start of what it is given, so that a host cannot fill the memory.
type capped []byte

func (c *capped) Write(p []byte) (int, error) {
	*c = append(*c, p[:min(len(p), mostOutput-len(*c))]...)
	return len(p), nil
}
