package hypershift

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// Updates implements pool.Cluster.
func (c *cluster) Updates(ctx context.Context, pools []*pool.Observed, reload bool) (pool.Updates, error) {
	if reload {
		return pool.Updates{}, errors.New("HyperShift cannot reload a node; leave out --reload to replace it")
	}
	u := &updater{cluster: c}
	for _, observed := range pools {
		n, err := read[nodePool](ctx, c.management, c.hyperShiftPath("nodepools", observed.Name))
		if err != nil {
			return pool.Updates{}, err
		}
		if err := n.checkIdle(observed, true); err != nil {
			return pool.Updates{}, err
		}
		u.pools = append(u.pools, observed.Name)
	}
	return pool.Updates{Operation: "replace", Expect: rollout.ExpectReplace, Destroys: true, Updater: u, Fleet: pool.Fleet{Reader: c}}, nil
}

// updater replaces drained machines of some pools. A machine's group is its pool.
type updater struct {
	*cluster
	pools []string
}

// Update implements runner.Updater. Cluster API answers a deleted Machine with a new one.
func (u *updater) Update(ctx context.Context, request runner.Request) error {
	if m, err := u.due(ctx, request); m == nil {
		return err
	}
	return u.deleteMachine(ctx, request.Member.Machine)
}

// due returns a request's Machine if that is drained and still to be deleted.
func (u *updater) due(ctx context.Context, request runner.Request) (*machine, error) {
	m, err := read[machine](ctx, u.management, u.machinePath("machines", request.Member.Machine))
	if apierrors.IsNotFound(err) || err == nil && m.Metadata.Deleted != nil {
		return nil, nil
	}
	if err == nil && request.Resumed {
		err = request.Confirm(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &m, nil
}

// Grow implements runner.Surger.
func (u *updater) Grow(ctx context.Context, name string, size int) error {
	return u.edit(ctx, name, func(d *draft) {
		if replicas := d.Spec.Replicas; replicas != nil && int(*replicas) < size {
			d.kept.Surge, *replicas = d.kept.Surge+int32(size)-*replicas, int32(size)
		}
	})
}

// Retire implements runner.Surger.
func (u *updater) Retire(ctx context.Context, request runner.Request) error {
	name, id := request.Member.Group, request.Member.Machine
	m, err := u.due(ctx, request)
	if m == nil {
		return err
	}
	if _, picked := m.Metadata.Annotations[deleteFirst]; !picked {
		if err := u.annotateMachine(ctx, id, deleteFirst, new(byUs)); err != nil {
			return err
		}
	}
	err = u.edit(ctx, name, func(d *draft) {
		if d.Spec.Replicas != nil && d.kept.Surge > 0 && !slices.Contains(d.kept.Retired, id) {
			*d.Spec.Replicas, d.kept.Surge, d.kept.Retired = *d.Spec.Replicas-1, d.kept.Surge-1, append(d.kept.Retired, id)
		}
	})
	if err == nil {
		err = u.awaitHeeded(ctx, name)
	}
	if err != nil {
		return err
	}
	// A shrink takes a Machine that is being replaced before the one that is picked. That one would
	// then stay, and the other get no successor.
	return u.deleteMachine(ctx, id)
}

func (u *updater) awaitHeeded(ctx context.Context, name string) error {
	for {
		n, err := read[nodePool](ctx, u.management, u.hyperShiftPath("nodepools", name))
		if err != nil || n.heeded() {
			return err
		}
		if pool.Sleep(ctx, 4*u.management.backoff) != nil {
			return ctx.Err()
		}
	}
}

// Finish implements runner.Finisher. It restores the strategy of each pool that has no outdated machine left.
func (u *updater) Finish(ctx context.Context) error {
	all, err := u.Observe(ctx)
	for i := 0; err == nil && i < len(all); i++ {
		observed := all[i]
		outdated := slices.ContainsFunc(observed.Machines, func(m pool.Machine) bool { return m.Outdated && !m.Leaving })
		if slices.Contains(u.pools, observed.Name) && !observed.Behind && !outdated {
			err = u.edit(ctx, observed.Name, (*draft).release)
		}
	}
	return err
}
