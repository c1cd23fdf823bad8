package runner

import (
	"errors"
	"os"
	"os/exec"
)

// checkShell refuses, before any node is drained, a job that runs commands. That none runs twice
// rests on a POSIX shell and on a lock that it inherits.
func checkShell(job *Job) error {
	if job.runsCommands() {
		return errors.New("--exec and exec hooks need a POSIX shell; run the Linux build under WSL")
	}
	return nil
}

func tryLock(*os.File) error { return errors.ErrUnsupported }

func detach(*exec.Cmd) {}

func endGroup(int) error { return errors.ErrUnsupported }
