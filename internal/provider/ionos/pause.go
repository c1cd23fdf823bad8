package ionos

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// suspend pauses a resource, and is busy until Crossplane has taken note. A lower count in the
// resource would not do: IONOS would then choose the node, and not drain it.
func (c *cluster) suspend(ctx context.Context, name string) error {
	noted := false
	err := c.management.edit(ctx, name, func(r *resource, draft *unstructured.Unstructured) error {
		if r.paused() && !r.suspended() {
			return fmt.Errorf("someone has paused NodePool %s; remove its annotation %s first", name, pausedKey)
		}
		noted = r.paused() && r.synced().Reason == "ReconcilePaused"
		draft.SetAnnotations(labels.Merge(r.Annotations, map[string]string{pausedKey: "true", pausedByUs: "true"}))
		return nil
	})
	if err == nil && !noted {
		return pool.Busy("Crossplane to pause NodePool " + name)
	}
	return err
}

func unpause(r *resource, draft *unstructured.Unstructured) {
	if r.suspended() {
		draft.SetAnnotations(withoutKeys(r.Annotations, pausedKey, pausedByUs))
	}
}

// resume ends our pause, if there is one, with the count that the pool has come to.
func (c *cluster) resume(ctx context.Context, poolID, name string) error {
	if r, err := get[resource](ctx, c.management, nodePools, name); err != nil || !r.suspended() {
		return err
	}
	live, err := c.readPool(ctx, poolID)
	if err != nil {
		return err
	}
	return c.editResource(ctx, name, live, v1alpha1.PoolSpec{}, func(p properties) (properties, error) { return p, nil })
}

// ownerOf returns the name of a pool's resource, or "".
func (c *cluster) ownerOf(ctx context.Context, poolID string) (string, error) {
	if c.management == nil {
		return "", nil
	}
	resources, err := c.management.resources(ctx)
	if at := slices.IndexFunc(resources, func(r *resource) bool { return r.Annotations[externalName] == poolID }); at >= 0 {
		return resources[at].Name, nil
	}
	return "", err
}
