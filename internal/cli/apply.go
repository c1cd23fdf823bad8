package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/progress"
)

func (a *App) applyCommand() *cobra.Command {
	var flags ChangeFlags
	var files []string
	var saved string
	var wait, untilEnd bool
	cmd := &cobra.Command{
		Use:   "apply (-f FILE | --plan FILE)",
		Short: "Make pools match their files",
		Long: "Show the plan, ask, carry it out, and wait until the nodes are usable. Nodes that a change removes are\n" +
			"drained first. If it is stopped or killed, the same command finishes the job. It deletes only a pool that spec.replaces names.\n" +
			"A pool on a reservation stays empty until that starts, and is drained ahead of its end.",
		Example: a.Examples("apply -f pool.yaml", "apply --plan reviewed.plan --yes", "apply -f gpus.yaml --until-end"),
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if untilEnd {
				flags.stay = engine.UntilEnd
			} else if wait {
				flags.stay = engine.UntilStart
			}
			switch {
			case saved == "":
				return a.applyFiles(cmd.Context(), &flags, files)
			case len(files) > 0 || flags.Drain.IncludeCordoned || !flags.Drain.Policy.IsZero():
				return errors.New("a saved plan is applied as it was reviewed; give -f and the drain flags to plan, not to apply --plan")
			}
			return a.change(cmd.Context(), &flags, "Apply this", a.resumePlan(saved))
		},
	}
	addFilesFlag(cmd, &files)
	cmd.Flags().StringVar(&saved, "plan", "", "carry out the plan that plan --out saved in `FILE`, unless it is stale")
	cmd.Flags().BoolVar(&flags.buy, "buy", false, "buy the reservations that the plan shows; needed without a terminal")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for a reservation to start, and scale its pool up, in place of exiting with 4")
	cmd.Flags().BoolVar(&untilEnd, "until-end", false, "as --wait, then stay to drain the pool ahead of its reservation's end")
	AddChangeFlags(cmd, &flags)
	return cmd
}

func (a *App) resumePlan(name string) planner {
	return func(ctx context.Context, settle progress.Sink) (*engine.Plan, error) {
		file, err := os.Open(name)
		if err != nil {
			return nil, fmt.Errorf("--plan: %w", err)
		}
		defer file.Close()
		plan, err := a.engine().Resume(ctx, file, settle)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return plan, nil
	}
}
