package engine

import (
	"fmt"
	"slices"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// A rollout checks the local volumes of the nodes that it drains. The checks here also cover what it
// never sees: a provider's own rollout, a discarded machine, and a node that an earlier run drained.

// destroyedBy returns the ids of the machines whose disks do not outlast a step.
func (p *PoolPlan) destroyedBy(step *pool.Step) []string {
	if p.desired.Forces {
		return slices.Concat(step.Takes, step.Replaces, step.Upgrades)
	}
	return slices.Concat(step.Takes, step.Replaces)
}

// localVolumes works on a copy where others may be reading the view, as it fills the view's caches.
func (l *line) localVolumes(v *view.View) map[string][]view.LocalVolume {
	if l.shared && len(v.VolumeClaims) > 0 {
		v = v.Clone()
	}
	return v.LocalVolumes()
}

// volumesOn sorts the local volumes of some nodes into those that a policy lets go and those that block.
func volumesOn(v *view.View, byNode map[string][]view.LocalVolume, nodes []*view.Node, policy *rollout.Policy) (lost []rollout.Loss, blockers []rollout.Blocker) {
	for _, node := range nodes {
		for _, blocker := range policy.VolumeBlockers(v, byNode[node.Name]) {
			blocker.Nodes = []string{node.Name}
			blockers = append(blockers, *blocker)
		}
		for _, volume := range byNode[node.Name] {
			if policy.MayDelete(v, volume) {
				message := fmt.Sprintf("local volume %s, of claim %s, is lost", volume.Name, volume.Claim)
				lost = append(lost, rollout.Loss{Kind: rollout.LostVolume, Object: volume.Name, Node: node.Name, Message: message})
			}
		}
	}
	return lost, rollout.MergeBlockers(blockers)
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
	lost, blockers := volumesOn(v, s.localVolumes(v), nodes, &policy)
	return lost, blockers, nil
}

// foreseeVolumes adds to a plan the local volumes that a pool's steps destroy or are blocked by.
func (c *ClusterPlan) foreseeVolumes(p *PoolPlan, observed *pool.Observed, v *view.View) error {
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
	var machines []string
	for _, m := range observed.Machines {
		machines = append(machines, m.ID)
	}
	doomed, _, err := c.site.volumesOf(p, machines, true, v)
	for _, loss := range doomed {
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s when the pool is emptied on %s; copy its data before then", loss.Message, pool.Moment(under.DrainAt)))
	}
	return err
}

// checkVolumes comes just before a step's call, since a claim may have been bound after the plan.
func (c *Convergence) checkVolumes(w *poolWork, step *pool.Step, v *view.View) error {
	if c.accepted(w, *step) {
		return nil
	}
	_, blockers, err := c.plan.site.volumesOf(w.PoolPlan, w.destroyedBy(step), false, v)
	if err != nil {
		return fmt.Errorf("pool %s: %w", w.Name, err)
	}
	return blockedBy(blockers)
}

// CheckVolumes returns a DrainError, after Run, if a node has a local volume that may not go.
func (d *NodeDrain) CheckVolumes(names []string) error {
	var nodes []*view.Node
	for _, name := range names {
		if node := d.view.Node(name); node != nil {
			nodes = append(nodes, node)
		}
	}
	_, blockers := volumesOn(d.view, d.view.LocalVolumes(), nodes, &d.job.Spec.Targets[0].Policy)
	return blockedBy(blockers)
}

func blockedBy(blockers []rollout.Blocker) error {
	if len(blockers) == 0 {
		return nil
	}
	return &DrainError{&runner.Result{EndState: rollout.EndState{Outcome: rollout.Blocked, Blockers: blockers}}}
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
