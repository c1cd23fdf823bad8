package engine

import (
	"fmt"
	"slices"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// A rollout checks the local volumes of the nodes that it drains. The checks here also cover what it
// never sees: a provider's own rollout, a discarded machine, and a node that an earlier run drained.

// destroyedBy returns the ids of the machines whose disks do not outlast a step.
func (p *PoolPlan) destroyedBy(step *pool.Step) []string {
	if p.desired.Forces {
		return slices.Concat(step.Drains, step.Replaces, step.Upgrades)
	}
	return slices.Concat(step.Drains, step.Replaces)
}

// localVolumes works on a copy where others may be reading the view, as it fills the view's caches.
func (s *site) localVolumes(v *view.View) map[string][]view.LocalVolume {
	if s.shared && len(v.VolumeClaims) > 0 {
		v = v.Clone()
	}
	return v.LocalVolumes()
}

// volumesOf judges the local volumes of some of a pool's machines. At a reservation's end they go whatever the policy says.
func (s *site) volumesOf(p *PoolPlan, machines []string, ending bool, v *view.View) ([]rollout.Loss, []rollout.Blocker, error) {
	var nodes []*view.Node
	for _, id := range machines {
		if node := v.NodeOfMachine(id); node != nil {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		return nil, nil, nil
	}
	policy, err := rollout.NewPolicy(p.Pool.Spec.Rollout)
	if ending {
		policy = rollout.Policy{DeleteLocalVolumes: true}
	} else if err != nil {
		return nil, nil, fmt.Errorf("spec.rollout.%w", err)
	}
	lost, blockers := roll.LocalVolumes(v, s.localVolumes(v), nodes, &policy)
	return lost, blockers, nil
}

// forecastVolumes adds to a plan the local volumes that a pool's steps destroy or are blocked by.
func (c *ClusterPlan) forecastVolumes(p *PoolPlan, observed *pool.Observed, v *view.View) error {
	var destroyed []string
	for i := range p.Steps {
		if step := &p.Steps[i]; !step.Postponed {
			destroyed = append(destroyed, p.destroyedBy(step)...)
		}
	}
	slices.Sort(destroyed)
	lost, blockers, err := c.site.volumesOf(p, slices.Compact(destroyed), p.Has(pool.Vacate), v)
	p.LostVolumes, c.Blockers = lost, append(c.Blockers, blockers...)
	under := p.desired.CapacityUnder(observed)
	if err != nil || p.Delete || observed == nil || !under.Ends() || under.Ending() {
		return err
	}
	doomed, _, err := c.site.volumesOf(p, pool.IDs(observed.Machines), true, v)
	for _, loss := range doomed {
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s when the pool is emptied on %s; copy its data before then", loss.Message, pool.Moment(under.DrainAt)))
	}
	return err
}

// checkVolumes comes just before a step's call, since a claim may have been bound after the plan.
func (r *reconciler) checkVolumes(w *poolWork, step *pool.Step, v *view.View) error {
	if r.accepted(w, *step) {
		return nil
	}
	_, blockers, err := r.plan.site.volumesOf(w.PoolPlan, w.destroyedBy(step), false, v)
	if err != nil {
		return fmt.Errorf("pool %s: %w", w.Name, err)
	}
	return roll.BlockedBy(blockers)
}

// unshownLoss returns a volume that a plan destroys and a reviewed one did not show, or nil.
func (p *PoolPlan) unshownLoss(reviewed *PoolPlan) *rollout.Loss {
	for i, loss := range p.LostVolumes {
		if !p.Has(pool.Vacate) && !slices.ContainsFunc(reviewed.LostVolumes, func(shown rollout.Loss) bool { return shown.Object == loss.Object }) {
			return &p.LostVolumes[i]
		}
	}
	return nil
}
