package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
)

// forecastUpgrade finds what would block a rollout that the provider runs, and so would be forced.
func (e *Engine) forecastUpgrade(ctx context.Context, c *ClusterPlan, all []*pool.Observed) error {
	var pools []*PoolPlan
	var machines []string
	for _, p := range c.Pools {
		for _, step := range p.Steps {
			if len(step.Upgrades) > 0 && p.desired.Forces {
				imitation := *p
				imitation.Pool = p.Pool.DeepCopy()
				imitation.Pool.Spec.Rollout = providersPolicy(cmp.Or(p.Pool.Spec.Rollout, &v1alpha1.RolloutPolicy{}))
				pools, machines = append(pools, &imitation), append(machines, step.Upgrades...)
				break // A second step upgrades the same machines.
			}
		}
	}
	if len(pools) == 0 {
		return nil
	}
	job, err := e.replacementOf(ctx, c, pools, all, machines)
	if err != nil {
		return err
	}
	job.Spec.IncludeCordoned, job.Spec.Relax = true, func(limit int) int { return max(limit, 1) }
	for i := range job.Spec.Targets {
		target := &job.Spec.Targets[i]
		target.CanSurge, target.Policy.MaxSurge.Amount = true, 1
	}
	before := len(c.Blockers)
	summary, err := c.addForecast(ctx, job)
	c.RolloutForecast = cmp.Or(c.RolloutForecast, summary)
	// The provider respects no budget of nodes.
	found := slices.DeleteFunc(c.Blockers[before:], func(b rollout.Blocker) bool { return b.Kind == "NodeBudget" || b.Kind == "Machine" })
	for i, b := range found {
		if b.Kind == "PodDisruptionBudget" {
			found[i].Remedy = fmt.Sprintf("%s; or set rollout.onDrainTimeout: Force, and the provider deletes its pods in the end", b.Remedy)
		}
	}
	c.Blockers = append(c.Blockers[:before], found...)
	return err
}

// providersPolicy takes one node at a time, and keeps only what the user allows to be lost.
func providersPolicy(stated *v1alpha1.RolloutPolicy) *v1alpha1.RolloutPolicy {
	return &v1alpha1.RolloutPolicy{
		MaxUnavailable: new(intstr.FromInt32(1)), OnDrainTimeout: stated.OnDrainTimeout, WaitFor: stated.WaitFor,
		AllowPending: stated.AllowPending, DeleteEmptyDirData: stated.DeleteEmptyDirData, DeleteUnmanagedPods: stated.DeleteUnmanagedPods,
		DeleteLocalVolumes: stated.DeleteLocalVolumes, Exceptions: stated.Exceptions,
	}
}
