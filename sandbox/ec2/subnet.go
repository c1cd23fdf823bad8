package ec2

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const vpcID = "vpc-0a1b2c3d4e5f60718"

type subnet struct {
	id, zone string
	tags     map[string]string
}

// Zones names the region's zones.
func (c *Cloud) Zones() []string {
	return []string{c.Region() + "a", c.Region() + "b", c.Region() + "c"}
}

// zoneID numbers the zones out of step with their letters, as AWS does for each account.
func (c *Cloud) zoneID(zone string) string {
	words := strings.Split(c.Region(), "-")
	for i := 1; i < len(words); i++ {
		words[i] = words[i][:1]
	}
	return fmt.Sprintf("%s-az%d", strings.Join(words, ""), (slices.Index(c.Zones(), zone)+1)%3+1)
}

// AddSubnet adds a subnet to a zone, and returns its id.
func (c *Cloud) AddSubnet(zone string, tags map[string]string) string {
	id := newID("subnet")
	c.locked(func() { c.subnets = append(c.subnets, subnet{id, zone, maps.Clone(tags)}) })
	return id
}

// Subnet returns the id of a zone's first subnet.
func (c *Cloud) Subnet(zone string) (id string) {
	c.locked(func() {
		if at := slices.IndexFunc(c.subnets, func(s subnet) bool { return s.zone == zone }); at >= 0 {
			id = c.subnets[at].id
		}
	})
	return id
}

// ZoneOf returns the zone of a subnet, if there is such a subnet.
func (c *Cloud) ZoneOf(subnetID string) (zone string, found bool) {
	var refused *Error
	c.locked(func() { zone, refused = c.zoneOf(subnetID) })
	return zone, refused == nil
}

func (c *Cloud) zoneOf(subnetID string) (string, *Error) {
	if at := slices.IndexFunc(c.subnets, func(s subnet) bool { return s.id == subnetID }); at >= 0 {
		return c.subnets[at].zone, nil
	}
	return "", refusal("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", subnetID)
}

func (s subnetXML) attributes() attributes {
	return attributes{
		"subnet-id": {s.ID}, "vpc-id": {s.VPC}, "state": {s.State}, "owner-id": {s.Owner}, "cidr-block": {s.CIDR},
		"availability-zone": {s.Zone}, "availability-zone-id": {s.ZoneID},
	}.tagged(s.Tags)
}

func (c *Cloud) describeSubnets(r *request) work {
	ids, wanted, p := r.list("SubnetId"), r.filters(subnetXML{}.attributes()), c.paging(r, 5)
	list := func() (all []subnetXML, _ *Error) {
		for _, id := range ids {
			if _, refused := c.zoneOf(id); refused != nil {
				return nil, refused
			}
		}
		for i, s := range c.subnets {
			if len(ids) == 0 || slices.Contains(ids, s.id) {
				all = append(all, subnetXML{s.id, "available", vpcID, accountID, fmt.Sprintf("10.0.%d.0/24", i), s.zone, c.zoneID(s.zone), tagsXML(s.tags)})
			}
		}
		return all, nil
	}
	return func() (reply, *Error) {
		page, next, refused := turn(c, p, list)
		return &subnetsReply{Subnets: filtered(page, wanted), Next: next}, refused
	}
}
