package engine

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/snapshot"
)

// TakeSnapshot reads all that a forecast needs of a cluster. It only lists.
func TakeSnapshot(ctx context.Context, config *rest.Config) (*snapshot.Snapshot, error) {
	c, err := cluster.Connect(config)
	if err != nil {
		return nil, err
	}
	taken := &snapshot.Snapshot{Cluster: c.Host}
	if taken.View, err = c.Read(ctx); err != nil {
		return nil, err
	}
	taken.Taken = time.Now().Truncate(time.Second)
	if taken.UpdateTime, err = runner.MeanUpdateTime(ctx, c); err != nil {
		return nil, err
	}
	return taken, nil
}
