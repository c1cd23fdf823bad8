package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/kevinburke/ssh_config"
	"golang.org/x/crypto/ssh"
)

const (
	mostJumps      = 8
	keepAliveEvery = 20 * time.Second
)

// Dialer opens connections, which share their jump hosts. Close it when done.
type Dialer struct {
	getenv  func(string) string
	configs memo[*ssh_config.Config]
	jumps   memo[*ssh.Client]
	// open holds every live *ssh.Client as a key.
	open sync.Map
}

// NewDialer returns a Dialer that finds the user's home and agent through getenv.
func NewDialer(getenv func(string) string) *Dialer { return &Dialer{getenv: getenv} }

// Close ends every connection.
func (d *Dialer) Close() {
	for client := range d.open.Range {
		client.(*ssh.Client).Close()
	}
}

// Dial logs in, and finds the way to become root.
func (d *Dialer) Dial(ctx context.Context, target Target) (*Conn, error) {
	o, err := target.options()
	if err != nil {
		return nil, err
	}
	conn := &Conn{redial: func(ctx context.Context) (*ssh.Client, error) {
		return d.connect(ctx, target.Host, o, target.Password, 0)
	}}
	if conn.client, err = conn.redial(ctx); err != nil {
		return nil, err
	}
	if err := conn.becomeRoot(ctx, target.SudoPassword); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *Dialer) connect(ctx context.Context, alias string, o options, password string, jumps int) (*ssh.Client, error) {
	s, err := d.resolve(alias, o)
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{User: s.user}
	if err := s.verifyHostKey(config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout())
	defer cancel()
	wire, err := d.reach(ctx, s, jumps)
	if err != nil {
		return nil, fmt.Errorf("SSH to %s: %w; check the address, the port and the firewall", s.address(), err)
	}
	var done func()
	config.Auth, done = d.credentials(ctx, s, password)
	defer done()
	defer context.AfterFunc(ctx, func() { wire.Close() })()
	conn, channels, requests, err := ssh.NewClientConn(wire, s.address(), config)
	if err != nil {
		return nil, explainLogin(ctx, s, err)
	}
	client := ssh.NewClient(conn, channels, requests)
	d.open.Store(client, nil)
	go func() {
		keepAlive(client)
		d.open.Delete(client)
	}()
	return client, nil
}

func explainLogin(ctx context.Context, s *settings, err error) error {
	refusal, isKey := errors.AsType[hostKeyError](err)
	switch {
	case isKey:
		return fmt.Errorf("SSH to %s: %w", s.address(), refusal)
	case ctx.Err() != nil:
		return fmt.Errorf("SSH to %s: no login within %s; check that sshd answers there", s.address(), s.timeout())
	case strings.Contains(err.Error(), "unable to authenticate"):
		return fmt.Errorf("SSH to %s: user %s was refused; load the key into the agent, or check ansible_user and ansible_ssh_private_key_file", s.address(), s.user)
	}
	return fmt.Errorf("SSH to %s: %w; check that sshd answers there", s.address(), err)
}

func (d *Dialer) reach(ctx context.Context, s *settings, jumps int) (net.Conn, error) {
	chain, command := s.get("proxyjump"), s.get("proxycommand")
	switch {
	case command != "" && (chain == "" || s.options["proxycommand"] != nil):
		return startProxy(s.expand(command))
	case chain == "":
		return new(net.Dialer).DialContext(ctx, "tcp", s.address())
	case jumps == mostJumps:
		return nil, errors.New("ProxyJump leads in a circle")
	}
	// The depth is part of the key, so that a circle ends above and never waits for itself.
	key := fmt.Sprint(jumps, chain, s.options[configFileOption])
	jump, err := d.jumps.get(key, func() (*ssh.Client, error) { return d.connectJump(ctx, chain, s, jumps) })
	if err == nil {
		var wire net.Conn
		if wire, err = jump.DialContext(ctx, "tcp", s.address()); err == nil {
			return wire, nil
		}
	}
	if _, jumpIsWell := errors.AsType[*ssh.OpenChannelError](err); !jumpIsWell {
		d.jumps.forget(key)
	}
	return nil, fmt.Errorf("through %s: %w", chain, err)
}

// connectJump connects to the last host of a chain, through the others.
func (d *Dialer) connectJump(ctx context.Context, chain string, from *settings, jumps int) (*ssh.Client, error) {
	comma := strings.LastIndexByte(chain, ',')
	last, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(chain[comma+1:]), "ssh://"))
	if err != nil {
		return nil, errors.New("ProxyJump is not [user@]host[:port]")
	}
	o := options{configFileOption: from.options[configFileOption]}
	o.add("user", last.User.Username())
	o.add("port", last.Port())
	o.add("proxyjump", chain[:max(comma, 0)])
	return d.connect(ctx, last.Hostname(), o, "", jumps+1)
}

// keepAlive returns once the connection has ended, which it forces when the machine falls silent.
func keepAlive(client *ssh.Client) {
	ended := make(chan error, 1)
	go func() { ended <- client.Wait() }()
	for {
		select {
		case <-ended:
			return
		case <-time.After(keepAliveEvery):
		}
		silence := time.AfterFunc(3*keepAliveEvery, func() { client.Close() })
		_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil) // Any answer will do, and an error ends Wait.
		silence.Stop()
	}
}
