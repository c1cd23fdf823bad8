package ionos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// Updates implements pool.Cluster.
func (c *cluster) Updates(_ context.Context, pools []*pool.Observed, _ string) (pool.Updates, error) {
	for _, observed := range pools {
		if frozen := detailsOf(observed).frozen; frozen != "" {
			return pool.Updates{}, fmt.Errorf("pool %s: %s", observed.Name, frozen)
		}
	}
	return pool.Updates{Operation: rollout.Operation{Name: "replace", Expect: rollout.ExpectReplace, Destroys: true}, Updater: &updater{cluster: c}}, nil
}

// updater replaces drained nodes. A machine's group is its pool's id.
type updater struct {
	*cluster
	// turns lines up the operations on each pool, which IONOS locks for the length of one.
	turns pool.Cache[string, chan struct{}]
}

// operation is one change to a pool, with the way to tell that it is over.
type operation struct {
	done func(livePool) (bool, error)
	send func(live livePool, resource string) error
}

// run returns once an operation is over. It sends it only to a pool at rest that does not show it.
func (u *updater) run(ctx context.Context, poolID string, op operation) error {
	turn, _ := u.turns.Get(poolID, func() (chan struct{}, error) { return make(chan struct{}, 1), nil })
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	resource, err := u.ownerOf(ctx, poolID)
	if err != nil {
		return err
	}
	for accepted, failures := false, 0; ; {
		over, err := u.advance(ctx, poolID, resource, op, &accepted)
		_, busy := errors.AsType[*pool.BusyError](err)
		switch {
		case errors.Is(err, pool.ErrTransient) && (accepted || failures < pool.MaxTries):
			failures++
		case err != nil && !busy:
			return err
		case over && resource != "":
			return u.resume(ctx, poolID, resource)
		case over:
			return nil
		}
		if err := pool.Sleep(ctx, 8*u.config.Backoff); err != nil {
			return err
		}
	}
}

func (u *updater) advance(ctx context.Context, poolID, resource string, op operation, accepted *bool) (over bool, _ error) {
	live, err := u.idle(ctx, poolID)
	if err != nil {
		return false, err
	}
	failure := u.writes.judge(live).failure
	if *accepted && failure != "" {
		return false, fmt.Errorf("pool %s: %s", live.Properties.Name, failure)
	}
	if over, err = op.done(live); over || err != nil || *accepted {
		return over, err
	}
	err = op.send(live, resource)
	*accepted = err == nil
	return false, err
}

// remove runs an operation that ends with a drained node gone.
func (u *updater) remove(ctx context.Context, request runner.NodeUpdate, send func(resource string) error) error {
	poolID, id := request.Member.Group, request.Member.Machine
	if request.Resumed {
		u.writes.note(poolID, nil)
	}
	return u.run(ctx, poolID, operation{
		done: func(livePool) (bool, error) {
			nodes, err := u.readNodes(ctx, poolID)
			at := slices.IndexFunc(nodes, func(n liveNode) bool { return n.ID == id })
			if at >= 0 && goes(nodes[at]) {
				return false, pool.Busy("node " + id + " to go")
			}
			return err == nil && at < 0, err
		},
		send: func(_ livePool, resource string) error {
			// The wait for the pool can be long.
			if err := request.Confirm(ctx); err != nil {
				return err
			}
			return send(resource)
		},
	})
}

// Update implements runner.Updater.
func (u *updater) Update(ctx context.Context, request runner.NodeUpdate) error {
	poolID, id := request.Member.Group, request.Member.Machine
	return u.remove(ctx, request, func(string) error {
		return u.write(ctx, poolID, nil, u.client.KubernetesApi.K8sNodepoolsNodesReplacePost(ctx, u.ID, poolID, id).Execute)
	})
}

// Retire implements runner.Surger.
func (u *updater) Retire(ctx context.Context, request runner.NodeUpdate) error {
	return u.remove(ctx, request, func(resource string) error {
		return u.deleteNode(ctx, request.Member.Group, request.Member.Machine, resource)
	})
}

// Grow implements runner.Surger.
func (u *updater) Grow(ctx context.Context, poolID string, size int) error {
	grown := func(p properties) properties {
		p.NodeCount = max(p.NodeCount, int32(size))
		return p
	}
	return u.run(ctx, poolID, operation{
		done: func(live livePool) (bool, error) { return int(live.Properties.NodeCount) >= size, nil },
		send: func(live livePool, resource string) error {
			if resource != "" {
				return u.editResource(ctx, resource, live, v1alpha1.PoolSpec{}, func(p properties) (properties, error) { return grown(p), nil })
			}
			return u.put(ctx, live, grown(live.Properties))
		},
	})
}
