package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/report"
)

// validation is the JSON output of validate.
type validation struct {
	Valid  bool              `json:"valid"`
	Errors manifest.Problems `json:"errors"`
}

func (a *App) validateCommand() *cobra.Command {
	var files []string
	var output report.Format
	cmd := &cobra.Command{
		Use:     "validate -f FILE",
		Short:   "Check files, offline",
		Long:    "Check Pools, Rollouts, rollout policies and the update ConfigMap, and report every error with its file, line and field.",
		Example: a.Examples("validate -f pools/"),
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			if len(files) == 0 {
				return errNoFiles
			}
			set, err := a.reader().Read(files)
			if err == nil && len(set.Malformed) > 0 {
				err = set.Malformed
			}
			problems, faulty := errors.AsType[manifest.Problems](err)
			switch {
			case err != nil && (!faulty || !output.IsData()):
				return err
			case output.IsData():
				result := validation{Valid: !faulty, Errors: append(manifest.Problems{}, problems...)}
				if err := report.Data(a.Out, output, result); err != nil || !faulty {
					return err
				}
				return Exit(ExitFailed)
			}
			for _, omission := range set.Omissions {
				a.Warn("%s", omission)
			}
			fmt.Fprintf(a.Out, "Valid: %s.\n", contents(set))
			return nil
		},
	}
	addFilesFlag(cmd, &files)
	AddOutputFlag(cmd, &output)
	return cmd
}

func contents(set *manifest.Set) string {
	var parts []string
	if len(set.Pools) > 0 {
		parts = append(parts, report.Count(len(set.Pools), "Pool"))
	}
	if len(set.Rollouts) > 0 {
		parts = append(parts, report.Count(len(set.Rollouts), "Rollout"))
	}
	if set.UpdateConfig != nil {
		parts = append(parts, "the update ConfigMap")
	}
	if len(set.Policies) > 0 {
		parts = append(parts, report.Count(len(set.Policies), "policy file"))
	}
	return cmp.Or(strings.Join(parts, ", "), "no Pool")
}
