package ionos

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// entry is one pool: at IONOS, as a NodePool resource, or both.
type entry struct {
	// name is the pool's, with the start of its id if a Pool means another pool by that name.
	name     string
	live     *livePool
	resource *resource
	// shared is set if another pool has the same name at IONOS.
	shared bool
}

func (e *entry) id() string {
	if e.live == nil {
		return ""
	}
	return e.live.ID
}

func (e *entry) deleting() bool {
	if r := e.resource; r != nil && r.DeletionTimestamp != nil && !r.orphans() {
		return true
	}
	return e.live != nil && phaseOf(e.live.Metadata.State) == leaving
}

// list returns the cluster's pools in order of name, those that stay before those that go.
func (c *cluster) list(ctx context.Context) ([]*entry, error) {
	entries, err := c.readEntries(ctx)
	return c.arranged(entries), err
}

func (c *cluster) readEntries(ctx context.Context) (entries []*entry, err error) {
	// Resources come first, so that a pool is never older than what Crossplane says of it.
	var resources []*resource
	if c.management != nil {
		if resources, err = c.management.resources(ctx); err != nil {
			return nil, err
		}
	}
	pools, err := c.readPools(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading cluster %s: %w", c.name(), err)
	}
	for i := range pools {
		entries = append(entries, &entry{name: pools[i].Properties.Name, live: &pools[i]})
	}
	for _, r := range resources {
		if r.Spec.ForProvider.ClusterConfig.ClusterID != c.ID {
			continue
		}
		if err := c.catchUp(ctx, r, pools); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(entries, func(e *entry) bool { return e.resource == nil && r.owns(e.live) }); at >= 0 {
			entries[at].resource = r
		} else {
			entries = append(entries, &entry{name: r.Spec.ForProvider.Name, resource: r})
		}
	}
	return entries, nil
}

// arranged returns copies, named as the Pools that are known by now mean them.
func (c *cluster) arranged(read []*entry) []*entry {
	entries := make([]*entry, len(read))
	for i, e := range read {
		entries[i] = new(*e)
	}
	c.tellApart(entries)
	goes := map[bool]int{true: 1}
	slices.SortStableFunc(entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(goes[a.deleting()], goes[b.deleting()]))
	})
	return entries
}

// tellApart leaves a shared name to the pool that a Pool names by id.
func (c *cluster) tellApart(entries []*entry) {
	byName := map[string][]*entry{}
	for _, e := range entries {
		byName[e.name] = append(byName[e.name], e)
	}
	meant := func(e *entry) bool { return e.live != nil && c.statedIDs.get(e.id()) }
	for _, twins := range byName {
		for _, e := range twins {
			e.shared = slices.ContainsFunc(twins, func(other *entry) bool { return other != e && !other.deleting() })
			if !meant(e) && (c.namesakes.get(e.id()) || slices.ContainsFunc(twins, meant)) {
				e.name = fmt.Sprintf("%s~%.8s", e.name, e.id())
			}
		}
	}
}

// catchUp reads a resource's marks again if Crossplane may have created its pool since it was listed.
// That pool would otherwise pass for one that nothing owns.
func (c *cluster) catchUp(ctx context.Context, r *resource, pools []livePool) error {
	namesake := func(p livePool) bool { return p.Properties.Name == r.Spec.ForProvider.Name && !r.owns(&p) }
	if r.Annotations[externalName] != "" || !slices.ContainsFunc(pools, namesake) {
		return nil
	}
	now, err := get[resource](ctx, c.management, nodePools, r.Name)
	if apierrors.IsNotFound(err) {
		return nil
	}
	r.Annotations = now.Annotations
	return err
}

// identify refuses a Pool unless its name picks the pool that it means, or none.
func (c *cluster) identify(ctx context.Context, p *v1alpha1.Pool) error {
	entries, err := c.firstList(ctx)
	if err != nil {
		return err
	}
	name, spec := p.ProviderPoolName(), p.Spec.IONOS
	var matches []string
	for _, e := range c.arranged(entries) {
		byID, byResource := spec.ID != "" && e.id() == spec.ID, e.resource != nil && e.resource.Name == resourceOf(spec).Name
		switch {
		case (byID || byResource) && e.name != name:
			return fmt.Errorf("it is named %s at IONOS, and no pool can be renamed; keep that name, or describe a new pool with spec.replaces: %[1]s", e.name)
		case spec.ID != "" && !byID && e.live != nil && e.live.Properties.Name == name:
			c.namesakes.set(e.id(), true)
			continue
		case e.name != name || e.deleting():
			continue
		case spec.ID != "" && !byID:
			return fmt.Errorf("NodePool %s is yet to create a pool of that name, which will not have the id %s; remove ionos.id", e.resource.Name, spec.ID)
		case e.resource != nil && !spec.ThroughCrossplane():
			return fmt.Errorf("NodePool %s owns it, and Crossplane would undo what the API is told; set ionos.via: Crossplane", e.resource.Name)
		case e.resource != nil && resourceOf(spec).Name != "" && !byResource:
			return fmt.Errorf("NodePool %s owns it, and not %s; name that one, or give this pool another name", e.resource.Name, resourceOf(spec).Name)
		}
		matches = append(matches, cmp.Or(e.id(), "one that Crossplane is yet to create"))
	}
	if len(matches) > 1 {
		return fmt.Errorf("%d pools of cluster %s have that name; set ionos.id to one of: %s", len(matches), c.name(), enumerate(matches))
	}
	return nil
}
