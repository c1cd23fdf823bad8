package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"poolwright.dev/poolwright/internal/rollout"
)

var _ Preparer = Command{}

// Validate implements Preparer. Only the command knows what it needs.
func (Command) Validate(context.Context, []rollout.Member) error { return nil }

// Prepare implements Preparer.
func (c Command) Prepare(ctx context.Context, request NodeUpdate) error {
	return Command{Line: c.Preparation, hook: true}.Update(ctx, request)
}

// Check implements Preparer. Its command only reads, so nothing is kept of it.
func (c Command) Check(ctx context.Context, request NodeUpdate) error {
	kubeconfig, err := writeKubeconfig(ctx, request.connection)
	if err != nil {
		return fmt.Errorf("writing the command's kubeconfig: %w", err)
	}
	defer kubeconfig.inUse.Close()
	// With a pipe, a job that the command leaves in the background would hold up its end.
	log, err := os.CreateTemp("", "poolwright-when-")
	if err != nil {
		return err
	}
	defer os.Remove(log.Name())
	defer log.Close()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.When)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(&request, kubeconfig), log, log
	detach(cmd)
	cmd.Cancel = func() error { return endGroup(cmd.Process.Pid) }
	err = cmd.Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran && exit.Exited() {
		return request.JudgeWhen(exit.ExitCode(), lastLine(log.Name()))
	}
	return err
}

// JudgeWhen turns the exit status of a --when command into the answer of a check.
func (u *NodeUpdate) JudgeWhen(status int, output string) error {
	switch status {
	case 0:
		return nil
	case 1:
		return rollout.ErrNotNeeded
	}
	// The answer goes into the record, which others read. Output may hold a secret.
	if line := lastLineOf([]byte(output)); line != "" {
		u.Note(u.Node + ": the last line of --when: " + line)
	}
	return &rollout.UnfitError{
		Cause:  fmt.Sprintf("did not say whether it needs the update, as --when exited with status %d", status),
		Remedy: fmt.Sprintf("find out why it exits with %d there; 0 means that the node needs the update, and 1 that it does not", status),
	}
}
