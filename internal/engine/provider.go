package engine

import (
	"context"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// OpenCluster returns a Pool's cluster at its provider, for the commands that only one provider has.
func (e *Engine) OpenCluster(ctx context.Context, p v1alpha1.Pool) (pool.Cluster, error) {
	sites, err := e.open(ctx, []v1alpha1.Pool{p})
	if err != nil {
		return nil, err
	}
	return sites[0].provider, nil
}
