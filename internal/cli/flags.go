package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/report"
)

const exampleCluster = " --provider ibm --cluster prod"

var errNoFiles = errors.New("no file is named; pass -f FILE, -f FOLDER, or -f - for stdin")

func addFilesFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVarP(files, "filename", "f", nil, "a `FILE` or folder of Pools, or - for stdin; repeatable")
	must(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

// AddOutputFlag adds -o.
func AddOutputFlag(cmd *cobra.Command, output *report.Format) {
	cmd.Flags().VarP(output, "output", "o", "json, yaml or wide")
	CompleteFlag(cmd, "output", "json", "yaml", "wide")
}

// addMarkdownOutputFlag adds -o to a command whose output suits a pull request too.
func addMarkdownOutputFlag(cmd *cobra.Command, output *report.Format) {
	cmd.Flags().VarP(withMarkdown{output}, "output", "o", "json, yaml, wide or markdown")
	CompleteFlag(cmd, "output", "json", "yaml", "wide", string(report.Markdown))
}

type withMarkdown struct{ *report.Format }

func (f withMarkdown) Set(value string) error {
	if report.Format(value) == report.Markdown {
		*f.Format = report.Markdown
	} else if f.Format.Set(value) != nil {
		return errors.New("use json, yaml, wide or markdown")
	}
	return nil
}

// AddYesFlag adds --yes.
func AddYesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask; needed without a terminal")
}

// AddTimeoutFlag adds --timeout.
func AddTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().Var((*positiveDuration)(timeout), "timeout", "give up after this long, such as 30m; 0 is never")
}

// positiveDuration is a duration flag that refuses a negative value, and says how to write one.
type positiveDuration time.Duration

func (d *positiveDuration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return errors.New("write it like 30s, 10m or 1h30m")
	}
	*d = positiveDuration(value)
	return nil
}

func (d *positiveDuration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (*positiveDuration) Type() string { return "DURATION" }

// CompleteFlag offers a flag's values to the shell.
func CompleteFlag(cmd *cobra.Command, flag string, values ...string) {
	must(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// must is for wiring that can fail only on a flag name mistyped in this package.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func noArgs(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Lookup("filename") != nil:
		return fmt.Errorf("%s takes no arguments; if %q is a file, put -f before it", cmd.Name(), args[0])
	}
	return fmt.Errorf("%s takes no arguments; remove %q", cmd.Name(), args[0])
}
