package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
)

func (a *App) deleteCommand() *cobra.Command {
	var source PoolSource
	var flags ChangeFlags
	cmd := &cobra.Command{
		Use:     "delete [POOL...]",
		Short:   "Drain pools and delete them",
		Long:    "Drain all the nodes of some pools, delete the pools, and wait until they are gone. With -f and no name,\nthat is every Pool in the files.",
		Example: a.Examples("delete -f pool.yaml", "delete old-gpus"+exampleCluster),
		RunE: func(cmd *cobra.Command, names []string) error {
			if source.Provider != "" && (len(names) == 0 || slices.Contains(names, "")) {
				return errors.New("no pool is named; name each pool to delete")
			}
			return a.change(cmd.Context(), &flags, "Drain and delete this", func(ctx context.Context, _ progress.Sink) (*engine.Plan, error) {
				pools, err := a.namePools(ctx, &source, names)
				if err != nil {
					return nil, err
				}
				return a.engine().PlanDeletion(ctx, pools, planOptions(flags.Drain))
			})
		},
	}
	a.AddPoolFlags(cmd, &source)
	AddChangeFlags(cmd, &flags)
	return cmd
}
