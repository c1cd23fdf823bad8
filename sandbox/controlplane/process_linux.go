package controlplane

import "syscall"

// childAttributes make a component die with its parent, and keep the
// terminal's Ctrl-C from reaching it before the parent has finished with it.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
