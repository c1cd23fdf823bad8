package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// RollOptions says which machines of some pools are rolled, and how. The default is the outdated ones.
type RollOptions struct {
	// Nodes picks machines, outdated or not, by id, Node name or address.
	Nodes []string
	// IncludeCurrent also rolls the machines that are not outdated.
	IncludeCurrent bool
	// Reload reinstalls machines in place of updating them.
	Reload          bool
	IncludeCordoned bool
	// Again and Resumption are those of runner.Job.
	Again      bool
	Resumption runner.Resumption
	// Override, if set, changes each pool's policy, as flags do.
	Override func(*v1alpha1.RolloutPolicy)
	// foreseen picks every machine, for the forecast of a change that is yet to outdate them.
	foreseen bool
}

// PoolJob is the rollout of one cluster's pools.
type PoolJob struct {
	// Info names the cluster.
	pool.Info
	Cluster *cluster.Cluster
	Job     runner.Job
	// Operation is what the provider does to each machine: update, reload or replace.
	Operation string
	Warnings  []string
	// Contested says why the rollout is left to an operator.
	Contested string
}

// RollJobs returns one job for each cluster that the pools are in. It changes nothing.
func (e *Engine) RollJobs(ctx context.Context, pools []v1alpha1.Pool, options RollOptions) ([]PoolJob, error) {
	sites, err := e.connect(ctx, pools)
	if err != nil {
		return nil, err
	}
	if len(sites) > 1 && len(options.Nodes) > 0 {
		return nil, errors.New("nodes can be picked in one cluster at a time; name the pools of one")
	}
	options.Nodes = slices.Compact(slices.Sorted(slices.Values(options.Nodes)))
	var jobs []PoolJob
	for _, s := range sites {
		job, err := e.rollJob(ctx, s, options)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// ClusterOf connects to the one cluster that the pools are in, which holds their rollouts' records.
func (e *Engine) ClusterOf(ctx context.Context, pools []v1alpha1.Pool) (*cluster.Cluster, error) {
	sites, err := e.connect(ctx, pools)
	if err != nil {
		return nil, err
	}
	if len(sites) != 1 {
		return nil, fmt.Errorf("the pools are in %d clusters, and a rollout is of one; pass only the files of that one", len(sites))
	}
	return sites[0].kube, nil
}

func (e *Engine) rollJob(ctx context.Context, s *site, options RollOptions) (PoolJob, error) {
	if i := slices.IndexFunc(s.pools, (*v1alpha1.Pool).Paused); i >= 0 {
		return PoolJob{}, fmt.Errorf("pool %s is paused; remove that annotation from its file, or name the other pools", s.pools[i].ProviderPoolName())
	}
	all, err := s.observe(ctx)
	if err != nil {
		return PoolJob{}, err
	}
	job, err := e.rollJobOf(ctx, s, all, options, func(observed *pool.Observed) (*pool.Capacity, error) { return s.capacityOf(ctx, observed) })
	if err == nil {
		job.Contested, err = s.contested(ctx, e.Holder, job.Job.Spec.TargetNames())
	}
	return job, err
}

// capacityFinder returns the reservation that a pool's new machines launch into, or nil.
type capacityFinder func(*pool.Observed) (*pool.Capacity, error)

func (e *Engine) rollJobOf(ctx context.Context, s *site, all []*pool.Observed, options RollOptions, capacityOf capacityFinder) (PoolJob, error) {
	// A record stores its members' targets by index, so the order must not depend on the files'.
	slices.SortFunc(s.pools, func(a, b *v1alpha1.Pool) int { return cmp.Compare(a.ProviderPoolName(), b.ProviderPoolName()) })
	choice := machineChoice{RollOptions: options}
	for _, p := range s.pools {
		observed, err := s.existing(all, p.ProviderPoolName())
		if err != nil {
			return PoolJob{}, err
		}
		choice.pools = append(choice.pools, observed)
		// Only its update command knows whether a listed machine is outdated.
		choice.IncludeCurrent = choice.IncludeCurrent || observed.Listed != ""
	}
	updates, err := s.provider.Updates(ctx, choice.affected(), options.Reload)
	if err != nil {
		return PoolJob{}, err
	}
	targets, err := s.updateTargets(ctx, choice.pools, updates, options.Override)
	if err != nil {
		return PoolJob{}, err
	}
	warnings, err := allowSurges(targets, choice.pools, capacityOf)
	if err != nil {
		return PoolJob{}, err
	}
	job := runner.Job{
		Title:    fmt.Sprintf("rolling %s on %s", namesOf(choice.pools), s.Name),
		Identity: fmt.Sprintf("%s %q %t %s", updates.Operation, options.Nodes, choice.IncludeCurrent, identityOf(s, choice.pools)) + updates.Identity,
		Spec:     rollout.Spec{Kind: rollout.Update, Targets: targets, IncludeCordoned: options.IncludeCordoned},
		Choose:   choice.members, Updater: updates.Updater, Fleet: updates.Fleet, PollEvery: e.fleetPoll(all),
		Again: options.Again, Resumption: options.Resumption,
	}
	return PoolJob{Info: s.Info, Cluster: s.kube, Job: job, Operation: updates.Operation, Warnings: warnings}, nil
}

// fleetPoll asks less often where each answer is long.
func (e *Engine) fleetPoll(all []*pool.Observed) time.Duration {
	machines := 0
	for _, observed := range all {
		machines += len(observed.Machines)
	}
	return e.pollEvery() * time.Duration(1+machines/100)
}

func namesOf(pools []*pool.Observed) string {
	names := make([]string, len(pools))
	for i, observed := range pools {
		names[i] = observed.Name
	}
	return strings.Join(names, ", ")
}

func identityOf(s *site, pools []*pool.Observed) string {
	parts := []string{s.Provider, s.ID}
	for _, observed := range pools {
		parts = append(parts, observed.ID)
	}
	return fmt.Sprintf("%q", parts)
}

func (s *site) updateTargets(ctx context.Context, pools []*pool.Observed, updates pool.Updates, override func(*v1alpha1.RolloutPolicy)) ([]rollout.Target, error) {
	portworx, err := s.portworx(ctx)
	if err != nil {
		return nil, err
	}
	var targets []rollout.Target
	for i, p := range s.pools {
		policy := overridden(p.Spec.Rollout, override)
		if updates.Guard != nil {
			if err := updates.Guard(pools[i], policy); err != nil {
				return nil, err
			}
		}
		restarts := func(h v1alpha1.Hook) bool { return h.RestartPods != nil && *h.RestartPods == *portworx }
		if portworx != nil && !slices.ContainsFunc(policy.AfterUpdate, restarts) {
			policy.AfterUpdate = slices.Insert(policy.AfterUpdate, 0, v1alpha1.Hook{RestartPods: portworx})
		}
		target, err := targetOf(pools[i], policy)
		if err != nil {
			return nil, err
		}
		// An updated node gets what its pool has, whatever a file that was never applied says.
		target.Wants, target.Expect, target.Destroys = pools[i].WithSelector(pools[i].Wants(p.Spec.Ready)), updates.Expect, updates.Destroys
		targets = append(targets, target)
	}
	return targets, nil
}

func overridden(stated *v1alpha1.RolloutPolicy, override func(*v1alpha1.RolloutPolicy)) *v1alpha1.RolloutPolicy {
	policy := cmp.Or(stated.DeepCopy(), &v1alpha1.RolloutPolicy{})
	if override != nil {
		override(policy)
	}
	return policy
}

func targetOf(observed *pool.Observed, stated *v1alpha1.RolloutPolicy) (rollout.Target, error) {
	policy, err := rollout.NewPolicy(stated)
	if err != nil {
		return rollout.Target{}, fmt.Errorf("pool %s: spec.rollout.%w", observed.Name, err)
	}
	return rollout.Target{Name: observed.Name, Scope: labels.SelectorFromValidatedSet(observed.Selector), Policy: policy}, nil
}

// portworx selects Portworx's pods, which must be restarted on an updated node. It is nil without them.
func (s *site) portworx(ctx context.Context) (*v1alpha1.PodSelection, error) {
	const selector = "name=portworx"
	pods, err := s.kube.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 1})
	switch {
	case err != nil:
		return nil, s.kube.Explain("looking for Portworx", err)
	case len(pods.Items) == 0:
		return nil, nil
	}
	return &v1alpha1.PodSelection{Namespace: pods.Items[0].Namespace, Selector: selector}, nil
}

