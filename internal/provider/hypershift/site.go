package hypershift

import (
	"context"
	"fmt"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hypershift/capacityblock"
)

// Blocks says where a pool gets its capacity. It searches for no offerings.
func (p *Provider) Blocks(ctx context.Context, stated *v1alpha1.Pool, kubeconfig pool.Kubeconfig) (capacityblock.Site, error) {
	opened, err := p.Open(ctx, stated, kubeconfig)
	if err != nil {
		return capacityblock.Site{}, err
	}
	c := opened.(*cluster)
	all, err := c.Observe(ctx)
	if err != nil {
		return capacityblock.Site{}, err
	}
	observed := pool.Find(all, stated.ProviderPoolName()).UnlessDeleting()
	if observed == nil {
		if stated, err = c.withDefaults(stated); err != nil {
			return capacityblock.Site{}, err
		}
	}
	return c.site(ctx, stated, observed)
}

func (c *cluster) buyer(ctx context.Context) (*capacityblock.Buyer, error) {
	account, err := c.accounts.EC2(ctx, c.hosted.Spec.Platform.AWS.Region)
	if err != nil {
		return nil, err
	}
	return capacityblock.NewBuyer(account, c.management.Kube, c.namespace), nil
}

// site describes a pool as EC2 sees it. A pool that does not exist has its defaults filled in.
func (c *cluster) site(ctx context.Context, p *v1alpha1.Pool, observed *pool.Observed) (site capacityblock.Site, err error) {
	name, h := p.ProviderPoolName(), overlay(p.Spec.HyperShift, observed)
	if site.Buyer, err = c.buyer(ctx); err != nil {
		return site, err
	}
	need, err := c.needs.Get(name, func() (capacityblock.Need, error) { return c.lookUpNeed(ctx, site.Buyer.Account, h, observed) })
	if err != nil {
		return site, err
	}
	order := &site.Order
	order.Cluster, order.Pool, order.Zone, order.Tenancy = c.name, name, need.Zone, need.Tenancy
	order.InstanceType, order.Count = h.InstanceType, p.Spec.TotalSize()
	if h.CapacityReservation != nil {
		site.ReservationID = h.CapacityReservation.ID
	}
	block := h.CapacityBlock
	if block == nil {
		return site, nil
	}
	order.Request, order.Duration, order.Platform, order.Tags = block.Request, block.Duration.Duration, block.Platform, block.Tags
	if block.StartAfter != nil {
		order.StartAfter = block.StartAfter.Time
	}
	if block.EndBefore != nil {
		order.EndBefore = block.EndBefore.Time
	}
	if order.MaxFee, err = capacityblock.ParseMoney(block.MaxFee, block.Currency); err != nil {
		return site, fmt.Errorf("spec.hypershift.capacityBlock.maxFee: %w", err)
	}
	return site, nil
}

// lookUpNeed finds the zone and the tenancy that a pool's instances launch with.
func (c *cluster) lookUpNeed(ctx context.Context, account *capacityblock.Account, h *v1alpha1.HyperShiftPool, observed *pool.Observed) (need capacityblock.Need, err error) {
	need.InstanceType = h.InstanceType
	network := capacityblock.Subnet{ID: h.Subnet, Filters: map[string][]string{}}
	if observed != nil {
		n, err := c.getNodePool(ctx, observed.Name)
		if err != nil {
			return need, err
		}
		need.Tenancy = n.Spec.Platform.AWS.Placement.Tenancy
		for _, filter := range n.Spec.Platform.AWS.Subnet.Filters {
			network.Filters[filter.Name] = filter.Values
		}
	}
	need.Zone, err = account.ZoneOf(ctx, network)
	return need, err
}
