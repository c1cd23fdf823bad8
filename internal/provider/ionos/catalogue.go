package ionos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
)

// catalogue finds a contract's things by name or id. It lists each kind once.
type catalogue struct {
	client      *client
	clusters    func(context.Context) ([]item[clusterProperties], error)
	datacenters func(context.Context) ([]item[datacenterProperties], error)
	blocks      func(context.Context) ([]item[blockProperties], error)
	lans        pool.Cache[string, []item[lanProperties]]
}

func newCatalogue(c *client) *catalogue {
	return &catalogue{
		client: c,
		clusters: listing[clusterProperties](c, func(ctx context.Context, _ int32) request {
			return raw(c.KubernetesApi.K8sGet(ctx).Depth(1).Execute)
		}),
		datacenters: listing[datacenterProperties](c, func(ctx context.Context, offset int32) request {
			return raw(c.DataCentersApi.DatacentersGet(ctx).Depth(1).Offset(offset).Limit(pageSize).Execute)
		}),
		blocks: listing[blockProperties](c, func(ctx context.Context, offset int32) request {
			return raw(c.IPBlocksApi.IpblocksGet(ctx).Depth(1).Offset(offset).Limit(pageSize).Execute)
		}),
	}
}

func listing[T any](c *client, from func(context.Context, int32) request) func(context.Context) ([]item[T], error) {
	return remember(func(ctx context.Context) ([]item[T], error) {
		return readAll[T](ctx, c, func(offset int32) request { return from(ctx, offset) })
	})
}

// remember keeps the first answer that is no error.
func remember[T any](ask func(context.Context) (T, error)) func(context.Context) (T, error) {
	var memory pool.Cache[struct{}, T]
	return func(ctx context.Context) (T, error) {
		return memory.Get(struct{}{}, func() (T, error) { return ask(ctx) })
	}
}

func (c *catalogue) findLAN(ctx context.Context, datacenterID, ref string) (item[lanProperties], error) {
	lans := func(ctx context.Context) ([]item[lanProperties], error) {
		return c.lans.Get(datacenterID, func() ([]item[lanProperties], error) {
			return readAll[lanProperties](ctx, c.client, func(offset int32) request {
				return raw(c.client.LANsApi.DatacentersLansGet(ctx, datacenterID).Depth(1).Offset(offset).Limit(pageSize).Execute)
			})
		})
	}
	return find(ctx, lans, "LAN", ref)
}

// find returns the item with an id, or else the only one of that name.
func find[T interface{ title() string }](ctx context.Context, list func(context.Context) ([]item[T], error), kind, ref string) (found item[T], _ error) {
	all, err := list(ctx)
	if err != nil {
		return found, fmt.Errorf("looking for %s %q: %w", kind, ref, err)
	}
	var matches []item[T]
	for _, candidate := range all {
		if strings.EqualFold(candidate.ID, ref) {
			return candidate, nil
		}
		if candidate.Properties.title() == ref {
			matches = append(matches, candidate)
		}
	}
	show := func(items []item[T]) string {
		var shown []string
		for _, i := range items {
			shown = append(shown, fmt.Sprintf("%s (%s)", i.Properties.title(), i.ID))
		}
		return enumerate(shown)
	}
	switch len(matches) {
	case 0:
		return found, fmt.Errorf("there is no %s %q; there are: %s", kind, ref, show(all))
	case 1:
		return matches[0], nil
	}
	return found, fmt.Errorf("%d %ss are named %q; use the id of one: %s", len(matches), kind, ref, show(matches))
}

// enumerate lists the first few of some texts.
func enumerate(texts []string) string {
	const shown = 20
	if len(texts) > shown {
		texts = append(slices.Clone(texts[:shown]), fmt.Sprintf("and %d more", len(texts)-shown))
	}
	return cmp.Or(strings.Join(texts, ", "), none)
}