// machineChoice picks the machines of a rollout.
type machineChoice struct {
	RollOptions
	pools []*pool.Observed
}

// affected returns the pools that may have something to roll.
func (c machineChoice) affected() []*pool.Observed {
	return slices.DeleteFunc(slices.Clone(c.pools), func(observed *pool.Observed) bool {
		return !slices.ContainsFunc(observed.Machines, func(m pool.Machine) bool { return c.picks(m.Outdated, m.ID, m.Name, m.Address) })
	})
}

func (c machineChoice) picks(outdated bool, names ...string) bool {
	if len(c.Nodes) > 0 {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(c.Nodes, name) })
	}
	return outdated || c.IncludeCurrent || c.foreseen
}

// members checks the picked names only now, as on resuming some are rightly gone.
func (c machineChoice) members(v *view.View) ([]rollout.Member, error) {
	var members []rollout.Member
	unknown := slices.Clone(c.Nodes)
	for target, observed := range c.pools {
		for _, listed := range observed.Machines {
			machine := v.Machine(listed.ID)
			if machine == nil || listed.Leaving {
				continue
			}
			member := rollout.MemberOfMachine(v, machine, target)
			if names := []string{listed.ID, listed.Address, member.Name}; c.picks(machine.Outdated, names...) {
				members = append(members, member)
				unknown = slices.DeleteFunc(unknown, func(name string) bool { return slices.Contains(names, name) })
			}
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("there is no node or worker %q in %s; get nodes lists them", unknown[0], namesOf(c.pools))
	}
	slices.SortFunc(members, func(a, b rollout.Member) int { return cmp.Compare(a.Name, b.Name) })
	return members, nil
}
