package programs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// cache is a folder of programs, locked because test packages run side by side.
type cache struct {
	dir      string
	progress io.Writer
	unlock   func()
}

func openCache(name string, progress io.Writer) (*cache, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("find a folder for the sandbox's programs: %w", err)
	}
	if progress == nil {
		progress = io.Discard
	}
	c := &cache{dir: filepath.Join(base, "poolwright", name), progress: progress}
	if err := os.MkdirAll(c.dir, 0o750); err != nil {
		return nil, err
	}
	slow := time.AfterFunc(3*time.Second, func() { c.say("waiting for another process that is filling %s", c.dir) })
	defer slow.Stop()
	if c.unlock, err = lockedfile.MutexAt(filepath.Join(c.dir, "lock")).Lock(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *cache) say(format string, args ...any) {
	fmt.Fprintf(c.progress, "sandbox: "+format+"\n", args...)
}

func (c *cache) toolPath(name, version string) string {
	return filepath.Join(c.dir, name+"-"+version, name)
}

// tool returns a program of the sandbox/tools module, building it if need be.
func (c *cache) tool(ctx context.Context, name, version, pkg string, ldflags ...string) (string, error) {
	path := c.toolPath(name, version)
	if exists(path) {
		return path, nil
	}
	checkout, err := Checkout()
	if err != nil {
		return "", err
	}
	c.say("building %s %s into %s (once; this can take minutes)", name, version, filepath.Dir(path))
	// An interrupted build must not leave half a program under the final name.
	partial := path + ".partial"
	err = run(ctx, filepath.Join(checkout, "sandbox", "tools"),
		"go", "build", "-ldflags=-s -w "+strings.Join(ldflags, " "), "-o", partial, pkg)
	if err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}

func run(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(out))
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func shortHash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:6])
}
