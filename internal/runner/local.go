package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"
)

// keptFor is how long the output of commands stays on this machine.
const keptFor = 30 * 24 * time.Hour

// localPath names something that concerns only this machine. Losing it loses no rollout.
func localPath(names ...string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder for the output of commands: %w; set HOME", err)
	}
	return filepath.Join(append([]string{root, "poolwright"}, names...)...), nil
}

// localFolder makes a folder at a localPath.
func localFolder(names ...string) (string, error) {
	folder, err := localPath(names...)
	if err != nil {
		return "", err
	}
	return folder, os.MkdirAll(folder, 0o700)
}

// forgetOld removes what has not changed in a folder for a long time.
func forgetOld(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptFor {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}

// lock waits for a file's lock, which the kernel frees when the last process that has the file open ends.
func lock(ctx context.Context, name string, waiting func()) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		if err = tryLock(file); err == nil {
			return file, file.Truncate(0)
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			return nil, errors.Join(fmt.Errorf("locking %s: %w", name, err), file.Close())
		}
		if first {
			waiting()
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// presence is a file that a runner keeps locked while it lives. It may be nil.
type presence os.File

func announcePresence(token string) *presence {
	folder, err := localFolder("runners")
	if err != nil {
		return nil
	}
	forgetOld(folder)
	file, err := lock(context.Background(), filepath.Join(folder, token), func() {})
	if err != nil {
		return nil
	}
	return (*presence)(file)
}

func (p *presence) withdraw() {
	if file := (*os.File)(p); file != nil {
		_, _ = os.Remove(file.Name()), file.Close()
	}
}

// knownDead reports whether a runner was on this machine, and was killed.
func knownDead(runner string) bool {
	host, _ := os.Hostname()
	folder, err := localFolder("runners")
	// A shared home folder can show another machine's file without its lock.
	if err != nil || path.Dir(path.Dir(runner)) != host {
		return false
	}
	file, err := os.OpenInRoot(folder, path.Base(runner))
	if err != nil {
		return false
	}
	defer file.Close()
	return tryLock(file) == nil
}
