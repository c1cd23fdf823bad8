package ibmcloud

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	ibmPrefix   = "ibm-cloud.kubernetes.io/"
	poolIDLabel = ibmPrefix + "worker-pool-id"
)

// Pool is a worker pool.
type Pool struct {
	ID, Name string
	// Flavor ends in ".encrypted" for a classic pool with disk encryption.
	Flavor      string
	SizePerZone int
	Zones       []Zone
	// Labels holds only the user's own.
	Labels map[string]string
	// Taints maps a key to "value:Effect".
	Taints map[string]string

	OperatingSystem, Entitlement, Isolation, SecondaryStorage string
	SecurityGroups                                            []string
	Autoscaled                                                bool

	removed bool
}

// Zone is a pool's place in one zone.
type Zone struct {
	Name                            string
	Subnet, PrivateVLAN, PublicVLAN string
	// Unbalanced is set while auto-rebalance is off.
	Unbalanced bool
}

func (p *Pool) clone() Pool {
	clone := *p
	clone.Zones, clone.SecurityGroups = slices.Clone(p.Zones), slices.Clone(p.SecurityGroups)
	clone.Labels, clone.Taints = maps.Clone(p.Labels), maps.Clone(p.Taints)
	return clone
}

func (p *Pool) zone(name string) *Zone {
	for i := range p.Zones {
		if p.Zones[i].Name == name {
			return &p.Zones[i]
		}
	}
	return nil
}

func (p *Pool) size() int {
	if p.removed {
		return 0
	}
	return p.SizePerZone * len(p.Zones)
}

// pool finds a pool by name or id. A removed pool is still found, until its name is used again.
func (c *Cluster) pool(nameOrID string) (*Pool, *refusal) {
	for _, p := range slices.Backward(c.pools) {
		if p.ID == nameOrID || p.Name == nameOrID {
			return p, nil
		}
	}
	return nil, unknownPool()
}

func (c *Cluster) activePool(nameOrID string) (*Pool, *refusal) {
	p, refused := c.pool(nameOrID)
	if refused != nil || p.removed {
		return nil, unknownPool()
	}
	return p, nil
}

func (c *Cluster) poolState(p *Pool) string {
	switch {
	case !p.removed:
		return "active"
	case slices.ContainsFunc(c.workers, func(w *worker) bool { return w.pool == p && w.state != stateDeleted }):
		return stateDeleting
	default:
		return stateDeleted
	}
}

// admitPool checks a new pool, fills in its defaults and records it.
func (c *Cluster) admitPool(draft Pool) (*Pool, *refusal) {
	if old, _ := c.pool(draft.Name); old != nil && c.poolState(old) != stateDeleted {
		return nil, poolNameTaken()
	}
	p := draft.clone()
	p.ID = c.id + "-" + rand.String(7)
	p.OperatingSystem = cmp.Or(p.OperatingSystem, c.operatingSystems()[0])
	p.Isolation = cmp.Or(p.Isolation, "public")
	if refused := cmp.Or(c.checkOptions(&p), checkLabels(p.Labels), checkTaints(p.Taints), c.checkZones(&p), c.checkSize(&Pool{}, &p)); refused != nil {
		return nil, refused
	}
	c.pools = append(c.pools, &p)
	return &p, nil
}

func (c *Cluster) createPool(draft Pool) (*Pool, *refusal) {
	p, refused := c.admitPool(draft)
	if refused != nil {
		return nil, refused
	}
	c.counts.Pools++
	c.counts.Zones += len(p.Zones)
	c.balance(p)
	return p, nil
}

// reshape applies a change to a pool's size or zones, if the result is within every limit.
func (c *Cluster) reshape(p *Pool, change func(*Pool)) *refusal {
	after := p.clone()
	change(&after)
	if refused := cmp.Or(c.checkZones(&after), c.checkSize(p, &after)); refused != nil {
		return refused
	}
	*p = after
	c.balance(p)
	return nil
}

func (c *Cluster) resize(p *Pool, size int) *refusal {
	if p.Autoscaled {
		return badRequest("The worker pool is autoscaled. Disable it in kube-system/iks-ca-configmap before you resize or rebalance it.")
	}
	return c.reshape(p, func(p *Pool) {
		p.SizePerZone = size
		for i := range p.Zones {
			p.Zones[i].Unbalanced = false
		}
	})
}

func (c *Cluster) addZone(p *Pool, zone Zone) *refusal {
	refused := c.reshape(p, func(p *Pool) { p.Zones = append(p.Zones, zone) })
	if refused == nil {
		c.counts.Zones++
	}
	return refused
}

func (c *Cluster) removeZone(p *Pool, name string) *refusal {
	if p.zone(name) == nil {
		return badRequest("The worker pool is not in zone '%s'.", name)
	}
	return c.reshape(p, func(p *Pool) {
		p.Zones = slices.DeleteFunc(p.Zones, func(z Zone) bool { return z.Name == name })
	})
}

func (c *Cluster) removePool(p *Pool) *refusal {
	return c.reshape(p, func(p *Pool) { p.removed = true })
}

// setLabels replaces every label of the user's. IBM's own may be sent back, but only unchanged.
func (c *Cluster) setLabels(p *Pool, labels map[string]string) *refusal {
	if labels[poolIDLabel] == p.ID {
		delete(labels, poolIDLabel)
	}
	if refused := checkLabels(labels); refused != nil {
		return refused
	}
	p.Labels = labels
	c.propagate(p)
	return nil
}

func (c *Cluster) setTaints(p *Pool, taints map[string]string) *refusal {
	if refused := checkTaints(taints); refused != nil {
		return refused
	}
	p.Taints = taints
	c.propagate(p)
	return nil
}

// balance makes and deletes workers until each zone has the pool's size.
func (c *Cluster) balance(p *Pool) {
	for _, name := range c.spec.Provider.zones() {
		want, zone := 0, p.zone(name)
		if zone != nil && !p.removed {
			want = p.SizePerZone
		}
		workers := c.staying(p, name)
		slices.SortFunc(workers, removalOrder)
		for _, w := range workers[:max(len(workers)-want, 0)] {
			c.counts.Removed++
			w.remove(nil)
		}
		for n := len(workers); n < want && !zone.Unbalanced; n++ {
			c.orderWorker(p, name, c.target())
		}
	}
}

// staying returns a zone's workers that are not on their way out.
func (c *Cluster) staying(p *Pool, zone string) []*worker {
	return slices.DeleteFunc(slices.Clone(c.workers), func(w *worker) bool {
		return w.pool != p || w.zone != zone || w.leaving()
	})
}

// removalOrder puts first the worker that a shrink takes first.
func removalOrder(a, b *worker) int {
	states := []string{stateProvisionFailed, stateReloadingFailed, stateProvisionPending, stateProvisioning, stateProvisioned,
		stateDeploying, stateReloading, stateReloadPending, stateDeployed}
	healths := []string{healthCritical, "warning", healthPending, "unsupported", healthNormal}
	return cmp.Or(
		cmp.Compare(slices.Index(states, a.state), slices.Index(states, b.state)),
		cmp.Compare(slices.Index(healths, a.health), slices.Index(healths, b.health)),
		cmp.Compare(a.actual.minor, b.actual.minor),
		cmp.Compare(a.actual.patch, b.actual.patch),
		strings.Compare(a.id, b.id),
	)
}
