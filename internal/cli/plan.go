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
	"poolwright.dev/poolwright/internal/report"
)

func (a *app) planCommand() *cobra.Command {
	var (
		files    []string
		drain    drainFlags
		output   report.Format
		out      string
		detailed bool
		timeout  time.Duration
	)
	cmd := &cobra.Command{
		Use:     "plan -f FILE",
		Short:   "Show what apply would change",
		Long:    "Show the difference between files and reality: what changes, which nodes that disrupts, and what would block it.\nFor a Pool with spec.rollout, it also shows the outdated nodes that the operator would update. Planning changes nothing.",
		Example: a.examples("plan -f pools/", "plan -f pools/ --out reviewed.plan"),
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan, err := within(cmd.Context(), timeout, a.planFiles(files, drain))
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
				return exit(exitPending)
			}
			return nil
		},
	}
	addFilesFlag(cmd, &files)
	cmd.Flags().StringVar(&out, "out", "", "save the plan to `FILE`, for apply --plan")
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit with 2 if there are changes, or nodes that the operator would update")
	addDrainFlags(cmd, &drain)
	addOutputFlag(cmd, &output)
	addTimeoutFlag(cmd, &timeout)
	return cmd
}

func (a *app) planFiles(files []string, drain drainFlags) planner {
	return a.planFilesOf(new([]v1alpha1.Pool), files, drain)
}

// planFilesOf also hands out the Pools that it read.
func (a *app) planFilesOf(read *[]v1alpha1.Pool, files []string, drain drainFlags) planner {
	return func(ctx context.Context) (*engine.Plan, error) {
		set, err := a.readFiles(ctx, files)
		if err != nil {
			return nil, err
		}
		if *read = set.Pools; len(set.Pools) == 0 && set.UpdateConfig == nil {
			return nil, errors.New("the files hold no Pool and no update ConfigMap; name one that does")
		}
		options := drain.options()
		options.OperatorRollouts = true
		plan, err := a.engine().Plan(ctx, set.Pools, set.UpdateConfig, options)
		return plan, set.Locate(err)
	}
}

func (a *app) savePlan(plan *engine.Plan, name string) error {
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
