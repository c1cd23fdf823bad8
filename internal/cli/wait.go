package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
)

func (a *App) waitCommand() *cobra.Command {
	var source PoolSource
	var stated string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait [POOL...] --for CONDITION",
		Short: "Wait until pools are ready, synced, updated or deleted",
		Long: "Wait, changing nothing, until pools are:\n" +
			"  ready     at their size, with every node usable\n" +
			"  synced    as their files say\n" +
			"  updated   ready, with no outdated node\n" +
			"  deleted   gone\n" +
			"kubectl's spellings, condition=ready and delete, work too.",
		Example: a.Examples("wait -f pool.yaml --for ready --timeout 30m"),
		RunE: func(cmd *cobra.Command, names []string) error {
			condition, err := parseCondition(stated)
			if err != nil {
				return err
			}
			if condition == engine.Synced && source.Provider != "" {
				return fmt.Errorf("--for %s compares a pool with its file; pass -f in place of --provider", condition)
			}
			pools, err := a.namePools(cmd.Context(), &source, names)
			if err != nil {
				return err
			}
			err = a.Work(cmd.Context(), timeout, func(ctx context.Context, sink progress.Sink) error {
				return a.engine().Wait(ctx, pools, condition, sink)
			})
			for i := 0; err == nil && i < len(pools); i++ {
				fmt.Fprintln(a.Out, report.Clean(fmt.Sprintf("Pool %s is %s.", pools[i].ProviderPoolName(), condition)))
			}
			return err
		},
	}
	a.AddPoolFlags(cmd, &source)
	cmd.Flags().StringVar(&stated, "for", string(engine.Ready), "the `CONDITION`: ready, synced, updated or deleted")
	CompleteFlag(cmd, "for", string(engine.Ready), string(engine.Synced), string(engine.Updated), string(engine.Deleted))
	AddTimeoutFlag(cmd, &timeout)
	return cmd
}

func parseCondition(stated string) (engine.Condition, error) {
	switch condition := engine.Condition(strings.TrimPrefix(strings.ToLower(stated), "condition=")); condition {
	case engine.Ready, engine.Synced, engine.Updated, engine.Deleted:
		return condition, nil
	case "delete":
		return engine.Deleted, nil
	}
	return "", fmt.Errorf("--for %q is unknown; use ready, synced, updated or deleted", stated)
}
