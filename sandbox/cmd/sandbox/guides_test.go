package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	statedExit = regexp.MustCompile(`^ exits with (\d)`)
	// asking matches the commands that would put a question to a terminal.
	asking = regexp.MustCompile(`^poolwright (apply|scale|delete|roll|hosts scaleup|hosts remove) `)
)

func TestGuidesCommandsWorkAsWritten(t *testing.T) {
	parts := map[string]part{
		"gpu-pool.md": (*world).startIBM, "update-workers.md": (*world).startIBM, "capacity-block.md": (*world).startAWS,
		"ionos-pool.md": (*world).startIONOS, "add-hosts.md": (*world).startHosts, "from-kured.md": (*world).startHosts,
		"monthly-patching.md": (*world).startFleet,
	}
	guides, err := filepath.Glob("../../../docs/guides/*.md")
	if err != nil || len(guides) != len(parts) {
		t.Fatalf("the guides are %v: %v", guides, err)
	}
	for _, guide := range guides {
		t.Run(filepath.Base(guide), func(t *testing.T) {
			t.Parallel()
			w := &world{}
			t.Cleanup(func() { check(t, w.stop()) })
			check(t, w.start(t.Context(), []part{parts[filepath.Base(guide)]}))
			if w.hosts.site != nil {
				w.workdir = w.hosts.site.Dir
			} else {
				w.workdir = t.TempDir()
				check(t, os.Symlink(filepath.Join(w.checkout, "examples"), filepath.Join(w.workdir, "examples")))
			}
			text, err := os.ReadFile(guide)
			check(t, err)
			blocks := shellBlock.FindAllStringSubmatch(string(text), -1)
			if len(blocks) == 0 {
				t.Fatal("it has no commands")
			}
			for _, block := range blocks {
				for line := range strings.Lines(strings.TrimSpace(block[1])) {
					follow(t, w, line)
				}
			}
		})
	}
}

// follow runs a line as a reader would, who agrees to every question and skips every wait for a block.
func follow(t *testing.T, w *world, line string) {
	command, comment, _ := strings.Cut(line, "#")
	command, exit := strings.TrimSpace(command), 0
	if stated := statedExit.FindStringSubmatch(comment); stated != nil {
		exit, _ = strconv.Atoi(stated[1])
	}
	if verb := asking.FindStringSubmatch(command); verb != nil {
		command += map[bool]string{false: " --yes", true: " --yes --buy"}[verb[1] == "apply"]
	}
	out := t.Output()
	if strings.Contains(command, "--until-end") {
		out = io.MultiWriter(out, &cue{text: "to start on", act: w.aws.skipAhead}, &cue{text: "to drain pool", act: w.aws.skipAhead})
	}
	check(t, w.show(t.Context(), out, exit, command))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
