//go:build release

// Package release_test checks what is shipped: the chart, the archive and the image. It needs the
// programs that `make check-release` installs, and an archive that it has built.
package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"poolwright.dev/poolwright/sandbox/controlplane"
)

const checkout = "../.."

func TestMain(m *testing.M) { controlplane.Main(m) }

// shell runs programs in a folder.
type shell struct {
	*testing.T
	dir string
	env []string
}

func (s shell) try(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	var out, said strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &said
	if err := cmd.Run(); err != nil {
		return out.String() + said.String(), err
	}
	return out.String(), nil
}

func (s shell) run(program string, args ...string) string {
	s.Helper()
	out, err := s.try(program, args...)
	if err != nil {
		s.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

func (s shell) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// only returns the one file of the checkout that matches a pattern.
func (s shell) only(pattern string) string {
	s.Helper()
	matches, err := filepath.Glob(filepath.Join(checkout, pattern))
	if err != nil || len(matches) != 1 {
		s.Fatalf("%s matches %v; run make check-release", pattern, matches)
	}
	path, err := filepath.Abs(matches[0])
	s.check(err)
	return path
}

func (s shell) read(path string) string {
	s.Helper()
	text, err := os.ReadFile(path)
	s.check(err)
	return string(text)
}
