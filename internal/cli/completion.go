package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// completePools offers the names of the pools that the flags typed so far lead to. Cobra's own
// completion command writes the scripts that call it.
func (a *App) completePools(source *PoolSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, typed []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		// Stdin is the user's terminal here.
		if slices.Contains(source.files, "-") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// Cobra parses the flags twice, which repeats each file.
		source.files = slices.Compact(slices.Sorted(slices.Values(source.files)))
		ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
		defer cancel()
		pools, _ := a.gatherPools(ctx, source, nil) // a shell has nowhere to show an error
		var names []cobra.Completion
		for _, p := range pools {
			name := p.Name
			if source.Provider != "" {
				name = p.ProviderPoolName()
			}
			if !slices.Contains(typed, name) {
				names = append(names, name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
