package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/engine"
)

func (a *app) deleteCommand() *cobra.Command {
	var source poolSource
	var flags changeFlags
	cmd := &cobra.Command{
		Use:     "delete [POOL...]",
		Short:   "Drain pools and delete them",
		Long:    "Drain all the nodes of some pools, delete the pools, and wait until they are gone. With -f and no name,\nthat is every Pool in the files.",
		Example: a.examples("delete -f pool.yaml", "delete old-gpus --provider ibm --cluster prod"),
		RunE: func(cmd *cobra.Command, names []string) error {
			if source.Provider != "" && (len(names) == 0 || slices.Contains(names, "")) {
				return errors.New("no pool is named; name each pool to delete")
			}
			return a.change(cmd.Context(), &flags, "Drain and delete this", func(ctx context.Context) (*engine.Plan, error) {
				pools, err := a.namePools(ctx, &source, names)
				if err != nil {
					return nil, err
				}
				return a.engine().PlanDeletion(ctx, pools, flags.options())
			})
		},
	}
	a.addPoolFlags(cmd, &source)
	addChangeFlags(cmd, &flags)
	return cmd
}
