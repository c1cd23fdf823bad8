package ibm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

func (c *cluster) findVPC(ctx context.Context, stated string) (resourceReply, error) {
	if stated == "" && len(c.VPCs) == 1 {
		stated = c.VPCs[0]
	}
	if slices.Contains(c.VPCs, stated) {
		return resourceReply{ID: stated}, nil
	}
	// The VPC may be in another resource group than its cluster.
	account := c.client
	account.group = ""
	vpcs, err := c.resources.read(ctx, account, query("/v2/vpc/getVPCs", "provider", vpcInfrastructure))
	if err != nil {
		return resourceReply{}, err
	}
	vpcs = slices.DeleteFunc(vpcs, func(vpc resourceReply) bool { return len(c.VPCs) > 0 && !slices.Contains(c.VPCs, vpc.ID) })
	return choice{field: "vpc", noun: "VPC", place: "cluster " + c.Name, offered: vpcs}.pick(stated)
}

func (c *cluster) subnets(ctx context.Context, vpc, zone string) (choice, error) {
	account := c.client
	account.group = ""
	subnets, err := c.resources.read(ctx, account, query("/v2/vpc/getSubnets", "provider", vpcInfrastructure, "vpc", vpc, "zone", zone))
	return choice{field: "zones[].subnet", noun: "subnet", place: "zone " + zone, offered: subnets}, err
}

// nameSubnet turns the subnet that a file names, for a zone that the pool has, into its id.
func (c *cluster) nameSubnet(ctx context.Context, vpc string, zone, have *pool.Zone) error {
	stated := pool.ValueOf(zone.Settings, subnetField)
	if stated == "" || stated == pool.ValueOf(have.Settings, subnetField) {
		return nil
	}
	subnets, err := c.subnets(ctx, vpc, zone.Name)
	if err != nil {
		return err
	}
	subnet, err := subnets.pick(stated)
	zone.Settings = withResource(zone.Settings, subnetField, subnet)
	return err
}

// findNetwork completes a zone that is to be added.
func (c *cluster) findNetwork(ctx context.Context, vpc string, zone v1alpha1.IBMZone, pools []*pool.Observed) (pool.Zone, error) {
	if c.classic() {
		zone, err := c.findVLANs(ctx, zone, pools)
		return zoneShape(zone), err
	}
	subnets, err := c.subnets(ctx, vpc, zone.Name)
	if err != nil {
		return pool.Zone{}, err
	}
	subnets.inUse = inUse(pools, zone.Name, func(z v1alpha1.IBMZone) string { return z.Subnet })
	subnet, err := subnets.pick(zone.Subnet)
	shape := zoneShape(zone)
	shape.Settings = withResource(shape.Settings, subnetField, subnet)
	return shape, err
}

func (c *cluster) findVLANs(ctx context.Context, zone v1alpha1.IBMZone, pools []*pool.Observed) (v1alpha1.IBMZone, error) {
	vlans, err := c.resources.read(ctx, c.client, path("v1", "datacenters", zone.Name, "vlans"))
	if err != nil {
		return zone, err
	}
	pick := func(kind string, of func(v1alpha1.IBMZone) string) (string, error) {
		offered := slices.DeleteFunc(slices.Clone(vlans), func(vlan resourceReply) bool { return vlan.Type != kind })
		vlan, err := choice{"zones[]." + kind + "VLAN", kind + " VLAN", "zone " + zone.Name, offered, inUse(pools, zone.Name, of)}.pick(of(zone))
		return vlan.ID, err
	}
	public := func(z v1alpha1.IBMZone) string { return z.PublicVLAN }
	// Nodes get a public address only if the file asks for one, or names no VLAN in a cluster whose nodes have them.
	exposed := zone.PublicVLAN != "" || zone.PrivateVLAN == "" && len(inUse(pools, "", public)) > 0
	if zone.PrivateVLAN, err = pick("private", func(z v1alpha1.IBMZone) string { return z.PrivateVLAN }); err == nil && exposed {
		zone.PublicVLAN, err = pick("public", public)
	}
	return zone, err
}

// inUse returns the networks of one kind that the cluster's pools have in a zone, or in any for "".
func inUse(pools []*pool.Observed, zone string, network func(v1alpha1.IBMZone) string) []string {
	var ids []string
	for _, p := range pools {
		for _, z := range p.Spec.IBM.Zones {
			if id := network(z); id != "" && (zone == "" || z.Name == zone) && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// choice is the networks among which a field chooses.
type choice struct {
	field, noun, place string
	offered            []resourceReply
	inUse              []string
}

// pick returns the one that is stated by name or id; else the one that the cluster uses there;
// else the only one.
func (c choice) pick(stated string) (resourceReply, error) {
	if stated == "" && len(c.inUse) == 1 {
		stated = c.inUse[0]
	}
	matches := slices.DeleteFunc(slices.Clone(c.offered), func(r resourceReply) bool { return stated != "" && r.ID != stated && r.Name != stated })
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(c.offered) == 0:
		return resourceReply{}, fmt.Errorf("spec.ibm.%s: %s has no %s; create one first", c.field, c.place, c.noun)
	case len(matches) == 0:
		return resourceReply{}, fmt.Errorf("spec.ibm.%s: %s has no %s %q; use one of %s", c.field, c.place, c.noun, stated, list(c.offered))
	}
	return resourceReply{}, fmt.Errorf("spec.ibm.%s: %s has %d %ss that fit; name one of %s", c.field, c.place, len(matches), c.noun, list(matches))
}

func list(resources []resourceReply) string {
	names := make([]string, len(resources))
	for i, r := range resources {
		names[i] = pool.Setting{Value: r.ID, Alias: r.Name}.String()
	}
	return strings.Join(names, ", ")
}

// withResource sets a field to a resource's id.
func withResource(settings []pool.Setting, field string, r resourceReply) []pool.Setting {
	i := slices.IndexFunc(settings, func(s pool.Setting) bool { return s.Field == field })
	if i < 0 {
		i, settings = len(settings), append(settings, pool.Setting{Field: field, Fixed: pool.NewPool})
	}
	settings[i].Value, settings[i].Alias = r.ID, r.Name
	return settings
}
