package pool

import (
	"context"

	"poolwright.dev/poolwright/internal/view"
)

// Fleet is the runner.Fleet of a cluster that has no cheaper way to list its machines.
type Fleet struct{ Reader }

// Machines returns those of all the cluster's pools.
func (f Fleet) Machines(ctx context.Context) (machines []view.Machine, err error) {
	all, err := f.Observe(ctx)
	for _, observed := range all {
		for _, m := range observed.Machines {
			machines = append(machines, m.Machine)
		}
	}
	return machines, err
}
