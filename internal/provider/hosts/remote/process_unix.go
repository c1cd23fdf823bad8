//go:build unix

package remote

import "syscall"

const canMultiplex = true

// withoutTerminal keeps ssh from prompting over the progress display.
func withoutTerminal() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
