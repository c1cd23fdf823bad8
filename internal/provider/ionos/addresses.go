package ionos

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// resolveAddresses turns a spec's blocks into addresses, and checks that the pool can have them.
func (c *cluster) resolveAddresses(ctx context.Context, name string, spec *v1alpha1.PoolSpec, home item[datacenterProperties], pools []*pool.Observed) error {
	stated := spec.IONOS.PublicIPs
	if stated == nil {
		return nil
	}
	for _, pick := range stated.Blocks {
		block, err := find(ctx, c.blocks, "IP block", pick.Block)
		if err != nil {
			return err
		}
		ips := block.Properties.IPs
		if len(pick.Indexes) == 0 {
			stated.IPs = append(stated.IPs, ips...)
		}
		for _, index := range pick.Indexes {
			if int(index) >= len(ips) {
				return fmt.Errorf("block %s has no index %d; use 0 to %d", pick.Block, index, len(ips)-1)
			}
			stated.IPs = append(stated.IPs, ips[index])
		}
	}
	blocks, err := c.blocks(ctx)
	if err != nil {
		return fmt.Errorf("listing the IP blocks: %w", err)
	}
	for i, ip := range stated.IPs {
		at := slices.IndexFunc(blocks, func(b item[blockProperties]) bool { return slices.Contains(b.Properties.IPs, ip) })
		switch {
		case slices.Index(stated.IPs, ip) < i:
			return fmt.Errorf("%s is named twice; keep one", ip)
		case at < 0:
			return fmt.Errorf("%s is in none of your IP blocks; reserve a block in %s, and name that", ip, home.Properties.Location)
		case blocks[at].Properties.Location != home.Properties.Location:
			return fmt.Errorf("%s is reserved in %s, and datacenter %s lies in %s; use a block of that location",
				ip, blocks[at].Properties.Location, home.Properties.Name, home.Properties.Location)
		}
		if user := c.userOf(ip, blocks[at].Properties, name, pools); user != "" {
			return fmt.Errorf("%s is in use by %s; free it, or name other addresses", ip, user)
		}
	}
	most := spec.TotalSize()
	if spec.Autoscaling != nil {
		most = int(spec.Autoscaling.Max)
	}
	if len(stated.IPs) <= most {
		return fmt.Errorf("%d addresses are too few for %d nodes, as a rebuild takes one more; give at least %d", len(stated.IPs), most, most+1)
	}
	return nil
}

// userOf names whatever has an address, or is to get it, other than the named pool.
func (c *cluster) userOf(ip string, block blockProperties, name string, pools []*pool.Observed) string {
	own := ""
	for _, observed := range pools {
		holds := observed.Spec.IONOS.PublicIPs != nil && slices.Contains(observed.Spec.IONOS.PublicIPs.IPs, ip)
		switch {
		case holds && observed.Name == name:
			return ""
		case holds:
			return "pool " + observed.Name
		case observed.Name == name:
			own = observed.ID
		}
	}
	for other, want := range c.desired.Range {
		if other != name && slices.Contains(want.(properties).PublicIPs, ip) {
			return fmt.Sprintf("pool %s of these files", other)
		}
	}
	for _, consumer := range block.IPConsumers {
		switch {
		case consumer.IP != ip:
		case consumer.K8sNodePoolUUID == "":
			return "server " + cmp.Or(consumer.ServerName, consumer.ServerID)
		case consumer.K8sNodePoolUUID != own:
			return "node pool " + consumer.K8sNodePoolUUID
		}
	}
	return ""
}
