package ibmcloud

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	stateProvisionPending = "provision_pending"
	stateProvisioning     = "provisioning"
	stateProvisioned      = "provisioned"
	stateDeploying        = "deploying"
	stateDeployed         = "deployed"
	stateReloadPending    = "reload_pending"
	stateReloading        = "reloading"
	stateDeleting         = "deleting"
	stateDeleted          = "deleted"
	stateProvisionFailed  = "provision_failed"
	stateReloadingFailed  = "reloading_failed"

	healthNormal   = "normal"
	healthPending  = "pending"
	healthCritical = "critical"
)

type worker struct {
	cluster           *Cluster
	pool              *Pool
	id, zone, address string
	flavor            flavor

	listed                 bool
	state, health, message string
	operation              string
	actual, desired        version
	os                     string

	// stop ends the worker's current job, and waits for it.
	stop func()

	// nodeMu orders the writes of the pool's labels and taints to the Node, and guards given.
	nodeMu sync.Mutex
	// given is the pool as the Node last got it, or nil while there is no Node.
	given *Pool
}

func (c *Cluster) newWorker(p *Pool, zone string, desired version) *worker {
	const hostsPerSubnet, subnetsPerNetwork = 250, 4
	serial := len(c.workers)
	subnet := c.spec.Network*subnetsPerNetwork + serial/hostsPerSubnet
	w := &worker{
		cluster: c, pool: p, zone: zone, desired: desired, state: stateProvisionPending, stop: func() {},
		id:      fmt.Sprintf("kube-%s-%.11s-%.7s-%04d%04x", c.id, plain(c.spec.Name), plain(p.Name), c.spec.Network, serial+1),
		address: fmt.Sprintf("10.%d.%d.%d", 94+subnet/256, subnet%256, 4+serial%hostsPerSubnet),
	}
	w.flavor, _ = c.spec.Provider.flavor(p.Flavor)
	c.workers = append(c.workers, w)
	return w
}

func plain(name string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "", ".", "").Replace(name))
}

func (c *Cluster) worker(id string) (*worker, *refusal) {
	w, found := find(c.workers, func(w *worker) bool { return w.id == id && w.listed && w.state != stateDeleted })
	if !found {
		return nil, unknownWorker()
	}
	return w, nil
}

func (w *worker) leaving() bool { return w.state == stateDeleting || w.state == stateDeleted }

func (w *worker) checkIdle() *refusal {
	if w.operation != "" || w.state != stateDeployed && !strings.HasSuffix(w.state, "_failed") {
		return unpublished(http.StatusConflict, "The worker node has an operation in progress. Wait for it to complete.")
	}
	return nil
}

func (w *worker) deployed() {
	w.state, w.health, w.message, w.operation = stateDeployed, healthNormal, "", ""
	w.actual, w.os = w.desired, w.pool.OperatingSystem
}

// step is one part of a job. It runs outside the lock.
type step = func(context.Context) error

// begin gives the worker a new job, which starts once the one before has been stopped.
func (w *worker) begin(steps ...step) {
	ctx, cancel := context.WithCancel(w.cluster.cloud.ctx)
	stopPrevious, done := w.stop, make(chan struct{})
	w.stop = func() { cancel(); <-done }
	w.cluster.cloud.background(ctx, func(ctx context.Context) error {
		defer close(done)
		stopPrevious()
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return fmt.Errorf("worker %s: %w", w.id, err)
			}
		}
		return nil
	})
}

// change makes a change of state, unless the worker has been told to leave since the job began.
func (w *worker) change(apply func()) step {
	return func(context.Context) error {
		w.cluster.cloud.locked(func() {
			if !w.leaving() {
				apply()
			}
		})
		return nil
	}
}

func (w *worker) enter(state, health string) step {
	return w.change(func() { w.state, w.health = state, health })
}

func (w *worker) fail(state, message string) step {
	return w.change(func() { w.state, w.health, w.message, w.operation = state, healthCritical, message, "" })
}

func pause(d time.Duration) step {
	return func(ctx context.Context) error { return sleep(ctx, d) }
}

// while waits as long as a quirk holds.
func (w *worker) while(holds func(Quirks) bool) step {
	return func(ctx context.Context) error {
		for {
			var held bool
			w.cluster.cloud.locked(func() { held = holds(w.cluster.quirks) })
			if !held {
				return nil
			}
			if err := sleep(ctx, 10*time.Millisecond); err != nil {
				return err
			}
		}
	}
}

