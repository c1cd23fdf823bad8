package ionoscloud

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// What every datacenter offers.
const (
	DefaultCPUFamily = "INTEL_ICELAKE"
	OtherCPUFamily   = "AMD_EPYC"
	MaxCores         = 62
	MaxRAM           = 230 << 10
)

// Datacenter is a virtual datacenter.
type Datacenter struct {
	ID, Name, Location string

	cloud *Cloud
	lans  []network
}

type network struct {
	name   string
	public bool
}

// AddDatacenter adds one at a location such as de/fra.
func (c *Cloud) AddDatacenter(name, location string) *Datacenter {
	d := &Datacenter{ID: newID(), Name: name, Location: location, cloud: c}
	c.locked(func() { c.datacenters = append(c.datacenters, d) })
	return d
}

// AddLAN adds a LAN and returns its id.
func (d *Datacenter) AddLAN(name string, public bool) (id int) {
	d.cloud.locked(func() {
		d.lans = append(d.lans, network{name, public})
		id = len(d.lans)
	})
	return id
}

func (c *Cloud) datacenter(id string) *Datacenter {
	return first(c.datacenters, func(d *Datacenter) bool { return d.ID == id })
}

// IPBlock is a set of reserved public addresses.
type IPBlock struct {
	ID, Name, Location string
	IPs                []string

	// servers names, by address, the servers outside Kubernetes that use one.
	servers map[string]string
}

// AddIPBlock reserves addresses, of the range that is set aside for benchmarks.
func (c *Cloud) AddIPBlock(name, location string, size int) *IPBlock {
	b := &IPBlock{ID: newID(), Name: name, Location: location, servers: map[string]string{}}
	c.locked(func() {
		for i := range size {
			b.IPs = append(b.IPs, netip.AddrFrom4([4]byte{198, 18, byte(len(c.blocks)), byte(i + 1)}).String())
		}
		c.blocks = append(c.blocks, b)
	})
	return b
}

// GiveToServer puts a reserved address on a server that is no node.
func (c *Cloud) GiveToServer(ip, server string) {
	c.locked(func() { c.blockOf(ip).servers[ip] = server })
}

func (c *Cloud) blockOf(ip string) *IPBlock {
	return first(c.blocks, func(b *IPBlock) bool { return slices.Contains(b.IPs, ip) })
}

// holderOf returns the pool that has an address, or nil.
func (c *Cloud) holderOf(ip string) *pool {
	for _, cluster := range c.clusters {
		if p := first(cluster.pools, func(p *pool) bool { return slices.Contains(p.PublicIPs, ip) }); p != nil {
			return p
		}
	}
	return nil
}

func newID() string { return string(uuid.NewUUID()) }

func first[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}
