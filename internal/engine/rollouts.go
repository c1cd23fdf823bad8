package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
)

// Rollouts returns one rollout for each cluster that the pools are in. It changes nothing. Conflict
// says why they are left to an operator, if they are.
func (e *Engine) Rollouts(ctx context.Context, pools []v1alpha1.Pool, options roll.Options) (rollouts []*roll.Rollout, conflict string, _ error) {
	sites, err := e.connect(ctx, pools)
	if err != nil {
		return nil, "", err
	}
	if len(sites) > 1 && len(options.Nodes) > 0 {
		return nil, "", errors.New("nodes can be picked in one cluster at a time; name the pools of one")
	}
	for _, s := range sites {
		job, err := e.rolloutOf(ctx, s, options)
		if err == nil && conflict == "" {
			conflict, err = s.conflict(ctx, e.Holder, job.Spec.TargetNames())
		}
		if err != nil {
			return nil, "", err
		}
		rollouts = append(rollouts, job)
	}
	return rollouts, conflict, nil
}

// OneRollout is Rollouts for the pools of one cluster that are to be rolled now.
func (e *Engine) OneRollout(ctx context.Context, pools []v1alpha1.Pool, options roll.Options) (*roll.Rollout, error) {
	rollouts, conflict, err := e.Rollouts(ctx, pools, options)
	switch {
	case err != nil:
		return nil, err
	case conflict != "":
		return nil, errors.New(conflict)
	case len(rollouts) != 1:
		return nil, fmt.Errorf("the pools are in %d clusters; name each cluster in a wave", len(rollouts))
	}
	return rollouts[0], nil
}

func (e *Engine) rolloutOf(ctx context.Context, s *site, options roll.Options) (*roll.Rollout, error) {
	if i := slices.IndexFunc(s.pools, (*v1alpha1.Pool).Paused); i >= 0 {
		return nil, fmt.Errorf("pool %s is paused; remove that annotation from its file, or name the other pools", s.pools[i].ProviderPoolName())
	}
	offered := func(f pool.Flag) bool { return f.Name == options.Operation }
	if options.Operation != "" && !slices.ContainsFunc(e.Providers[s.Provider].Describe().Operations, offered) {
		return nil, fmt.Errorf("provider %s cannot %s a node; leave out --%[2]s", s.Provider, options.Operation)
	}
	all, err := s.observe(ctx)
	if err != nil {
		return nil, err
	}
	pools := e.poolsOf(s, all)
	for _, p := range s.pools {
		item := roll.Pool{Stated: &p.Spec}
		if item.Observed, err = s.existing(all, p.ProviderPoolName()); err != nil {
			return nil, err
		}
		if surge := options.Policy.Apply(p.Spec.Rollout).MaxSurge; item.Surge != nil && surge != nil && strings.TrimSuffix(surge.String(), "%") != "0" {
			if item.Capacity, err = s.capacityOf(ctx, item.Observed); err != nil {
				return nil, fmt.Errorf("pool %s: maxSurge needs free slots in %s: %w", item.Name, item.Reservation, err)
			}
		}
		pools.Items = append(pools.Items, item)
	}
	options.Caller = e.Caller
	return pools.Update(ctx, options)
}

// replacementOf returns the rollout that roll would make of some planned pools, so that either command
// resumes the other's. Machines, for a forecast, are those that the plan is yet to outdate.
func (e *Engine) replacementOf(ctx context.Context, c *ClusterPlan, planned []*PoolPlan, all []*pool.Observed, machines []string) (*roll.Rollout, error) {
	pools := e.poolsOf(c.site, all)
	for _, p := range planned {
		pools.Items = append(pools.Items, roll.Pool{Observed: pool.Find(all, p.Name), Stated: &p.Pool.Spec, Capacity: p.Capacity})
	}
	return pools.Update(ctx, roll.Options{Selection: rollout.Selection{IncludeCordoned: c.IncludeCordoned, Again: true}, Machines: machines, Caller: e.Caller, Origin: c.undo.Origin, Reason: c.undo.Reason})
}

// poolsOf returns a roll.Pools with no Items. Larger clusters are polled less often.
func (e *Engine) poolsOf(s *site, all []*pool.Observed) roll.Pools {
	machines := 0
	for _, observed := range all {
		machines += len(observed.Machines)
	}
	return roll.Pools{Provider: s.provider, Runner: s.Runner, PollEvery: e.pollEvery() * time.Duration(1+machines/100)}
}
