//go:build unix

package inventory

import (
	"io/fs"
	"os"
	"syscall"
)

// restoreOwner keeps a file that root rewrote its user's. Others may not give files away, so it may fail.
func restoreOwner(path string, before fs.FileInfo) {
	if stat, ok := before.Sys().(*syscall.Stat_t); ok && os.Chown(path, int(stat.Uid), int(stat.Gid)) != nil {
		_ = os.Chown(path, -1, int(stat.Gid))
	}
}
