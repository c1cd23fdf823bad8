package ibmcloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// PoolSpec describes a pool that is there from the start.
type PoolSpec struct {
	Name, Flavor string
	// ID is random by default.
	ID          string
	SizePerZone int
	// Zones each take their first subnet, or their first VLANs.
	Zones  []string
	Labels map[string]string
	// Taints maps a key to "value:Effect".
	Taints map[string]string
	// Outdated puts the workers one patch behind.
	Outdated bool
}

// AddPool makes a pool whose workers are deployed at once. It adds nothing to Counts.
func (c *Cluster) AddPool(ctx context.Context, spec PoolSpec) error {
	var workers []*worker
	var refused *refusal
	c.cloud.locked(func() {
		draft := Pool{Name: spec.Name, Flavor: spec.Flavor, SizePerZone: spec.SizePerZone, Labels: spec.Labels, Taints: spec.Taints}
		for _, zone := range spec.Zones {
			draft.Zones = append(draft.Zones, c.defaultZone(zone))
		}
		var p *Pool
		if p, refused = c.admitPool(draft); refused != nil {
			return
		}
		p.ID = cmp.Or(spec.ID, p.ID)
		running := c.target()
		if spec.Outdated {
			running.patch--
		}
		for _, zone := range p.Zones {
			for range p.SizePerZone {
				w := c.newWorker(p, zone.Name, running)
				w.listed = true
				w.deployed()
				workers = append(workers, w)
			}
		}
	})
	err := refused.asError()
	for _, w := range workers {
		err = errors.Join(err, w.register(ctx, true), w.offerGPUs(ctx))
	}
	if err != nil {
		return fmt.Errorf("add pool %s: %w", spec.Name, err)
	}
	return nil
}

func (c *Cluster) defaultZone(name string) Zone {
	first := func(kind string) string {
		n, _ := find(c.networks, func(n network) bool { return n.zone == name && n.kind == kind })
		return n.id
	}
	return Zone{Name: name, Subnet: first(""), PrivateVLAN: first("private"), PublicVLAN: first("public")}
}

// AddSubnet adds a subnet to the cluster's VPC and returns its id.
func (c *Cluster) AddSubnet(zone, name string) (id string) {
	c.cloud.locked(func() {
		id = fmt.Sprintf("0717-%s-%04d", c.id, len(c.networks)+1)
		c.networks = append(c.networks, network{id: id, zone: zone, name: name})
	})
	return id
}

// AddVLAN adds a VLAN, "private" or "public", to a classic zone.
func (c *Cluster) AddVLAN(zone, id, kind string) {
	c.cloud.locked(func() { c.networks = append(c.networks, network{id: id, zone: zone, kind: kind}) })
}

// Pool returns a copy of the named pool, unless it is missing or removed.
func (c *Cluster) Pool(name string) (Pool, bool) {
	c.cloud.mu.Lock()
	defer c.cloud.mu.Unlock()
	p, refused := c.activePool(name)
	if refused != nil {
		return Pool{}, false
	}
	return p.clone(), true
}

// EditPool changes a pool as another user would, then brings its workers and Nodes into line.
func (c *Cluster) EditPool(name string, edit func(*Pool)) error {
	c.cloud.mu.Lock()
	defer c.cloud.mu.Unlock()
	p, refused := c.activePool(name)
	if refused != nil {
		return refused
	}
	edit(p)
	c.balance(p)
	c.propagate(p)
	return nil
}

// SetAutoscaled hands a pool's size to IBM's cluster autoscaler, or takes it back.
func (c *Cluster) SetAutoscaled(pool string, autoscaled bool) error {
	return c.EditPool(pool, func(p *Pool) { p.Autoscaled = autoscaled })
}

// Worker is a worker at one moment.
type Worker struct {
	ID, Zone string
	// Node is the name of its Node, which is its private address.
	Node string
	// State is the lifecycle state, such as "deployed".
	State    string
	Outdated bool
}

// Workers returns a pool's workers that are not yet deleted, listed or not, by id.
func (c *Cluster) Workers(pool string) []Worker {
	c.cloud.mu.Lock()
	defer c.cloud.mu.Unlock()
	var workers []Worker
	for _, w := range c.workers {
		if w.pool.Name == pool && w.state != stateDeleted {
			outdated := w.actual != c.target() || w.os != w.pool.OperatingSystem
			workers = append(workers, Worker{ID: w.id, Zone: w.zone, Node: w.address, State: w.state, Outdated: outdated})
		}
	}
	slices.SortFunc(workers, func(a, b Worker) int { return cmp.Compare(a.ID, b.ID) })
	return workers
}

// RemoveWorker removes one worker as another user would, which turns auto-rebalance off.
func (c *Cluster) RemoveWorker(id string) error {
	return c.withWorker(id, c.removeWorker)
}

// SetHealth sets a worker's health state, such as "critical". Its Node stays as it is.
func (c *Cluster) SetHealth(id, health string) error {
	return c.withWorker(id, func(w *worker) *refusal {
		w.health = health
		return nil
	})
}

func (c *Cluster) withWorker(id string, act func(*worker) *refusal) error {
	c.cloud.mu.Lock()
	defer c.cloud.mu.Unlock()
	w, refused := c.worker(id)
	if refused != nil {
		return refused
	}
	return act(w).asError()
}

// ReleasePatch leaves every worker a patch behind.
func (c *Cluster) ReleasePatch() {
	c.cloud.locked(func() { c.newestPatch++ })
}

// UpgradeMaster leaves every worker a minor version behind.
func (c *Cluster) UpgradeMaster() {
	c.cloud.locked(func() { c.master.minor++ })
}

// Quirks are the ways in which IBM's back end sometimes goes wrong.
type Quirks struct {
	// FailProvisioning is how many of the next new workers end in provision_failed.
	FailProvisioning int
	// FailReloads is how many of the next updates or reloads end in reloading_failed.
	FailReloads int
	// ZoneMessage shows in every zone of every pool. While it is set, no new worker appears.
	ZoneMessage string
	// StallOrder keeps one new worker provisioning while it is set: the first ever ordered for 1, and so on.
	StallOrder int
	// WithholdGPUs keeps GPUs from becoming allocatable while it is set, as a missing driver does.
	WithholdGPUs bool
	// DuplicateNodes leaves NotReady Nodes behind. A deleted worker's Node stays. A reloaded worker
	// gains a second one, named by its public address.
	DuplicateNodes bool
	// ReregisterNodes makes a reloaded worker come back as a new Node object of the same name.
	ReregisterNodes bool
}

// SetQuirks replaces the cluster's quirks.
func (c *Cluster) SetQuirks(quirks Quirks) {
	c.cloud.locked(func() { c.quirks = quirks })
}

// Counts are the things made and done in a cluster, apart from what AddPool made.
type Counts struct {
	// Pools, Zones and Workers count those created.
	Pools, Zones, Workers      int
	Updates, Reloads, Replaces int
	// Removed counts the workers deleted, but not the replaced ones.
	Removed int
}

// Counts returns the counts so far.
func (c *Cluster) Counts() (counts Counts) {
	c.cloud.locked(func() { counts = c.counts })
	return counts
}

// Undrained names the pods that were still on a worker when IBM was told to wipe or delete it,
// other than finished ones and those of DaemonSets.
func (c *Cluster) Undrained() (pods []string) {
	c.cloud.locked(func() { pods = slices.Clone(c.undrained) })
	return pods
}
