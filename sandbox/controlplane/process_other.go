//go:build !linux

package controlplane

import "syscall"

// childAttributes leave a component in its parent's process group: without a
// parent-death signal, the terminal's signals are what cleans up after a crash.
func childAttributes() *syscall.SysProcAttr { return nil }
