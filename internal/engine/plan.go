package engine

import (
	"context"
	"errors"
	"fmt"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// PlanOptions says how the nodes that a change removes are drained.
type PlanOptions struct {
	IncludeCordoned bool
	Policy          roll.PolicyOverride
	// Settle, if set, has a plan wait for the outcome of a purchase that an earlier run left open, and shows that wait.
	Settle progress.Sink
	// OperatorRollouts adds to the plan what the operator would do next with outdated nodes.
	OperatorRollouts bool
	// reviewed is the saved plan that is being resumed, whose purchases are the only ones to be made.
	reviewed *Plan
	undo     roll.Options
}

// Plan is all that a command would change.
type Plan struct {
	UpdateConfig *ConfigPlan    `json:"updateConfig,omitempty"`
	Clusters     []*ClusterPlan `json:"clusters"`
}

// ClusterPlan is the part of a plan for the pools of one cluster.
type ClusterPlan struct {
	pool.Info
	Pools           []*PoolPlan `json:"pools"`
	IncludeCordoned bool        `json:"includeCordoned,omitempty"`
	// Drains names the nodes that are drained and removed, and Forecast says how that will go.
	Drains   []string          `json:"drains,omitempty"`
	Forecast string            `json:"forecast,omitempty"`
	Blockers []rollout.Blocker `json:"blockers,omitempty"`
	// Losses is the harm to pods that the policy allows.
	Losses []rollout.Loss `json:"losses,omitempty"`
	// RolloutForecast says how the replacement of outdated nodes will go.
	RolloutForecast string `json:"rolloutForecast,omitempty"`
	// Refusals are the limits of the cluster that the plan would break.
	Refusals []string `json:"refusals,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Conflict says why the changes are left to an operator.
	Conflict string `json:"contested,omitempty"`

	site *site
	// undo is set where the plan takes a rollout back.
	undo roll.Options
	// grows is set when new nodes are on their way, which any drain waits for.
	grows bool
}

// PoolPlan is the part of a plan for one pool.
type PoolPlan struct {
	// Name is the provider's name for the pool.
	Name   string         `json:"name"`
	Pool   *v1alpha1.Pool `json:"pool"`
	Delete bool           `json:"delete,omitempty"`
	// ReplacedBy names the pools for whose sake this one is deleted.
	ReplacedBy []string `json:"replacedBy,omitempty"`
	// Left is the reason for which the pool is left running as it is, whatever its file asks.
	Left string `json:"left,omitempty"`
	pool.Changes
	// SizeBefore and SizeAfter count the pool's nodes.
	SizeBefore int `json:"sizeBefore"`
	SizeAfter  int `json:"sizeAfter"`
	// NodeNames holds, by id, the Nodes of the machines that are disrupted.
	NodeNames map[string]string `json:"nodeNames,omitempty"`
	// LostVolumes are the local volumes that go with those machines.
	LostVolumes []rollout.Loss `json:"lostVolumes,omitempty"`
	// Expels names the pods that a NoExecute taint evicts.
	Expels    []string       `json:"expels,omitempty"`
	Placement pool.Placement `json:"placement,omitzero"`
	// OperatorRollout follows the steps, and is no part of an apply.
	OperatorRollout *OperatorRollout `json:"operatorRollout,omitempty"`

	// Purchase is what the plan buys. Capacity is the reservation that the pool is to run on, or that
	// a deleted pool leaves behind, and Outgoing the one that it moves off.
	Purchase *pool.Purchase `json:"purchase,omitempty"`
	Capacity *pool.Capacity `json:"capacity,omitempty"`
	Outgoing *pool.Capacity `json:"outgoing,omitempty"`

	// stated is the Pool's own policy, before any flags.
	stated *v1alpha1.RolloutPolicy
	// resolved is desired without its reservation.
	resolved, desired pool.Desired
	// unreadable is set while the reservation cannot be read, and endOnly where only its end may change the pool.
	unreadable, endOnly bool
	former              pool.NodeMetadata
	// seen is the pool as it was when planned.
	seen PoolStatus
}

// Plan compares Pools, and the update ConfigMap if its data is not nil, with what exists.
// It writes nothing.
func (e *Engine) Plan(ctx context.Context, pools []v1alpha1.Pool, updateConfig map[string]string, options PlanOptions) (*Plan, error) {
	plan, err := e.plan(ctx, pools, options, func(p *v1alpha1.Pool, _ *site, _ []*pool.Observed) (*PoolPlan, error) {
		return &PoolPlan{Pool: p}, nil
	})
	if open, ok := errors.AsType[OpenPurchase](err); ok && options.Settle != nil {
		if err := open.Settle(ctx, options.Settle); err != nil {
			return nil, err
		}
		options.Settle = nil
		return e.Plan(ctx, pools, updateConfig, options)
	}
	if err == nil && updateConfig != nil {
		plan.UpdateConfig, err = e.planUpdateConfig(ctx, plan.Clusters, updateConfig)
	}
	return plan, err
}

// PlanDeletion plans to drain and delete pools. Those that are gone already need nothing.
func (e *Engine) PlanDeletion(ctx context.Context, pools []v1alpha1.Pool, options PlanOptions) (*Plan, error) {
	return e.plan(ctx, pools, options, func(p *v1alpha1.Pool, _ *site, _ []*pool.Observed) (*PoolPlan, error) {
		return &PoolPlan{Pool: p, Delete: true}, nil
	})
}

// intent says what is wanted of one pool, given those that its cluster has.
type intent func(*v1alpha1.Pool, *site, []*pool.Observed) (*PoolPlan, error)

func (e *Engine) plan(ctx context.Context, pools []v1alpha1.Pool, options PlanOptions, intend intent) (*Plan, error) {
	sites, err := e.connect(ctx, pools)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Clusters: []*ClusterPlan{}}
	for _, s := range sites {
		all, v, err := s.observeAndRead(ctx)
		if err != nil {
			return nil, err
		}
		c := &ClusterPlan{Info: s.Info, IncludeCordoned: options.IncludeCordoned, site: s, undo: options.undo}
		for _, p := range s.pools {
			planned, err := intend(p, s, all)
			if err != nil {
				return nil, err
			}
			if planned.stated = planned.Pool.Spec.Rollout; !options.Policy.IsZero() {
				planned.Pool.Spec.Rollout = options.Policy.Apply(planned.stated)
			}
			planned.Purchase = options.reviewed.purchaseFor(s.ID, p.ProviderPoolName())
			if err := c.add(ctx, planned, all, v); err != nil {
				return nil, fmt.Errorf("pool %s: %w", p.Name, err)
			}
		}
		if err := c.addPredecessors(ctx, all, v); err != nil {
			return nil, err
		}
		c.checkLimits(all)
		if c.Conflict, err = s.conflict(ctx, e.Holder, c.changing()); err != nil {
			return nil, err
		}
		if plan.Clusters = append(plan.Clusters, c); plan.Refusal() != nil {
			continue
		}
		forecasts := []func(context.Context, *ClusterPlan, []*pool.Observed) error{e.forecastDrain, e.forecastReplacement, e.forecastUpgrade}
		if options.OperatorRollouts {
			forecasts = append(forecasts, e.forecastOperatorRollouts)
		}
		for _, forecast := range forecasts {
			if err := forecast(ctx, c, all); err != nil {
				return nil, err
			}
		}
	}
	return plan, nil
}

// observeAndRead reads the provider and then the cluster.
func (s *site) observeAndRead(ctx context.Context) ([]*pool.Observed, *view.View, error) {
	all, err := s.observe(ctx)
	if err != nil {
		return nil, nil, err
	}
	v, err := s.read(ctx)
	return all, v, err
}

// checkLimits refuses now what the provider would refuse only once the nodes were drained.
func (c *ClusterPlan) checkLimits(all []*pool.Observed) {
	before := 0
	for _, observed := range all {
		if !observed.Deleting {
			before += observed.Size()
		}
	}
	after, peak := before, before
	for _, p := range c.Pools {
		if len(p.Refusals) == 0 {
			after, peak = after+p.SizeAfter-p.SizeBefore, peak+p.Adds()
		}
	}
	if after < before && after < c.MinNodes {
		c.Refusals = append(c.Refusals, fmt.Sprintf("cluster %s must keep at least %d of its nodes, and this leaves %d; grow another pool first", c.Name, c.MinNodes, after))
	}
	if peak > before && c.MaxNodes > 0 && peak > c.MaxNodes {
		c.Refusals = append(c.Refusals, fmt.Sprintf("cluster %s can have %d nodes, and this needs %d; ask for fewer", c.Name, c.MaxNodes, peak))
	}
}
