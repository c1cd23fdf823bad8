package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"poolwright.dev/poolwright/internal/rollout"
)

const (
	// wrapper holds and signs the node's lock, as descriptor 3, and stores the exit status even if we are gone by then.
	wrapper = `echo "$$ $2" >&3; /bin/sh -c "$1" 3>&-; status=$?; echo $status >"$2"; exit $status`
	// sshLost is ssh's status when the host goes away under it, as one that reboots does.
	sshLost = 255
)

// Command is an Updater that runs a shell command on this machine.
type Command struct {
	Line string
	// Verified is set when the rollout waits for evidence of the update, so a lost connection proves nothing.
	Verified bool
	// hook is set for a command that needs no drained node.
	hook bool
}

// Update implements Updater. It runs the command at most once for a request's Key on this machine,
// unless the machine itself went down meanwhile.
func (c Command) Update(ctx context.Context, request Request) error {
	files, err := filesOf(request)
	if err != nil {
		return err
	}
	waited := false
	held, err := lock(ctx, files.lock, func() {
		waited = true
		request.Note("an earlier command for " + request.Member.Name + " still runs; waiting for it")
	})
	if err != nil {
		if ctx.Err() != nil {
			files.endInherited()
		}
		return err
	}
	defer held.Close()
	status, known := files.outcome()
	switch {
	case known:
		return c.judge(request, status, files.log)
	case request.Evident:
		return nil
	case waited && !c.hook:
		// The node may have taken pods meanwhile, and what that command did to it is no evidence of this one.
		return fmt.Errorf("%w: an earlier command has only just ended", rollout.ErrNotDrained)
	case request.Resumed:
		if err := request.Confirm(ctx); err != nil {
			return err
		}
	}
	if status, err = c.run(ctx, request, files, held); err != nil {
		return err
	}
	return c.judge(request, status, files.log)
}

type commandFiles struct{ lock, log, status string }

func filesOf(request Request) (commandFiles, error) {
	run, step, _ := strings.Cut(request.Key, "/")
	folder, err := localFolder("commands", run)
	if err != nil {
		return commandFiles{}, err
	}
	forgetOld(filepath.Dir(folder))
	locks, err := localFolder("locks")
	base := filepath.Join(folder, url.PathEscape(step))
	// The lock is the node's, so that no later try or rollout overlaps a command that still runs.
	return commandFiles{filepath.Join(locks, idOf(request.Cluster+" "+request.Member.Name)), base + ".log", base + ".status"}, err
}

func (f commandFiles) outcome() (status int, known bool) {
	text, err := os.ReadFile(f.status)
	if err != nil {
		return 0, false
	}
	status, err = strconv.Atoi(strings.TrimSpace(string(text)))
	return status, err == nil
}

// endInherited ends the command that holds the lock, if an earlier runner began it for this very step.
func (f commandFiles) endInherited() {
	signature, _ := os.ReadFile(f.lock)
	leader, status, _ := strings.Cut(strings.TrimSuffix(string(signature), "\n"), " ")
	if group, err := strconv.Atoi(leader); err == nil && group > 1 && status == f.status {
		_ = endGroup(group)
	}
}

func (c Command) run(ctx context.Context, request Request, files commandFiles, held *os.File) (int, error) {
	log, err := os.OpenFile(files.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", wrapper, "poolwright", c.Line, files.status)
	cmd.Env = append(os.Environ(), "POOLWRIGHT_NODE="+request.Node, "POOLWRIGHT_ZONE="+request.Member.Zone)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{held}
	detach(cmd)
	cmd.Cancel = func() error { return endGroup(cmd.Process.Pid) }
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 0, fmt.Errorf("the command did not finish: %w; its output is in %s", err, files.log)
	}
	return 0, nil
}

func (c Command) judge(request Request, status int, log string) error {
	if status == 0 || status == sshLost && c.Verified {
		return nil
	}
	// The error goes into the record and an Event, which others read. Output may hold a secret.
	if line := lastLine(log); line != "" {
		request.Note(request.Member.Name + ": the command's last line: " + line)
	}
	return fmt.Errorf("%w with status %d; its output is in %s", rollout.ErrCommandFailed, status, log)
}

func lastLine(name string) string {
	const tail = 200
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	// Seeking fails on a shorter file, which is then read whole.
	_, _ = file.Seek(-tail, io.SeekEnd)
	end, _ := io.ReadAll(io.LimitReader(file, tail))
	text := strings.TrimSpace(strings.ToValidUTF8(string(end), ""))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
