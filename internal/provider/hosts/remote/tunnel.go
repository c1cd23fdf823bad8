package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/shell"
)

// ErrNoForwarding is the answer of an sshd that opens no connections for its users.
var ErrNoForwarding = errors.New("sshd does not allow TCP forwarding")

var openFailure = regexp.MustCompile(`open failed: ([^:\r\n]+)(?:: ([^\r\n]+))?`)

// Tunnel gives talk a TCP connection that starts at the machine.
func (c *Conn) Tunnel(ctx context.Context, address string, talk func(net.Conn) error) error {
	err := c.tunnel(ctx, c.shared, address, talk)
	if err != nil && ctx.Err() == nil {
		// Only an ssh with a connection of its own is told why.
		err = c.tunnel(ctx, unshared, address, talk)
	}
	return err
}

func (c *Conn) tunnel(ctx context.Context, options []string, address string, talk func(net.Conn) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	near, far := net.Pipe()
	var stderr shell.Output
	cmd := c.ssh(ctx, slices.Concat(options, []string{"-W", address}))
	cmd.Stdout, cmd.Stderr = far, &stderr
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	// Whichever side ends, the other sees its stream close, and reports that.
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(stdin, far)
		stdin.Close()
	}()
	go func() {
		_ = cmd.Wait()
		far.Close()
		close(ended)
	}()
	err = talk(near)
	near.Close()
	cancel()
	<-ended
	switch match := openFailure.FindStringSubmatch(string(stderr)); {
	case err == nil || match == nil:
		return err
	case match[1] != "connect failed":
		return ErrNoForwarding
	default:
		return errors.New(strings.TrimSpace(match[2]))
	}
}
