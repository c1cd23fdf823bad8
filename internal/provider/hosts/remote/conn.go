package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"poolwright.dev/poolwright/internal/shell"
)

const (
	// opening parts a script's output from whatever the login shell prints.
	opening = "--poolwright--"
	// wrapper runs a script. The status 255 is kept for ssh.
	wrapper = `PATH=$PATH:` + shell.Path + `; echo ` + opening + `; sh -c "$@"; code=$?; ` +
		`if [ $code = 255 ]; then echo exit status 255 >&2; exit 1; fi; exit $code`
	sshFailed = 255
	mostTries = 3
)

// Conn is a login on one machine, for one goroutine at a time.
type Conn struct {
	dialer    *Dialer
	host      string
	settings  settings
	args, env []string
	// shared are the options that use the login's connection, whose socket is in folder.
	shared []string
	folder string
	logout func()
	// sudo goes before each command, and password before its input.
	sudo, password string
}

// Run runs a script as root and returns its output. The end of ctx ends the wait, but not the script.
// If the connection is lost, it logs in and runs the script again.
func (c *Conn) Run(ctx context.Context, script shell.Script) (string, error) {
	for try := 1; ; try++ {
		output, err := c.runOnce(ctx, script)
		if !errors.Is(err, shell.ErrLost) || try == mostTries {
			return output, err
		}
		if err := c.login(ctx); err != nil {
			return "", fmt.Errorf("%w, and then: %w", shell.ErrLost, err)
		}
	}
}

func (c *Conn) runOnce(ctx context.Context, script shell.Script) (string, error) {
	words := []string{c.sudo + "sh -c", shell.Quote(wrapper), "poolwright", shell.Quote(script.Text), "poolwright"}
	for _, arg := range script.Args {
		words = append(words, shell.Quote(arg))
	}
	var stdout, stderr shell.Output
	cmd := c.ssh(ctx, c.shared, strings.Join(words, " "))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append([]byte(c.password), script.Input...)), &stdout, &stderr
	err := cmd.Run()
	_, output, _ := strings.Cut(string(stdout), opening+"\n")
	switch exit, ran := errors.AsType[*exec.ExitError](err); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return output, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case !ran:
		return "", fmt.Errorf("starting ssh: %w", err)
	case exit.ExitCode() == sshFailed || !exit.Exited():
		return output, shell.ErrLost
	default:
		return output, &shell.ExitError{Code: exit.ExitCode(), Stderr: string(stderr)}
	}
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
		if id, err = c.Run(ctx, shell.Script{Text: "id -u"}); err == nil && strings.TrimSpace(id) == "0" {
			return nil
		}
		if _, ran := errors.AsType[*shell.ExitError](err); err != nil && !ran {
			return err
		}
	}
	return fmt.Errorf("user %s cannot become root (%w); allow it sudo without a password, or set ansible_become_password", c.settings["user"], cmp.Or(err, errors.New("sudo runs as another user")))
}

// lastLines returns the end of what ssh said, which comes after any banner.
func lastLines(said shell.Output) string {
	lines := strings.FieldsFunc(string(said), func(r rune) bool { return r == '\r' || r == '\n' })
	return strings.Join(lines[max(len(lines)-3, 0):], ", ")
}
