package ionos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	sdk "github.com/ionos-cloud/sdk-go/v6"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
)

// Apply implements pool.Cluster. One write does all that can be done before any node is removed.
func (c *cluster) Apply(ctx context.Context, step pool.Step, desired pool.Desired, observed *pool.Observed, _ progress.Sink) error {
	switch {
	case step.Kind == pool.Create:
		return c.create(ctx, desired)
	case resourceName(observed) != "" && (step.Kind == pool.Delete || step.Kind == releaseOwner):
		return c.deleteResource(ctx, observed, step.Kind == releaseOwner)
	case step.Kind == pool.Delete:
		return c.delete(ctx, observed.ID)
	case observed.ID == "":
		return pool.Busy(observed.Waiting)
	}
	live, err := c.idle(ctx, observed.ID)
	if err != nil {
		return err
	}
	want := c.desired.get(desired.Name)
	shrinking, err := c.outnumbers(ctx, live, targetCount(live.Properties, want))
	switch {
	case err != nil:
		return err
	case step.Kind == pool.Resize && shrinking:
		return c.shrink(ctx, live, step.Drains, want, observed)
	}
	change := func(now properties) (properties, error) {
		return noting(now, merge(now, propertiesOf(desired.Name, &observed.Spec), want, shrinking), step)
	}
	if desired.Pool.Spec.IONOS.ThroughCrossplane() {
		return c.writeResource(ctx, live, desired.Pool, observed, change)
	}
	next, err := change(live.Properties)
	if err != nil {
		return err
	}
	return c.put(ctx, live, next)
}

// idle reads a pool that can take a write now.
func (c *cluster) idle(ctx context.Context, id string) (livePool, error) {
	live, err := c.readPool(ctx, id)
	if err != nil {
		return live, err
	}
	if s := c.writes.judge(live); s.busy != "" {
		return live, pool.Busy(s.busy)
	}
	return live, nil
}

// outnumbers reports whether a lower count would have IONOS remove a node of its own choice.
func (c *cluster) outnumbers(ctx context.Context, live livePool, count int32) (bool, error) {
	if count >= live.Properties.NodeCount {
		return false, nil
	}
	nodes, err := c.readNodes(ctx, live.ID)
	return countStaying(nodes) > count, err
}

// shrink deletes one drained node, once the autoscaler's bounds allow for all of them to go.
func (c *cluster) shrink(ctx context.Context, live livePool, drained []string, want properties, observed *pool.Observed) error {
	if len(drained) == 0 {
		return pool.Busy("pool " + observed.Name + " to list its nodes")
	}
	next := live.Properties
	if next.Bounds = want.Bounds; want.Bounds.on() {
		next.Bounds.Max = next.NodeCount
	}
	if now := live.Properties.Bounds; now.on() && (!want.Bounds.on() || now.Min > targetCount(next, want)) {
		return c.put(ctx, live, next)
	}
	return c.deleteNode(ctx, live.ID, drained[0], resourceName(observed))
}

// deleteNode first pauses the pool's resource, if it has one, as Crossplane would grow the pool back.
func (c *cluster) deleteNode(ctx context.Context, poolID, nodeID, resource string) error {
	if resource != "" {
		if err := c.suspend(ctx, resource); err != nil {
			return err
		}
	}
	return c.write(ctx, poolID, nil, c.client.KubernetesApi.K8sNodepoolsNodesDelete(ctx, c.ID, poolID, nodeID).Execute)
}

func (c *cluster) put(ctx context.Context, live livePool, next properties) error {
	body := sdk.KubernetesNodePoolForPut{Properties: changeable(next, live.Properties)}
	return c.write(ctx, live.ID, &next, raw(c.client.KubernetesApi.K8sNodepoolsPut(ctx, c.ID, live.ID).KubernetesNodePool(body).Execute))
}

func (c *cluster) delete(ctx context.Context, id string) error {
	if c.writes.recent(id) {
		if _, err := c.idle(ctx, id); err != nil {
			return unlessGone(err)
		}
	}
	return unlessGone(c.write(ctx, id, nil, c.client.KubernetesApi.K8sNodepoolsDelete(ctx, c.ID, id).Execute))
}

func unlessGone(err error) error {
	if hasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// write sends a change to a pool once. IONOS refuses a write to a locked pool as it does a wrong
// one, and may not show the lock yet, so a refusal counts only if the pool then stays at rest.
func (c *cluster) write(ctx context.Context, id string, sent *properties, call request) error {
	err := c.client.send(ctx, call)
	if err != nil {
		sent = nil
	}
	if c.writes.note(id, sent); !hasStatus(err, http.StatusUnprocessableEntity) && !hasStatus(err, http.StatusConflict) {
		return err
	}
	if err := c.checkActive(ctx); err != nil {
		return err
	}
	var first livePool
	for lingering := true; lingering; {
		lingering = c.writes.recent(id)
		live, unread := c.readPool(ctx, id)
		if first.ID == "" {
			first = live
		}
		if phase := phaseOf(live.Metadata.State); unread == nil && (phase == working || phase == leaving || live.Metadata != first.Metadata) {
			return pool.Busy(fmt.Sprintf("pool %s, which is %s", live.Properties.Name, live.Metadata.State))
		}
		if unread != nil || pool.Sleep(ctx, 2*c.config.Backoff) != nil {
			break
		}
	}
	return err
}

// checkActive says why the cluster takes no writes, if it does not.
func (c *cluster) checkActive(ctx context.Context) error {
	now, err := read[item[clusterProperties]](ctx, c.client, raw(c.client.KubernetesApi.K8sFindByClusterId(ctx, c.ID).Execute))
	state := now.Metadata.State
	switch phase := phaseOf(state); {
	case err != nil || phase == resting:
		return err
	case phase == working:
		return pool.Busy(fmt.Sprintf("cluster %s, which is %s", c.name(), state))
	}
	return fmt.Errorf("cluster %s is %s, and takes changes only while ACTIVE; mend it at IONOS first", c.name(), state)
}

// create looks the name up first: IONOS has no idempotency key, and may allow a name twice.
func (c *cluster) create(ctx context.Context, desired pool.Desired) error {
	want := c.desired.get(desired.Name)
	if c.writes.recent(want.Name) {
		return pool.Busy("pool " + want.Name + " to show whether it was created")
	}
	if err := c.checkActive(ctx); err != nil {
		return err
	}
	pools, err := c.readPools(ctx)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(pools, func(p livePool) bool { return p.Properties.Name == want.Name }):
		return pool.Busy("pool " + want.Name + " to be listed")
	case desired.Pool.Spec.IONOS.ThroughCrossplane():
		return c.createResource(ctx, desired.Pool, want, "")
	}
	err = c.client.send(ctx, c.creation(ctx, want))
	if errors.Is(err, pool.ErrTransient) {
		c.writes.note(want.Name, nil)
	}
	return err
}
