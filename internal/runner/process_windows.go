package runner

import (
	"errors"
	"os"
	"os/exec"
	"slices"

	"poolwright.dev/poolwright/internal/rollout"
)

// checkShell refuses, before any node is drained, a job that runs commands. That none runs twice
// rests on a POSIX shell and on a lock that it inherits.
func checkShell(job *Job) error {
	_, runs := job.Updater.(Command)
	hooks := func(t rollout.Target) bool {
		return slices.ContainsFunc(slices.Concat(t.Policy.BeforeDrain, t.Policy.AfterUpdate), func(h rollout.Hook) bool { return h.Kind == rollout.Exec })
	}
	if runs || slices.ContainsFunc(job.Spec.Targets, hooks) {
		return errors.New("--exec and exec hooks need a POSIX shell; run the Linux build under WSL")
	}
	return nil
}

func tryLock(*os.File) error { return errors.ErrUnsupported }

func detach(*exec.Cmd) {}

func endGroup(int) error { return errors.ErrUnsupported }
