package remote

import (
	"context"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// mostProxiedLogins stays below sshd's MaxStartups of 10, past which a jump host drops connections.
const mostProxiedLogins = 8

// Dialer opens connections. Close it when done.
type Dialer struct {
	proxiedLogins chan struct{}

	mu    sync.Mutex
	conns []*Conn
}

// NewDialer returns a Dialer.
func NewDialer() *Dialer { return &Dialer{proxiedLogins: make(chan struct{}, mostProxiedLogins)} }

// Close ends every connection.
func (d *Dialer) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.conns {
		conn.Close()
	}
}

// Dial logs in, and finds the way to become root.
func (d *Dialer) Dial(ctx context.Context, target Target) (*Conn, error) {
	args, err := target.arguments()
	if err != nil {
		return nil, err
	}
	s, err := resolve(ctx, target.Host, args)
	if err != nil {
		return nil, err
	}
	conn := &Conn{dialer: d, host: target.Host, settings: s, args: append(s.overrides(target.Password != ""), args...)}
	if conn.env, err = s.askpassEnvironment(target.Password); err != nil {
		return nil, err
	}
	if err = conn.login(ctx); err == nil {
		err = conn.becomeRoot(ctx, target.SudoPassword)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.conns = append(d.conns, conn)
	return conn, nil
}

// ssh returns a run of ssh for the machine, with no terminal, agent or X11 on the far side.
func (c *Conn) ssh(ctx context.Context, options []string, command ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat(options, c.args, []string{"-T", "-a", "-x", "--", c.host}, command)...)
	// A ProxyCommand may hold the streams open after ssh has gone.
	cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = c.env, withoutTerminal(), time.Second
	return cmd
}
