package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// PlanOptions says how the nodes that a change removes are drained.
type PlanOptions struct {
	IncludeCordoned bool
	// Override, if set, changes each pool's policy, as flags do.
	Override func(*v1alpha1.RolloutPolicy)
	// OperatorRollouts adds to the plan what the operator would do next with outdated nodes.
	OperatorRollouts bool
	// reviewed is the saved plan that is being resumed, whose purchases are the only ones to be made.
	reviewed *Plan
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
	// Contested says why the changes are left to an operator.
	Contested string `json:"contested,omitempty"`

	site *site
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
	// Object is the provider's own object for the pool, as it would be written.
	Object json.RawMessage `json:"object,omitempty"`

	// stated is the Pool's own policy, before any flags.
	stated *v1alpha1.RolloutPolicy
	// resolved is desired without its reservation, which was last read at reservedAt.
	resolved, desired pool.Desired
	reservedAt        time.Time
	// blind is set while the reservation cannot be read.
	blind  bool
	former pool.Shape
	// releases is set for a deletion that takes only the pool's owner.
	releases bool
	// seen is the pool as it was when planned.
	seen PoolStatus
}

// Plan compares Pools, and IBM's update ConfigMap if its data is not nil, with what exists.
// It writes nothing.
func (e *Engine) Plan(ctx context.Context, pools []v1alpha1.Pool, updateConfig map[string]string, options PlanOptions) (*Plan, error) {
	plan, err := e.plan(ctx, pools, options, func(p *v1alpha1.Pool, _ *site, _ []*pool.Observed) (*PoolPlan, error) {
		return &PoolPlan{Pool: p}, nil
	})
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
		all, v, err := s.look(ctx)
		if err != nil {
			return nil, err
		}
		c := &ClusterPlan{Info: s.Info, IncludeCordoned: options.IncludeCordoned, site: s}
		for _, p := range s.pools {
			planned, err := intend(p, s, all)
			if err != nil {
				return nil, err
			}
			if planned.stated = planned.Pool.Spec.Rollout; options.Override != nil {
				planned.Pool.Spec.Rollout = overridden(planned.Pool.Spec.Rollout, options.Override)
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
		if c.Contested, err = s.contested(ctx, e.Holder, c.changing()); err != nil {
			return nil, err
		}
		if plan.Clusters = append(plan.Clusters, c); plan.Refusal() != nil {
			continue
		}
		forecasts := []func(context.Context, *ClusterPlan, []*pool.Observed) error{e.foreseeDrain, e.foreseeReplacement, e.foreseeUpgrade}
		if options.OperatorRollouts {
			forecasts = append(forecasts, e.foreseeOperatorRollouts)
		}
		for _, foresee := range forecasts {
			if err := foresee(ctx, c, all); err != nil {
				return nil, err
			}
		}
	}
	return plan, nil
}

// look reads the provider and then the cluster.
func (s *site) look(ctx context.Context) ([]*pool.Observed, *view.View, error) {
	all, err := s.observe(ctx)
	if err != nil {
		return nil, nil, err
	}
	v, err := s.read(ctx)
	return all, v, err
}

func (c *ClusterPlan) add(ctx context.Context, p *PoolPlan, all []*pool.Observed, v *view.View) error {
	p.Name = p.Pool.ProviderPoolName()
	observed := pool.Find(all, p.Name)
	if c.site.spare(p, observed); p.Left != "" {
		p.Changes, c.Pools = p.replan(observed, v), append(c.Pools, p)
		return nil
	}
	if p.Delete {
		p.Capacity, _ = c.site.capacityOf(ctx, observed) // It is only mentioned, so a delete needs no right to read it.
	} else if err := c.site.resolve(ctx, p, all); err != nil {
		return err
	}
	sized := p.desired.SizedFor(observed)
	p.Changes, p.SizeAfter = p.replan(observed, v), sized.Size()
	if err := c.site.preview(ctx, p, observed); err != nil {
		return err
	}
	if observed != nil && !observed.Deleting {
		p.former, p.SizeBefore = observed.Shape, observed.Size()
		if join := p.Step(pool.Join); join != nil {
			p.SizeBefore -= join.Adds
		}
		c.grows = c.grows || !p.Delete && observed.After(sized, p.Takes()).Filling()
	}
	c.grows = c.grows || slices.ContainsFunc(p.Steps, func(s pool.Step) bool { return s.Adds > 0 && !s.Removes() && !s.Postponed })
	p.NodeNames = map[string]string{}
	if !p.Delete {
		p.seen = c.site.describe(p.Pool, all, v, p.desired.CapacityUnder(observed))
	}
	for _, id := range p.Takes() {
		if node := v.NodeOfMachine(id); node != nil {
			p.NodeNames[id], c.Drains = node.Name, append(c.Drains, node.Name)
		}
	}
	for _, step := range p.Steps {
		for _, id := range slices.Concat(step.Replaces, step.Upgrades) {
			if node := v.NodeOfMachine(id); node != nil {
				p.NodeNames[id] = node.Name
			}
		}
	}
	if !p.Delete {
		var blockers []rollout.Blocker
		p.Expels, blockers = pool.Expelled(p.desired, observed, v)
		c.Blockers = append(c.Blockers, blockers...)
		p.Warnings = append(p.Warnings, pool.Repelled(p.desired, observed, v)...)
		staying := slices.DeleteFunc(slices.Clone(all), func(o *pool.Observed) bool { return o.Name == p.Pool.Spec.Replaces })
		p.Placement = pool.Place(p.desired.Shape, staying, c.PoolLabel)
	}
	c.Pools = append(c.Pools, p)
	return c.foreseeVolumes(p, observed, v)
}

// spare notes why a pool is to be left running, if it is.
func (s *site) spare(p *PoolPlan, observed *pool.Observed) {
	keeper, keeps := s.provider.(pool.Keeper)
	switch {
	case p.Left != "":
	case p.Pool.Paused():
		p.Left = "it is paused"
	case !p.Delete || observed == nil || observed.Deleting:
	case p.Pool.Spec.DeletionPolicy == v1alpha1.OrphanPolicy:
		p.Left, p.releases = "its deletionPolicy is Orphan", true
	case keeps:
		p.Left = keeper.Keeps(p.Pool, observed)
		p.releases = p.Left != ""
	}
}

// resolve works out what a pool should be now.
func (s *site) resolve(ctx context.Context, p *PoolPlan, all []*pool.Observed) (err error) {
	if p.resolved, err = s.provider.Resolve(ctx, p.Pool, all); err != nil {
		return err
	}
	return s.reserve(ctx, p, pool.Find(all, p.resolved.Name))
}

// preview has the provider judge what would be written, where it can.
func (s *site) preview(ctx context.Context, p *PoolPlan, observed *pool.Observed) error {
	previewer, previews := s.provider.(pool.Previewer)
	if !previews || p.Delete || len(p.Refusals) > 0 {
		return nil
	}
	preview, err := previewer.Preview(ctx, p.Changes, p.desired, observed)
	p.Object, p.Warnings = preview.Object, append(p.Warnings, preview.Warnings...)
	return err
}

// replan returns what is still to be done to the pool.
func (p *PoolPlan) replan(observed *pool.Observed, v *view.View) pool.Changes {
	switch {
	case p.releases:
		return pool.PlanRelease(observed)
	case p.Left != "":
		return pool.Changes{Steps: []pool.Step{}}
	case p.Delete:
		return pool.PlanDeletion(observed, p.Pool.Spec.DeletionProtection)
	}
	changes := pool.Plan(p.desired, observed)
	changes.PlanNodes(p.desired, observed, v)
	return changes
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

// Contest returns the first reason for which the plan is not ours to apply, or nil.
func (p *Plan) Contest() error {
	for _, c := range p.Clusters {
		if c.Contested != "" {
			return errors.New(c.Contested)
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
