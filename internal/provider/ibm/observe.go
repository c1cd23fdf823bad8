package ibm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

const encryptedSuffix = ".encrypted"

// inventory is one reading of a cluster's pools and workers.
type inventory struct {
	pools          []poolReply
	workers        []workerReply
	classicPools   []classicPoolReply
	classicWorkers []classicWorkerReply
}

// Observe implements pool.Cluster.
func (c *cluster) Observe(ctx context.Context) ([]*pool.Observed, error) {
	var in inventory
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { in.pools, err = c.listPools(ctx); return err })
	group.Go(func() (err error) { in.workers, err = c.listWorkers(ctx); return err })
	if c.classic() {
		group.Go(func() (err error) {
			in.classicPools, err = read[[]classicPoolReply](ctx, c.client, path("v1", "clusters", c.ID, "workerpools"))
			return err
		})
		group.Go(func() (err error) {
			in.classicWorkers, err = read[[]classicWorkerReply](ctx, c.client, path("v1", "clusters", c.ID, "workers"))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("reading cluster %s: %w", c.Name, err)
	}
	return c.observed(in), nil
}

func (c *cluster) listPools(ctx context.Context) ([]poolReply, error) {
	route := "/v2/vpc/getWorkerPools"
	if c.classic() {
		route = "/v2/getWorkerPools"
	}
	return read[[]poolReply](ctx, c.client, query(route, "cluster", c.ID))
}

func (c *cluster) listWorkers(ctx context.Context) ([]workerReply, error) {
	route := "/v2/vpc/getWorkers"
	if c.classic() {
		route = "/v2/classic/getWorkers"
	}
	workers, err := read[[]workerReply](ctx, c.client, query(route, "cluster", c.ID, "showDeleted", "false"))
	return slices.DeleteFunc(workers, func(w workerReply) bool { return w.Lifecycle.ActualState == stateDeleted }), err
}

func (c *cluster) observed(in inventory) []*pool.Observed {
	slices.SortFunc(in.workers, removalOrder)
	addresses := map[string]string{}
	for _, w := range in.classicWorkers {
		addresses[w.ID] = w.PrivateIP
	}
	var pools []*pool.Observed
	for _, reply := range in.pools {
		var classic classicPoolReply
		if i := slices.IndexFunc(in.classicPools, func(p classicPoolReply) bool { return p.ID == reply.ID }); i >= 0 {
			classic = in.classicPools[i]
		}
		o := c.observedPool(reply, classic)
		for i := range in.workers {
			if w := &in.workers[i]; w.PoolID == reply.ID {
				machine := c.machine(w, reply, false)
				machine.Address = cmp.Or(addresses[w.ID], machine.Address)
				o.Machines = append(o.Machines, machine)
			}
		}
		// IBM goes on listing a pool that is gone.
		if !o.Deleting || len(o.Machines) > 0 || reply.Lifecycle.ActualState == stateDeleting {
			pools = append(pools, o)
		}
	}
	slices.SortStableFunc(pools, func(a, b *pool.Observed) int { return strings.Compare(a.Name, b.Name) })
	return pools
}

func (c *cluster) observedPool(reply poolReply, classic classicPoolReply) *pool.Observed {
	spec := v1alpha1.PoolSpec{
		Labels: pool.WithoutKeys(reply.Labels, reserved), Taints: pool.SpecTaints(parseTaints(reply.Taints)),
		DeletionProtection: reply.Labels[protectionLabel] != "", IBM: c.export(reply, classic),
	}
	o := &pool.Observed{
		Shape: shapeOf(reply.Name, &spec), ID: reply.ID, MachineType: spec.IBM.Flavor, Spec: spec,
		Selector: map[string]string{poolIDLabel: reply.ID}, Deleting: reply.Lifecycle.leaving(),
	}
	if reportAbsences(o); reply.unbalanced() {
		o.NoBackfill = "auto-rebalance is off; apply turns it on"
	}
	if reply.Autoscaled {
		o.Autoscaler = "IBM's cluster autoscaler sizes the pool; to take that back, disable the pool in kube-system/iks-ca-configmap"
	}
	for _, zone := range reply.Zones {
		for _, message := range zone.Messages {
			// The time in front changes with every retry of IBM's, though nothing else does.
			if _, text, stamped := strings.Cut(message, "] "); stamped && strings.HasPrefix(message, "[") {
				message = text
			}
			o.Messages = append(o.Messages, fmt.Sprintf("IBM says of %s: %s", zone.ID, strings.TrimSuffix(message, ".")))
		}
	}
	o.Messages = slices.Compact(o.Messages)
	return o
}

func (p *poolReply) unbalanced() bool {
	return slices.ContainsFunc(p.Zones, func(z zoneReply) bool { return z.Autobalance != nil && !*z.Autobalance })
}

// export returns every create option that IBM reports.
func (c *cluster) export(reply poolReply, classic classicPoolReply) *v1alpha1.IBMPool {
	spec := &v1alpha1.IBMPool{
		Cluster: c.Name, ResourceGroup: c.ResourceGroup, Flavor: reply.Flavor, SizePerZone: new(int32(reply.PerZone)),
		OperatingSystem: reply.OperatingSystem, VPC: reply.VPC, SecondaryStorage: reply.SecondaryStorage.Name,
	}
	// The other values name the licence that comes with the workers, which create does not take.
	if entitlement := cmp.Or(classic.Entitlement, reply.License); entitlement == "cloud_pak" || entitlement == "ocp_entitled" {
		spec.Entitlement = entitlement
	}
	if c.classic() {
		flavor, encrypted := strings.CutSuffix(reply.Flavor, encryptedSuffix)
		spec.Flavor, spec.DiskEncryption, spec.Isolation = flavor, &encrypted, reply.Isolation
	}
	for _, z := range reply.Zones {
		zone := v1alpha1.IBMZone{Name: z.ID}
		for _, subnet := range z.Subnets {
			if subnet.Primary || zone.Subnet == "" {
				zone.Subnet = subnet.ID
			}
		}
		if i := slices.IndexFunc(classic.Zones, func(cz classicZone) bool { return cz.ID == z.ID }); i >= 0 {
			zone = v1alpha1.IBMZone{Name: z.ID, PrivateVLAN: classic.Zones[i].PrivateVLAN, PublicVLAN: classic.Zones[i].PublicVLAN}
		}
		spec.Zones = append(spec.Zones, zone)
	}
	return spec
}
