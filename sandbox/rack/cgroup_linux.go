package rack

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// cgroups are a host's folders, one in each hierarchy, below those of this process. The host sees only
// them, so its kubelet neither finds nor changes any other.
type cgroups []string

func makeCgroups(name string) (cgroups, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var made cgroups
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if fields[1] == "" {
			continue
		}
		parent := filepath.Join("/sys/fs/cgroup", strings.TrimPrefix(fields[1], "name="), fields[2])
		folder := filepath.Join(parent, name)
		if err := os.Mkdir(folder, 0o750); err != nil {
			return made, err
		}
		made = append(made, folder)
		// A new cpuset takes no process until it has processors and memory.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			if inherited, err := os.ReadFile(filepath.Join(parent, file)); err == nil {
				if err := os.WriteFile(filepath.Join(folder, file), inherited, 0o600); err != nil {
					return made, err
				}
			}
		}
	}
	return made, nil
}

func (c cgroups) remove() (err error) {
	// The kernel lets go of a group a moment after its last process has ended.
	for range 100 {
		var folders []string
		for _, top := range c {
			_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					folders = append(folders, path)
				}
				return nil
			})
		}
		err = nil
		for _, folder := range slices.Backward(folders) {
			err = errors.Join(err, os.Remove(folder))
		}
		if err == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}
