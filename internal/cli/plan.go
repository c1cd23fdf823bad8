package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/roll"
)

func (a *App) planCommand() *cobra.Command {
	var (
		files    []string
		drain    roll.Options
		output   report.Format
		out      string
		detailed bool
		timeout  time.Duration
	)
	cmd := &cobra.Command{
		Use:     "plan -f FILE",
		Short:   "Show what apply would change",
		Long:    "Show the difference between files and reality: what changes, which nodes that disrupts, and what would block it.\nFor a Pool with spec.rollout, it also shows the outdated nodes that the operator would update. Planning changes nothing.",
		Example: a.Examples("plan -f pools/", "plan -f pools/ --out reviewed.plan"),
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan, err := Within(cmd.Context(), timeout, func(ctx context.Context) (*engine.Plan, error) {
				return a.planFiles(new([]v1alpha1.Pool), files, drain)(ctx, nil)
			})
			if err != nil {
				return err
			}
			if err := a.printPlan(output, plan); err != nil {
				return err
			}
			if out != "" {
				if err := a.savePlan(plan, out); err != nil {
					return err
				}
			}
			if detailed && (plan.Pending() || plan.OperatorRolls() > 0) {
				return Exit(ExitPending)
			}
			return nil
		},
	}
	addFilesFlag(cmd, &files)
	cmd.Flags().StringVar(&out, "out", "", "save the plan to `FILE`, for apply --plan")
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit with 2 if there are changes, or nodes that the operator would update")
	addDrainFlags(cmd, &drain)
	addMarkdownOutputFlag(cmd, &output)
	AddTimeoutFlag(cmd, &timeout)
	return cmd
}

// planFiles also hands out the Pools that it read.
func (a *App) planFiles(read *[]v1alpha1.Pool, files []string, drain roll.Options) planner {
	var set *manifest.Set
	return func(ctx context.Context, settle progress.Sink) (_ *engine.Plan, err error) {
		// Stdin can be read only once.
		if set == nil {
			if set, err = a.readFiles(ctx, files); err != nil {
				return nil, err
			}
			for i := 0; i < len(set.Rollouts) && len(set.Pools) > 0; i++ {
				a.Warn("Rollout %s is no part of this plan; roll -f forecasts and runs it", set.Rollouts[i].Name)
			}
		}
		if *read = set.Pools; len(set.Pools) == 0 && set.UpdateConfig == nil {
			if len(set.Rollouts) > 0 {
				return nil, errOnlyRollouts
			}
			return nil, errors.New("the files hold no Pool and no update ConfigMap; name one that does")
		}
		options := planOptions(drain)
		options.OperatorRollouts, options.Settle = true, settle
		plan, err := a.engine().Plan(ctx, set.Pools, set.UpdateConfig, options)
		return plan, set.Locate(err)
	}
}

func (a *App) savePlan(plan *engine.Plan, name string) error {
	var data bytes.Buffer
	if err := plan.Save(&data); err != nil {
		return err
	}
	if err := os.WriteFile(name, data.Bytes(), 0o600); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	fmt.Fprintln(a.Err, report.Clean(fmt.Sprintf("Saved. To carry it out: %s apply --plan %s", a.name, name)))
	return nil
}
