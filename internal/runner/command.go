package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/rollout"
)

const (
	// wrapper holds the node's lock as descriptor 3, and writes its process id and its status file's path
	// there. It notes that the command began, and stores the exit status even if we are gone by then.
	wrapper = `echo "$$ $2" >&3; : >"$3"; /bin/sh -c "$1" 3>&-; status=$?; echo $status >"$2"; exit $status`
	// sshLost is ssh's status when the host goes away under it, as one that reboots does, and when the login fails.
	sshLost = 255
)

// Command is an Updater that runs a shell command on this machine.
type Command struct {
	Line string
	// When and Preparation, if set, run before a node's drain.
	When, Preparation string
	// Verified is set when the rollout waits for a reboot or a successor, so a lost connection proves nothing.
	Verified bool
	// hook is set for a command that needs no drained node.
	hook bool
}

// runsCommands reports whether the job runs anything in this machine's shell.
func (j *Job) runsCommands() bool {
	_, runs := j.Updater.(Command)
	return runs || slices.ContainsFunc(j.Spec.Targets, func(t rollout.Target) bool {
		return slices.ContainsFunc(slices.Concat(t.Policy.BeforeDrain, t.Policy.AfterUpdate), func(h rollout.Hook) bool { return h.Kind == rollout.Exec })
	})
}

// Update implements Updater. It runs the command at most once for a request's Key.
func (c Command) Update(ctx context.Context, request NodeUpdate) error {
	files, err := filesOf(request.Key)
	if err != nil {
		return err
	}
	// The lock is the node's, so that no later try or rollout overlaps a command that still runs.
	locks, err := localFolder("locks")
	if err != nil {
		return err
	}
	nodeLock, waited := filepath.Join(locks, idOf(request.Cluster+" "+request.Member.Name)), false
	held, err := lock(ctx, nodeLock, func() {
		waited = true
		request.Note("an earlier command for " + request.Member.Name + " still runs; waiting for it")
	})
	if err != nil {
		if group, signed := files.signer(nodeLock); signed && ctx.Err() != nil {
			_ = endGroup(group)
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
	case request.Resumed && files.begun():
		return fmt.Errorf("%w: the command began on this machine, and left no exit status; its output is in %s", rollout.ErrOutcomeUnknown, files.log)
	case request.Resumed && !request.begunHere:
		return fmt.Errorf("%w: an earlier runner may have begun the command, and this machine has no exit status for it", rollout.ErrOutcomeUnknown)
	case c.hook:
	case waited:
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

func (c Command) run(ctx context.Context, request NodeUpdate, files commandFiles, held *os.File) (int, error) {
	log, err := os.OpenFile(files.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	kubeconfig, err := writeKubeconfig(ctx, request.connection)
	if err != nil {
		return 0, fmt.Errorf("writing the command's kubeconfig: %w", err)
	}
	defer kubeconfig.inUse.Close()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", wrapper, "poolwright", c.Line, files.status, files.started)
	cmd.Env = environment(&request, kubeconfig)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{held, kubeconfig.inUse}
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

func environment(request *NodeUpdate, kubeconfig *tempKubeconfig) []string {
	return slices.Concat(os.Environ(), request.Environment(), []string{"KUBECONFIG=" + kubeconfig.path})
}

func (c Command) judge(request NodeUpdate, status int, log string) error {
	if status == 0 {
		return nil
	}
	lost := status == sshLost && c.Verified
	if lost {
		request.Note(fmt.Sprintf("%s: the command exited with status %d, as ssh does when its host goes down or its login fails", request.Member.Name, status))
	}
	// The error goes into the record and an Event, which others read. Output may hold a secret.
	if line := lastLine(log); line != "" {
		request.Note(request.Member.Name + ": the command's last line: " + line)
	}
	if lost {
		return fmt.Errorf("%w; the command's output is in %s", rollout.ErrConnectionLost, log)
	}
	err := fmt.Errorf("%w with status %d; its output is in %s", rollout.ErrCommandFailed, status, log)
	if status == sshLost && !c.hook {
		return fmt.Errorf("%w; if that is ssh losing a host that reboots, pass --expect reboot", err)
	}
	return err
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
	return lastLineOf(end)
}

func lastLineOf(output []byte) string {
	text := strings.TrimSpace(strings.ToValidUTF8(string(output), ""))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
