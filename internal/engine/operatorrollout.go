package engine

import (
	"context"
	"slices"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
)

// OperatorRollout is the update of outdated nodes that the operator begins, unasked, for a Pool with
// spec.rollout. Apply leaves it to roll, so its blockers do not block the plan.
type OperatorRollout struct {
	// Operation is what the provider does to each machine: update or replace.
	Operation string `json:"operation"`
	// Machines holds their ids.
	Machines []string          `json:"machines"`
	Forecast string            `json:"forecast,omitempty"`
	Blockers []rollout.Blocker `json:"blockers,omitempty"`
	// Error says why it cannot begin as things stand.
	Error string `json:"error,omitempty"`
}

// outdatedAfter returns the ids of the machines that are still outdated once the steps are taken. A new
// revision outdates them all.
func (p *PoolPlan) outdatedAfter(observed *pool.Observed, revised bool) (ids []string) {
	// A Replace step leaves no machine outdated: one that it does not name is made current by the change.
	if p.Delete || p.Has(pool.Replace) && !revised || p.Left != "" || !observed.Exists() || p.desired.CapacityUnder(observed).Ending() {
		return nil
	}
	handled := p.Drains()
	for _, step := range p.Steps {
		handled = slices.Concat(handled, step.Replaces, step.Upgrades)
	}
	for _, m := range observed.Machines {
		if !m.Leaving && (m.Outdated && !slices.Contains(handled, m.ID) || revised && !slices.Contains(p.Drains(), m.ID)) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// revised reports whether the operator keeps a pool, and has yet to roll it for its file's revision.
func (c *ClusterPlan) revised(ctx context.Context, p *PoolPlan) bool {
	if p.stated == nil || p.stated.Revision == "" {
		return false
	}
	claims, err := c.site.Claims(ctx)
	held := claims[p.Name]
	return err != nil || held.Awaits(p.stated)
}

// forecastOperatorRollouts forecasts each pool's on its own, as the pools of a cluster take turns.
func (e *Engine) forecastOperatorRollouts(ctx context.Context, c *ClusterPlan, all []*pool.Observed) error {
	for _, p := range c.Pools {
		machines := p.outdatedAfter(pool.Find(all, p.Name), c.revised(ctx, p))
		if p.stated == nil || len(machines) == 0 {
			continue
		}
		p.OperatorRollout = &OperatorRollout{Operation: "update", Machines: machines}
		if err := e.forecastOperatorRollout(ctx, c, p, all); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			p.OperatorRollout.Error = err.Error()
		}
	}
	return nil
}

func (e *Engine) forecastOperatorRollout(ctx context.Context, c *ClusterPlan, p *PoolPlan, all []*pool.Observed) error {
	// The operator has the file's policy, and none of this command's flags.
	unflagged, next := *p, p.OperatorRollout
	unflagged.Pool = p.Pool.DeepCopy()
	unflagged.Pool.Spec.Rollout = p.stated
	job, err := e.replacementOf(ctx, &ClusterPlan{site: c.site}, []*PoolPlan{&unflagged}, all, next.Machines)
	if err != nil {
		return err
	}
	next.Operation = job.Request.Operation.Name
	start, result, err := job.Forecast(ctx)
	if err != nil {
		return err
	}
	p.nameNodes(next.Machines, start.View)
	next.Forecast, next.Blockers = result.Summary(), result.Blockers
	return nil
}

// OperatorRolls counts the machines that the operator would go on to update.
func (p *Plan) OperatorRolls() (machines int) {
	for _, c := range p.Clusters {
		for _, planned := range c.Pools {
			if planned.OperatorRollout != nil {
				machines += len(planned.OperatorRollout.Machines)
			}
		}
	}
	return machines
}
