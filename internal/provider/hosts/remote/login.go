package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/shell"
)

const (
	loginPatience = 2 * time.Minute
	// longestSocketFolder leaves room for a name and ssh's suffix in the 104 bytes that macOS allows.
	longestSocketFolder = 80
)

// ErrHostKeyChanged marks a machine that is not the one which known_hosts has at its address.
var ErrHostKeyChanged = errors.New("its host key is not the one in known_hosts")

var unshared = []string{"-o", "ControlPath=none"}

// login starts the ssh whose connection the scripts share. It runs cat on a pipe of ours, and so ends
// with this program, even after a kill.
func (c *Conn) login(ctx context.Context) error {
	c.Close()
	if c.settings.proxied() {
		select {
		case c.dialer.proxiedLogins <- struct{}{}:
			defer func() { <-c.dialer.proxiedLogins }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	first, err := c.share(ctx)
	if err != nil {
		return err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var stderr shell.Output
	cmd := c.ssh(life, first, "echo "+opening+"; cat")
	cmd.Stderr = &stderr
	_, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err = cmp.Or(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		end()
		return fmt.Errorf("starting ssh: %w", err)
	}
	c.logout = func() {
		end()
		_ = cmd.Wait() // It was killed, or has said why it ended.
	}
	limited, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	defer context.AfterFunc(limited, end)()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), opening) {
			return nil
		}
	}
	c.Close()
	if limited.Err() != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("SSH to %s: no login within %s; check that ssh %s works", c.settings.address(), loginPatience, c.host))
	}
	return fmt.Errorf("SSH to %s: %w", c.settings.address(), c.explainLogin(stderr))
}

// share sets the options by which later runs of ssh find the connection, and returns those of the first.
func (c *Conn) share(ctx context.Context) (first []string, err error) {
	// The user's own master may have passed a second factor, which nobody can be asked for here.
	if c.settings["controlpath"] != "" && c.settings["stricthostkeychecking"] != "false" && c.ssh(ctx, []string{"-O", "check"}).Run() == nil {
		c.shared = []string{"-o", "ControlMaster=no"}
		return c.shared, nil
	}
	if c.shared = unshared; !canMultiplex {
		return unshared, nil
	}
	if c.folder, err = os.MkdirTemp("", "poolwright-"); err != nil || len(c.folder) > longestSocketFolder {
		return unshared, err
	}
	path := `ControlPath="` + strings.ReplaceAll(filepath.Join(c.folder, "ssh"), "%", "%%") + `"`
	c.shared = []string{"-o", path, "-o", "ControlMaster=no"}
	return []string{"-o", path, "-o", "ControlMaster=yes"}, nil
}

// Close logs out.
func (c *Conn) Close() {
	if c.logout != nil {
		c.logout()
	}
	if c.folder != "" {
		os.RemoveAll(c.folder)
	}
	c.logout, c.folder = nil, ""
}

var (
	changedKey = regexp.MustCompile(`(?i)host key for (\S+) has changed`)
	unknownKey = regexp.MustCompile(`host key is known for (\S+) and`)
	refusal    = regexp.MustCompile(`(?m)^(?:(\S+)@\S+: )?Permission denied \(`)
)

func (c *Conn) explainLogin(stderr shell.Output) error {
	if match := changedKey.FindSubmatch(stderr); match != nil {
		return fmt.Errorf("%w; if the machine was reinstalled, run ssh-keygen -R %s", ErrHostKeyChanged, shell.Quote(string(match[1])))
	}
	if match := unknownKey.FindSubmatch(stderr); match != nil {
		return fmt.Errorf("the host key of %s is not in %s; connect once with ssh and compare the key, or set StrictHostKeyChecking=accept-new", match[1], c.settings["userknownhostsfile"])
	}
	if strings.Contains(string(stderr), "REVOKED HOST KEY") {
		return fmt.Errorf("%w, as it is revoked; give the machine a new one", ErrHostKeyChanged)
	}
	if match := refusal.FindSubmatch(stderr); match != nil {
		return fmt.Errorf("user %s was refused; load the key into the agent, or check ansible_user and ansible_ssh_private_key_file", cmp.Or(string(match[1]), c.settings["user"]))
	}
	return fmt.Errorf("%s; check that ssh %s works without a prompt", cmp.Or(lastLines(stderr), "the connection ended"), c.host)
}
