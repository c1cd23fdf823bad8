package programs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// raceFolder takes the reports of the programs that this process has started.
var raceFolder = filepath.Join(os.TempDir(), fmt.Sprint("poolwright-races-", os.Getpid()))

func raceDetected() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// buildRaced returns a script that runs the program under the race detector. Reports go to files,
// as a program that a test kills has no exit status to show them by.
func buildRaced(ctx context.Context, checkout, path string) (string, error) {
	if err := run(ctx, checkout, "go", "build", "-race", "-o", path, "./cmd/poolwright"); err != nil {
		return "", err
	}
	if err := os.MkdirAll(raceFolder, 0o700); err != nil {
		return "", err
	}
	wrapper := filepath.Join(raceFolder, "poolwright")
	text := fmt.Appendf(nil, "#!/bin/sh\nGORACE='atexit_sleep_ms=0 log_path=%s/report' exec '%s' \"$@\"\n", raceFolder, path)
	return wrapper, os.WriteFile(wrapper, text, 0o700) //nolint:gosec // It is a program.
}

// Races returns what the race detector found in the built program, and removes the reports.
func Races() (reports string) {
	defer os.RemoveAll(raceFolder)
	files, _ := filepath.Glob(filepath.Join(raceFolder, "report.*")) // The pattern is well formed.
	for _, file := range files {
		text, _ := os.ReadFile(file) // The name is enough to fail on.
		reports += file + "\n" + string(text)
	}
	return reports
}
