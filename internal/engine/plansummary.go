package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
)

// Pending reports whether the plan changes anything.
func (p *Plan) Pending() bool { return len(p.Targets()) > 0 }

// Due reports whether the plan has steps for pools that need not wait for a reservation.
func (p *Plan) Due() bool {
	return slices.ContainsFunc(p.Clusters, func(c *ClusterPlan) bool {
		return slices.ContainsFunc(c.Pools, func(planned *PoolPlan) bool {
			return planned.Due() || planned.Capacity != nil && planned.Capacity.Unrecorded
		})
	})
}

// Targets names the clusters that the plan changes.
func (p *Plan) Targets() []string {
	var names []string
	for _, c := range p.Clusters {
		if slices.ContainsFunc(c.Pools, func(p *PoolPlan) bool { return len(p.Steps) > 0 }) {
			names = append(names, c.Name)
		}
	}
	if config := p.UpdateConfig; config.pending() && !slices.Contains(names, config.Cluster) {
		names = append(names, config.Cluster)
	}
	return names
}

// Refusal returns the first reason for which the plan cannot be applied at all, or nil.
func (p *Plan) Refusal() error {
	for _, c := range p.Clusters {
		for _, planned := range c.Pools {
			if len(planned.Refusals) > 0 {
				return refusalError(planned.Name, planned.Refusals[0])
			}
		}
		if len(c.Refusals) > 0 {
			return errors.New(c.Refusals[0])
		}
	}
	return p.repeatedRequest()
}

func refusalError(name string, refusal pool.Refusal) error {
	reason := refusal.Reason
	if len(refusal.Lines) > 0 {
		reason += ` "` + strings.Join(refusal.Lines, `" and "`) + `"`
	}
	return fmt.Errorf("pool %s: %s is %s: %s", name, refusal.Field, refusal.From, reason)
}

// Conflict returns the first reason for which the plan is not ours to apply, or nil.
func (p *Plan) Conflict() error {
	for _, c := range p.Clusters {
		if c.Conflict != "" {
			return errors.New(c.Conflict)
		}
	}
	return nil
}

// Seen returns the pool as it was when it was planned, unless it is to be deleted or left.
func (p *PoolPlan) Seen() PoolStatus { return p.seen }

// Blocked reports whether a person must act before the plan can be applied.
func (p *Plan) Blocked() bool {
	return slices.ContainsFunc(p.Clusters, func(c *ClusterPlan) bool { return len(c.Blockers) > 0 })
}
