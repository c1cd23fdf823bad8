package hypershift

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/internal/pool"
)

// shrinkage takes drained machines out of a pool without successors.
type shrinkage struct {
	pool    string
	drained []string
	// retires is set where the machines are those that a surge has replaced.
	retires bool
	// lower, if set, is the change to the NodePool's size.
	lower func(*draft)
}

// shrink does the next part of a shrinkage, and is busy until all of it is done.
//
// Cluster API heeds the annotation that picks a Machine only within a MachineSet, and its versions
// differ in which outdated set they shrink. So while a pool has such a set, the NodePool is paused
// and the sets are shrunk directly, which leaves Cluster API nothing to choose.
func (c *cluster) shrink(ctx context.Context, s shrinkage) error {
	n, err := read[nodePool](ctx, c.management, c.hyperShiftPath("nodepools", s.pool))
	if err != nil {
		return err
	}
	kept, err := n.notes()
	if err != nil {
		return err
	}
	in, err := c.inventory(ctx)
	if err != nil {
		return err
	}
	staying := slices.DeleteFunc(in.owned(&n), func(m machine) bool { return m.Metadata.Deleted != nil || slices.Contains(s.drained, m.Metadata.Name) })
	finish := s.finish(staying)
	deployment, after := named(in.deployments, s.pool), draft{new(n), kept}
	finish(&after)
	lowers := deployment != nil && after.ceiling() < max(deployment.Spec.Replicas, ptr.Deref(n.Spec.Replicas, 0))
	switch {
	case !lowers || after.ceiling() == 0 || kept.Paused == nil && !in.hasOutdatedSet(deployment) && !slices.ContainsFunc(staying, pickedByOthers):
		unretired := slices.DeleteFunc(in.owned(&n), func(m machine) bool { return slices.Contains(kept.Retired, m.Metadata.Name) })
		if err := c.pick(ctx, unretired, s.drained); err != nil {
			return err
		}
		return c.edit(ctx, s.pool, finish)
	case len(staying) > int(after.ceiling()):
		return cmp.Or(c.edit(ctx, s.pool, (*draft).unpause),
			fmt.Errorf("NodePool %s has more undrained machines than it is to keep, so its size was not lowered; run the command again", s.pool))
	case kept.Paused == nil && n.is("ReconciliationActive", "False"):
		return n.pausedError()
	}
	if err := c.pause(ctx, &n, deployment, s); err != nil {
		return err
	}
	if err := c.trimSets(ctx, in, s, staying); err != nil {
		return err
	}
	return c.edit(ctx, s.pool, finish)
}

// finish returns the write that ends a shrinkage. It also settles those that a killed run began.
func (s shrinkage) finish(staying []machine) func(*draft) {
	return func(d *draft) {
		s.note(d)
		for _, id := range d.kept.Retiring {
			if !slices.ContainsFunc(staying, func(m machine) bool { return m.Metadata.Name == id }) {
				d.retire(id)
			}
		}
		if d.unpause(); s.lower != nil {
			s.lower(d)
		}
	}
}

func (s shrinkage) note(d *draft) {
	if s.retires {
		d.kept.Retiring = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.kept.Retiring, s.drained))))
	}
}

// pause is busy until HyperShift has paused the pool's MachineDeployment.
func (c *cluster) pause(ctx context.Context, n *nodePool, deployment *machineGroupObject, s shrinkage) error {
	err := c.edit(ctx, s.pool, func(d *draft) {
		if s.note(d); d.kept.Paused == nil {
			d.kept.Paused = new(d.Spec.PausedUntil)
		}
		d.Spec.PausedUntil = "true"
	})
	if _, paused := deployment.Metadata.Annotations[pausedKey]; err != nil || paused && n.Spec.PausedUntil == "true" && n.is("ReconciliationActive", "False") {
		return err
	}
	return pool.Busy(n.withTrouble("HyperShift to pause NodePool " + s.pool))
}

// trimSets deletes the drained Machines, and is busy until each MachineSet asks for only those that stay.
func (c *cluster) trimSets(ctx context.Context, in *inventory, s shrinkage, staying []machine) (err error) {
	for _, id := range s.drained {
		if slices.ContainsFunc(in.machines.Items, func(m machine) bool { return m.Metadata.Name == id && m.Metadata.Deleted == nil }) {
			if err := c.deleteMachine(ctx, id); err != nil {
				return err
			}
		}
	}
	for _, set := range in.setsOf(s.pool) {
		name := set.Metadata.Name
		stay := len(slices.DeleteFunc(slices.Clone(staying), func(m machine) bool { return m.set() != name }))
		if int(set.Spec.Replicas) > stay {
			patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, stay)
			if _, err := c.management.repeat(ctx, call{method: http.MethodPatch, path: c.machinePath("machinesets", name), body: patch}); unlessGone(err) != nil {
				return err
			}
		}
		if int(set.Spec.Replicas) > stay || set.Status.ObservedGeneration < set.Metadata.Generation {
			err = pool.Busy("Cluster API to shrink MachineSet " + name)
		}
	}
	return err
}

// awaitCounted is busy while the status of one of a pool's MachineSets lags behind its Machines.
// Cluster API cuts a set that becomes outdated down to that count, whatever runs on the Machines.
func (c *cluster) awaitCounted(ctx context.Context, name string) error {
	in, err := c.inventory(ctx)
	if err != nil {
		return err
	}
	for _, set := range in.setsOf(name) {
		staying := slices.DeleteFunc(slices.Clone(in.machines.Items), func(m machine) bool { return m.set() != set.Metadata.Name || m.Metadata.Deleted != nil })
		if set.Status.Replicas < len(staying) {
			return pool.Busy("Cluster API to count the Machines of MachineSet " + set.Metadata.Name)
		}
	}
	return nil
}

// pick makes the drained machines the ones that their MachineSet gives up. It would otherwise take any.
func (c *cluster) pick(ctx context.Context, machines []machine, drained []string) (err error) {
	for i := 0; err == nil && len(drained) > 0 && i < len(machines); i++ {
		m := &machines[i].Metadata
		by, picked := m.Annotations[deleteFirst]
		switch takes := slices.Contains(drained, m.Name); {
		case m.Deleted != nil:
		case takes && !picked:
			err = c.annotateMachine(ctx, m.Name, new(byUs), deleteFirst)
		case !takes && by == byUs:
			err = c.annotateMachine(ctx, m.Name, nil, deleteFirst)
		}
	}
	return err
}

// pickedByOthers reports whether a MachineSet might give a machine up in place of one that we pick.
func pickedByOthers(m machine) bool {
	by, picked := m.Metadata.Annotations[deleteFirst]
	return picked && by != byUs
}

// ceiling is the most machines that HyperShift lets the pool have.
func (d *draft) ceiling() int32 {
	if bounds := d.Spec.AutoScaling; bounds != nil {
		return bounds.Max
	}
	return ptr.Deref(d.Spec.Replicas, 0)
}

// retire takes away the replica that a surge added for a machine.
func (d *draft) retire(id string) {
	if d.Spec.Replicas != nil && d.kept.Surge > 0 && !slices.Contains(d.kept.Retired, id) {
		d.Spec.Replicas, d.kept.Surge, d.kept.Retired = new(*d.Spec.Replicas-1), d.kept.Surge-1, append(slices.Clip(d.kept.Retired), id)
	}
}

// unpause ends our own pause, if there is one.
func (d *draft) unpause() {
	if d.kept.Paused != nil {
		d.Spec.PausedUntil = *d.kept.Paused
	}
	d.kept.Paused, d.kept.Retiring = nil, nil
}
