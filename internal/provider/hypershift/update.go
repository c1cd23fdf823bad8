package hypershift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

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
	// shrinking is held while a pool may be paused.
	shrinking sync.Mutex
}

// Update implements runner.Updater. Cluster API answers a deleted Machine with a new one.
func (u *updater) Update(ctx context.Context, request runner.Request) error {
	u.shrinking.Lock()
	defer u.shrinking.Unlock()
	// A pool that a killed run left paused would make no successor.
	if err := u.resume(ctx, request.Member.Group); err != nil {
		return err
	}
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
	u.shrinking.Lock()
	defer u.shrinking.Unlock()
	name, id := request.Member.Group, request.Member.Machine
	err := u.whileBusy(ctx, func() error {
		m, err := u.due(ctx, request)
		if m == nil {
			if err != nil {
				return err
			}
			return u.resume(ctx, name)
		}
		// The wait for the pause can be long, so each further try checks the drain again.
		request.Resumed = true
		return u.shrink(ctx, shrinkage{pool: name, drained: []string{id}, retires: true})
	})
	if err == nil {
		err = u.awaitHeeded(ctx, name)
	}
	if err != nil {
		return err
	}
	// A shrink takes a Machine that is being replaced before the one that is picked. That one would
	// then stay, and the other get no successor.
	if m, err := u.due(ctx, request); m == nil {
		return err
	}
	return u.deleteMachine(ctx, id)
}

// whileBusy repeats something until it is no longer busy.
func (c *cluster) whileBusy(ctx context.Context, try func() error) error {
	for {
		err := try()
		if _, busy := errors.AsType[*pool.BusyError](err); !busy || pool.Sleep(ctx, 4*c.management.backoff) != nil {
			return err
		}
	}
}

func (c *cluster) awaitHeeded(ctx context.Context, name string) error {
	return c.whileBusy(ctx, func() error {
		n, err := read[nodePool](ctx, c.management, c.hyperShiftPath("nodepools", name))
		switch {
		case err != nil || n.heeded():
			return err
		case n.invalid():
			return fmt.Errorf("HyperShift does not act on NodePool %s (%s); mend that, and run the command again", name, n.troubles()[0])
		}
		return pool.Busy("HyperShift to act on NodePool " + name)
	})
}

// resume ends a pause of ours, if the pool has one, and waits until HyperShift has seen that.
func (c *cluster) resume(ctx context.Context, name string) error {
	n, err := read[nodePool](ctx, c.management, c.hyperShiftPath("nodepools", name))
	if err != nil || !n.pausedByUs() {
		return err
	}
	if err := c.whileBusy(ctx, func() error { return c.shrink(ctx, shrinkage{pool: name}) }); err != nil {
		return err
	}
	return c.awaitHeeded(ctx, name)
}

// Finish implements runner.Finisher. It restores the strategy of each pool that has no outdated machine left.
func (u *updater) Finish(ctx context.Context) error {
	for _, name := range u.pools {
		if err := u.resume(ctx, name); unlessGone(err) != nil {
			return err
		}
	}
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
