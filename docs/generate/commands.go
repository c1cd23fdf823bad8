package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/cli"
	"poolwright.dev/poolwright/internal/provider"
)

// subcommand matches a line of a help's list of commands, where no line of flags or examples does.
var subcommand = regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`)

func commands() (string, error) {
	var page strings.Builder
	page.WriteString("# Command reference\n\nEach command's `--help`. [Command line](cli.md) explains what they share.\n")
	err := describe(&page, []string{"poolwright"})
	return page.String(), err
}

func describe(page *strings.Builder, path []string) error {
	var out strings.Builder
	program := cli.Program{Providers: provider.Table(func(string) string { return "" }), Out: &out, Err: &out}
	if program.Run(context.Background(), append(slices.Clone(path), "--help")) != 0 {
		return fmt.Errorf("%s --help: %s", strings.Join(path, " "), out.String())
	}
	help, _, _ := strings.Cut(out.String(), "\nGlobal Flags:")
	help, _, _ = strings.Cut(help, "\nUse \"")
	fmt.Fprintf(page, "\n## %s\n\n```\n%s\n```\n", strings.Join(path, " "), strings.TrimSpace(help))
	_, lists, _ := strings.Cut(help, "\nUsage:")
	for _, match := range subcommand.FindAllStringSubmatch(lists, -1) {
		if name := match[1]; !slices.Contains([]string{"poolwright", "help", "completion"}, name) {
			if err := describe(page, append(slices.Clone(path), name)); err != nil {
				return err
			}
		}
	}
	return nil
}
