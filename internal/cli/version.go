package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/report"
)

// build is the JSON output of version.
type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *App) build() build {
	b := build{Version: a.Version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok && b.Version == "" {
		b.Version = info.Main.Version
	}
	return b
}

func (a *App) versionCommand() *cobra.Command {
	var output report.Format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  noArgs,
		RunE: func(*cobra.Command, []string) error {
			b := a.build()
			if output.IsData() {
				return report.Data(a.Out, output, b)
			}
			fmt.Fprintf(a.Out, "poolwright %s (%s, %s)\n", b.Version, b.Go, b.Platform)
			return nil
		},
	}
	AddOutputFlag(cmd, &output)
	return cmd
}
