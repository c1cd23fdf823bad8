package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
)

func (a *App) scaleCommand() *cobra.Command {
	var source PoolSource
	var flags ChangeFlags
	var size engine.Size
	cmd := &cobra.Command{
		Use:     "scale [POOL] --size N",
		Short:   "Change the number of a pool's nodes",
		Long:    "Change a pool's size and nothing else. The nodes that a shrink removes are drained first.",
		Example: a.Examples("scale -f pool.yaml --size 6", "scale default"+exampleCluster+" --size-per-zone 2"),
		RunE: func(cmd *cobra.Command, names []string) error {
			size.PerZone = cmd.Flags().Changed("size-per-zone")
			switch {
			case size.PerZone == cmd.Flags().Changed("size"):
				return errors.New("give the size once: --size for the whole pool, or --size-per-zone")
			case size.Nodes < 0:
				return errors.New("a size cannot be negative; use 0 or more")
			}
			return a.change(cmd.Context(), &flags, "Scale this pool", func(ctx context.Context, _ progress.Sink) (*engine.Plan, error) {
				return a.planScale(ctx, &source, names, size, planOptions(flags.Drain))
			})
		},
	}
	a.AddPoolFlags(cmd, &source)
	cmd.Flags().Int32Var(&size.Nodes, "size", 0, "`N` nodes in all, spread evenly over the zones")
	cmd.Flags().Int32Var(&size.Nodes, "size-per-zone", 0, "`N` nodes in each zone")
	AddChangeFlags(cmd, &flags)
	return cmd
}

func (a *App) planScale(ctx context.Context, source *PoolSource, names []string, size engine.Size, options engine.PlanOptions) (*engine.Plan, error) {
	pools, err := a.FindPools(ctx, source, names)
	if err != nil {
		return nil, err
	}
	if len(pools) > 1 {
		return nil, errors.New("scale takes one pool; name one of " + report.Names(PoolNames(pools)))
	}
	plan, err := a.engine().PlanScale(ctx, pools, size, options)
	if err != nil {
		return nil, err
	}
	if stated := pools[0].Spec.TotalSize(); len(source.files) > 0 && stated != plan.Clusters[0].Pools[0].SizeAfter {
		a.Warn("the file still says %s, and applying it will undo this", report.Count(stated, "node"))
	}
	return plan, nil
}
