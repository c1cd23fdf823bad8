package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/claim"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// Connection reaches one cluster, at its provider and at its API server.
type Connection struct {
	pool.Info
	provider pool.Cluster
	// Runner is set by connect, and so are the readings that need its Cluster.
	runner.Runner
	// shared is set if several goroutines get the same readings.
	shared bool

	observe func(context.Context) ([]*pool.Observed, error)
	read    func(context.Context) (*view.View, error)
	// Claims and Records return values that other goroutines may be reading too.
	Claims  func(context.Context) (map[string]claim.Claim, error)
	Records func(context.Context) ([]*runner.Record, error)
	// watch follows the cluster. Its current view is nil while the watch is broken.
	watch func(context.Context) (current func() *view.View, stop func(), err error)

	connecting sync.Mutex
}

// connectionTo returns a new connection, unless the Engine is shared.
func (e *Engine) connectionTo(opened pool.Cluster) *Connection {
	c := &Connection{Info: opened.Info(), Runner: runner.Runner{Clock: e.Clock}, provider: opened, shared: e.shared(), observe: batched(e, e.pollEvery(), opened.Observe)}
	if e.shared() {
		known, _ := e.connections.LoadOrStore(c.Info, c)
		return known.(*Connection)
	}
	return c
}

// connect finds the API server. Every context that a Pool names must be its cluster's.
func (c *Connection) connect(ctx context.Context, e *Engine, byContext map[string]pool.Cluster) error {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	if c.Cluster != nil {
		return nil
	}
	if e.shared() {
		byContext = map[string]pool.Cluster{"": c.provider}
	}
	var kube *cluster.Cluster
	for _, name := range slices.Sorted(maps.Keys(byContext)) {
		config, err := byContext[name].Connect(ctx)
		if err != nil {
			return err
		}
		if kube, err = cluster.Connect(config); err != nil {
			return err
		}
	}
	kube.MachineID = c.provider.MachineID
	c.Cluster, c.read = kube, batched(e, e.pollEvery(), kube.Read)
	c.Claims = batched(e, e.pollEvery()/4, func(ctx context.Context) (map[string]claim.Claim, error) { return claim.List(ctx, kube, c.ID) })
	c.Records = batched(e, e.pollEvery()/4, func(ctx context.Context) ([]*runner.Record, error) { return runner.Records(ctx, kube) })
	if c.watch = c.watchAlone; e.shared() {
		c.watch = (&sharedWatch{kube: kube, clock: e.Clock, life: e.pollEvery() / 2}).join
	}
	return nil
}

func batched[T any](e *Engine, gap time.Duration, read func(context.Context) (T, error)) func(context.Context) (T, error) {
	if !e.shared() {
		return read
	}
	return (&batch[T]{clock: e.Clock, read: read, gap: gap}).get
}

func (c *Connection) watchAlone(ctx context.Context) (func() *view.View, func(), error) {
	watch, err := c.Cluster.Watch(ctx)
	if err != nil {
		return nil, nil, err
	}
	return func() *view.View {
		if current, _ := watch.Current(); !current {
			return nil
		}
		watch.Sync()
		return watch.View
	}, watch.Stop, nil
}

// Connect returns the connection to the one cluster that some pools are in.
func (e *Engine) Connect(ctx context.Context, pools ...v1alpha1.Pool) (*Connection, error) {
	sites, err := e.connect(ctx, pools)
	if err != nil {
		return nil, err
	}
	if len(sites) != 1 {
		return nil, fmt.Errorf("the pools are in %d clusters, and a rollout is of one; pass only the files of that one", len(sites))
	}
	return sites[0].Connection, nil
}
