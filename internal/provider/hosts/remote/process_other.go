//go:build !unix

package remote

import "syscall"

// OpenSSH for Windows has no ControlMaster, so every script logs in anew.
const canMultiplex = false

func withoutTerminal() *syscall.SysProcAttr { return nil }
