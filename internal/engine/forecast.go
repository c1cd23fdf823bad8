package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
)

// forecastDrain adds the forecast of a plan's drain to it.
func (e *Engine) forecastDrain(ctx context.Context, c *ClusterPlan, all []*pool.Observed) error {
	var work []*poolWork
	for _, p := range c.Pools {
		// Nothing blocks the drain at a reservation's end.
		if len(p.Drains()) > 0 && !p.Has(pool.Vacate) {
			work = append(work, &poolWork{PoolPlan: p, observed: pool.Find(all, p.Name), left: pool.Changes{Steps: p.Steps}})
		}
	}
	if len(work) == 0 || len(c.Drains) == 0 {
		return nil
	}
	job, err := e.drainOf(c, work, all, false)
	if err == nil {
		c.Forecast, err = c.addForecast(ctx, job)
	}
	return err
}

// forecastReplacement adds the forecast of a plan's rollout to it.
func (e *Engine) forecastReplacement(ctx context.Context, c *ClusterPlan, all []*pool.Observed) error {
	var pools []*PoolPlan
	var machines []string
	for _, p := range c.Pools {
		// Nobody knows what the cluster will be like when a reservation starts.
		if step := p.Step(pool.Replace); step != nil && !step.Postponed && len(step.Replaces) > 0 {
			pools, machines = append(pools, p), append(machines, step.Replaces...)
			if err := c.irreversible(p, pool.Find(all, p.Name)); err != nil && c.undo.Origin.IsZero() {
				c.Warnings = append(c.Warnings, fmt.Sprintf("the replacement of pool %s's nodes cannot be undone: %v", p.Name, err))
			}
		}
	}
	if len(pools) == 0 {
		return nil
	}
	job, err := e.replacementOf(ctx, c, pools, all, machines)
	if err == nil {
		c.Warnings = append(c.Warnings, job.Warnings...)
		if err := job.CheckSecrets(); err != nil {
			c.Warnings = append(c.Warnings, "the rollout cannot begin from here: spec.rollout."+err.Error())
		}
		c.RolloutForecast, err = c.addForecast(ctx, job)
	}
	return err
}

// addForecast adds the warnings and the blockers of a job to the plan, and sums up its course if it can finish.
func (c *ClusterPlan) addForecast(ctx context.Context, job *roll.Rollout) (summary string, err error) {
	start, result, err := job.Forecast(ctx)
	if err != nil {
		return "", err
	}
	if start.Refusal != nil {
		return "", start.Refusal
	}
	c.Warnings = append(c.Warnings, result.Warnings...)
	for _, warning := range configWarnings(start.View.UpdateConfig) {
		if !slices.Contains(c.Warnings, warning) {
			c.Warnings = append(c.Warnings, warning)
		}
	}
	if len(result.Left) == 0 {
		summary = result.Summary()
		for _, outage := range result.Outages {
			length := "for about " + outage.Duration.Duration().Round(time.Second).String()
			if outage.Ongoing {
				length = "from then on"
			}
			c.Warnings = append(c.Warnings, fmt.Sprintf("the drain leaves %s %s with no ready pod %s", outage.Kind, outage.Workload, length))
		}
	}
	// The plan has the local volumes already.
	for _, loss := range result.Losses {
		if loss.Kind != rollout.LostVolume {
			c.Losses = append(c.Losses, loss)
		}
	}
	c.addBlockers(slices.DeleteFunc(slices.Clone(result.Blockers), func(b rollout.Blocker) bool { return b.Reason == rollout.LocalVolume && b.Kind != "Pod" }))
	return summary, c.warnOfPending(ctx, *job, result)
}

// addBlockers makes one warning of those that new nodes may lift. The forecast knows only today's
// nodes, and the drain checks again once the new ones are usable.
func (c *ClusterPlan) addBlockers(blockers []rollout.Blocker) {
	var passing []string
	for _, blocker := range blockers {
		if c.grows && (blocker.Reason == rollout.NoRoom || blocker.Reason == rollout.NodeBudgetSpent) {
			passing = append(passing, blocker.Message)
		} else {
			c.Blockers = append(c.Blockers, blocker)
		}
	}
	if len(passing) == 0 {
		return
	}
	warning := "until the new nodes are usable, " + passing[0]
	if more := len(passing) - 1; more > 0 {
		warning += fmt.Sprintf(" (and %d more like it)", more)
	}
	c.Warnings = append(c.Warnings, warning)
}

// warnOfPending warns of the pods that only allowPending keeps from being blockers.
func (c *ClusterPlan) warnOfPending(ctx context.Context, job roll.Rollout, allowed *forecast.Result) error {
	job.Spec.Targets = slices.Clone(job.Spec.Targets)
	allows := false
	for i := range job.Spec.Targets {
		policy := &job.Spec.Targets[i].Policy
		allows, policy.AllowPending, policy.Exceptions = allows || policy.AllowPending, false, slices.Clone(policy.Exceptions)
		for j := range policy.Exceptions {
			allows, policy.Exceptions[j].AllowPending = allows || ptr.Deref(policy.Exceptions[j].AllowPending, false), nil
		}
	}
	if !allows {
		return nil
	}
	_, strict, err := job.Forecast(ctx)
	if err != nil {
		return err
	}
	for _, blocker := range strict.Blockers {
		stillBlocks := slices.ContainsFunc(allowed.Blockers, func(b rollout.Blocker) bool { return b.Object == blocker.Object })
		if (blocker.Reason == rollout.NoRoom || blocker.Reason == rollout.LocalVolume) && !stillBlocks {
			c.Warnings = append(c.Warnings, blocker.Message+"; it is evicted all the same")
		}
	}
	return nil
}
