//go:build unix

package runner

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

const killGrace = 10 * time.Second

func checkShell(*Job) error { return nil }

func tryLock(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

// detach gives a command a session of its own, in which it outlives Ctrl-C and cannot hang on a
// prompt that nobody sees.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// endGroup asks a command's processes to end, and kills those that do not.
func endGroup(group int) error {
	err := syscall.Kill(-group, syscall.SIGTERM)
	for deadline := time.Now().Add(killGrace); syscall.Kill(-group, 0) == nil; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return syscall.Kill(-group, syscall.SIGKILL)
		}
	}
	return err
}
