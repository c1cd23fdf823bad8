package simhost

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// aptVerb returns the subcommand, with -s or -d before it where that makes it change nothing.
func aptVerb(args []string) (verb string) {
	for _, arg := range args {
		if slices.Contains([]string{"-s", "-d", "update", "upgrade", "dist-upgrade", "install"}, arg) {
			verb += " " + arg
		}
	}
	return strings.TrimSpace(verb)
}

func (p process) aptGet(ctx context.Context, args []string) error {
	switch state := p.State(); aptVerb(args) {
	case "update":
		p.Edit(func(s *State) { s.refreshed = true })
	case "-s upgrade":
		fmt.Fprintln(p.stdout, "Reading package lists...")
		for _, name := range state.Outdated {
			if state.refreshed {
				fmt.Fprintf(p.stdout, "Inst %s [1] (2 stable [amd64])\n", name)
			}
		}
	case "-d upgrade":
		time.Sleep(p.site.Delay)
		p.Edit(func(s *State) { s.Downloads++ })
	default:
		p.Edit(func(s *State) {
			if slices.ContainsFunc(s.Outdated, func(name string) bool { return strings.HasPrefix(name, "linux-image") }) {
				s.Files[RebootRequired] = ""
			}
			s.Updates, s.Outdated = s.Updates+1, nil
		})
		return p.noteUndrained(ctx)
	}
	return nil
}