// comeUp is how both provisioning and a reload end.
func (w *worker) comeUp() []step {
	delays := w.cluster.cloud.config.Delays
	return []step{
		w.enter(stateDeploying, healthPending), pause(delays.Deploy), w.boot, w.change(w.deployed),
		pause(delays.GPU), w.while(func(q Quirks) bool { return q.WithholdGPUs }), w.offerGPUs,
	}
}

func (c *Cluster) orderWorker(p *Pool, zone string, desired version) {
	c.counts.Workers++
	w, order, delays := c.newWorker(p, zone, desired), c.counts.Workers, c.cloud.config.Delays
	steps := []step{
		pause(delays.Listing), w.while(func(q Quirks) bool { return q.ZoneMessage != "" }), w.change(func() { w.listed = true }),
		pause(delays.Pending), w.enter(stateProvisioning, ""), pause(delays.Provision),
		w.while(func(q Quirks) bool { return q.StallOrder == order }),
	}
	if c.quirks.FailProvisioning > 0 {
		c.quirks.FailProvisioning--
		w.begin(append(steps, w.fail(stateProvisionFailed, "The zone has no capacity for the flavor."))...)
		return
	}
	steps = append(steps, w.enter(stateProvisioned, ""), func(ctx context.Context) error { return w.register(ctx, false) })
	w.begin(append(steps, w.comeUp()...)...)
}

// reload wipes a worker in place. An update is a reload that also takes the master's minor version.
// It starts at once: IBM's own queue for updates is left out, so that it cannot hide a client's excess.
func (c *Cluster) reload(w *worker, update bool) *refusal {
	if c.spec.Provider == VPC && (update || !w.flavor.bareMetal) {
		return badRequest("The action is not supported for this VPC worker node. Replace it instead.")
	}
	if refused := w.checkIdle(); refused != nil {
		return refused
	}
	if update {
		c.counts.Updates++
		w.operation, w.desired = "updating", c.target()
	} else {
		c.counts.Reloads++
		w.operation, w.desired = stateReloading, c.patched(w.desired)
	}
	delays := c.cloud.config.Delays
	steps := []step{
		w.noteUndrained, pause(delays.Listing), w.enter(stateReloadPending, w.health), pause(delays.Pending),
		w.enter(stateReloading, healthPending), w.powerOff, pause(delays.Reload),
	}
	if c.quirks.FailReloads > 0 {
		c.quirks.FailReloads--
		w.begin(append(steps, w.fail(stateReloadingFailed, "The operating system could not be reloaded."))...)
		return nil
	}
	if c.quirks.DuplicateNodes {
		steps = append(steps, w.registerDuplicate)
	}
	if c.quirks.ReregisterNodes {
		steps = append(steps, w.removeNode)
	}
	steps = append(steps, func(ctx context.Context) error { return w.register(ctx, false) })
	w.begin(append(steps, w.comeUp()...)...)
	return nil
}

// replace deletes a worker. Its successor is the work of auto-rebalance, so there may be none.
func (c *Cluster) replace(w *worker, update bool) *refusal {
	if refused := w.checkIdle(); refused != nil {
		return refused
	}
	c.counts.Replaces++
	desired := c.patched(w.desired)
	if update {
		desired = c.target()
	}
	w.remove(func() {
		p := w.pool
		if zone := p.zone(w.zone); zone != nil && !zone.Unbalanced && !p.removed && len(c.staying(p, w.zone)) < p.SizePerZone {
			c.orderWorker(p, w.zone, desired)
		}
	})
	return nil
}

func (c *Cluster) removeWorker(w *worker) *refusal {
	if w.leaving() {
		return w.checkIdle()
	}
	c.counts.Removed++
	for i := range w.pool.Zones {
		w.pool.Zones[i].Unbalanced = true
	}
	w.remove(nil)
	return nil
}

// remove deletes the worker, whatever runs on it, and then calls afterwards under the lock.
func (w *worker) remove(afterwards func()) {
	w.state, w.operation = stateDeleting, stateDeleting
	leave := w.removeNode
	if w.cluster.quirks.DuplicateNodes {
		leave = w.powerOff
	}
	w.begin(w.noteUndrained, pause(w.cluster.cloud.config.Delays.Delete), leave, func(context.Context) error {
		w.cluster.cloud.locked(func() {
			w.state, w.health, w.operation = stateDeleted, "", ""
			if afterwards != nil {
				afterwards()
			}
		})
		return nil
	})
}
