package ibm

import (
	"context"
	"slices"
	"sync"

	"poolwright.dev/poolwright/internal/view"
)

// fleet lists a cluster's workers for a rollout, in one call as a rule.
type fleet struct {
	*cluster
	reload bool

	mu sync.Mutex
	// pools is read again only when a worker of another pool appears.
	pools map[string]poolReply
}

// Machines implements runner.Fleet.
func (f *fleet) Machines(ctx context.Context) ([]view.Machine, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	workers, err := f.listWorkers(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(workers, func(w workerReply) bool { _, known := f.pools[w.PoolID]; return !known && w.PoolID != "" }) {
		pools, err := f.listPools(ctx)
		if err != nil {
			return nil, err
		}
		f.pools = map[string]poolReply{}
		for _, p := range pools {
			f.pools[p.ID] = p
		}
	}
	machines := make([]view.Machine, len(workers))
	for i := range workers {
		machines[i] = f.machine(&workers[i], f.pools[workers[i].PoolID], f.reload).Machine
	}
	return machines, nil
}
