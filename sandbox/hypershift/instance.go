package hypershift

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/machine"
)

// stage is how far a machine has come.
type stage int

const (
	ordered stage = iota
	launched
	registered
	labelled
	running
	// draining and upgrading are the stages of an upgrade in place.
	draining
	upgrading
	failed
	terminating
)

// instance is a Machine with its EC2 instance and its Node.
type instance struct {
	name, id, node, address string
	set                     *set
	template
	stage stage
	// due is when the stage may end.
	due      time.Time
	deleting bool
	// trouble is EC2's last refusal to launch it.
	trouble     string
	annotations map[string]string
	// labels gathers the pool's. HyperShift adds to those of a Machine, and never takes one off.
	labels map[string]string
	status written
}

func (m *instance) available() bool {
	return !m.deleting && m.stage >= registered && m.stage < upgrading
}

func (m *instance) enter(next stage, lasting time.Duration) {
	m.stage, m.due = next, time.Now().Add(lasting)
}

// order creates a Machine.
func (c *Cluster) order(ctx context.Context, p *pool, s *set) error {
	m := &instance{name: s.name + "-" + utilrand.String(5), set: s, template: s.template, labels: map[string]string{}}
	_, err := c.create(ctx, "Machine", object{
		"name": m.name, "finalizers": []string{finalizer}, "annotations": object{poolKey: c.config.Namespace + "/" + p.name},
		"ownerReferences": []object{{"apiVersion": machineGroup + "/" + c.machineAPI, "kind": "MachineSet", "name": s.name, "uid": s.uid}},
	}, c.machineSpec(p, s, "AWSMachine", m.name))
	if err == nil {
		p.machines = append(p.machines, m)
		c.counts.Created++
		c.counts.Peak = max(c.counts.Peak, len(p.machines))
	}
	return err
}

// remove deletes a Machine that its set or its pool no longer wants.
func (c *Cluster) remove(ctx context.Context, m *instance) error {
	if m.deleting {
		return nil
	}
	if err := c.delete(ctx, "Machine", m.name); err != nil {
		return err
	}
	c.counts.Removed++
	return c.noteDeletion(ctx, m)
}

func (c *Cluster) noteDeletion(ctx context.Context, m *instance) error {
	m.deleting = true
	pods, err := c.tenantsOf(ctx, m)
	for _, pod := range pods {
		c.undrained = append(c.undrained, pod.Namespace+"/"+pod.Name)
	}
	return err
}

// advance takes a machine through the stages that are due, and writes its status.
func (c *Cluster) advance(ctx context.Context, p *pool, m *instance) error {
	maps.Copy(m.labels, p.accepted.Spec.NodeLabels)
	if i := slices.IndexFunc(c.listed.machines.Items, func(o metav1.PartialObjectMetadata) bool { return o.Name == m.name }); i >= 0 {
		listed := &c.listed.machines.Items[i]
		if m.annotations = listed.Annotations; listed.DeletionTimestamp != nil && !m.deleting {
			c.counts.Deleted++
			if err := c.noteDeletion(ctx, m); err != nil {
				return err
			}
		}
	}
	for before := stage(-1); m.stage != before && !time.Now().Before(m.due); {
		before = m.stage
		if m.stage == terminating {
			return c.terminate(ctx, p, m)
		}
		if err := c.step(ctx, p, m); err != nil {
			return err
		}
	}
	status := c.machineStatus(m)
	return m.status.update(status, func() error { return c.patchStatus(ctx, "Machine", m.name, status) })
}

func (c *Cluster) step(ctx context.Context, p *pool, m *instance) (err error) {
	delays, next, lasting := c.config.Delays, m.stage, time.Duration(0)
	switch _, undrained := m.annotations[skipDrain]; {
	case m.deleting:
		if !undrained && m.stage != failed {
			if empty, err := c.drain(ctx, m); !empty {
				return err
			}
		}
		next, lasting = terminating, delays.Terminate
	case m.stage == failed:
	case m.stage == ordered:
		c.launch(m)
		return nil
	case !c.config.EC2.Running(m.id):
		if next = failed; m.node != "" {
			err = machine.PowerOff(ctx, c.config.Hosted.Client, m.node)
		}
	case m.stage == launched:
		next, lasting, err = registered, delays.Sync, c.register(ctx, p, m)
	case m.stage == registered:
		next, lasting, err = labelled, delays.GPU, c.label(ctx, p, m)
	case m.stage == labelled:
		next, err = running, c.offerGPUs(ctx, m)
	default:
		return c.upgradeInPlace(ctx, p, m)
	}
	if err == nil {
		m.enter(next, lasting)
	}
	return err
}

// launch is tried for as long as EC2 refuses it.
func (c *Cluster) launch(m *instance) {
	placement := m.Placement
	// HyperShift takes an id with no market type for a Capacity Block's.
	block := placement.CapacityReservation.ID != "" && cmp.Or(placement.MarketType, placement.CapacityReservation.MarketType) != "OnDemand"
	id, err := c.config.EC2.Launch(ec2.Launch{InstanceType: m.InstanceType, Subnet: m.Subnet.ID, ReservationID: placement.CapacityReservation.ID, CapacityBlock: block})
	if err == nil {
		m.id, m.trouble = id, ""
		if m.enter(launched, c.config.Delays.Boot); c.doomed {
			c.config.EC2.Terminate(id)
		}
	} else if trouble := "failed to run instance: " + err.Error(); trouble != m.trouble {
		m.trouble, c.refusals = trouble, append(c.refusals, err.Error())
	}
}

func (c *Cluster) terminate(ctx context.Context, p *pool, m *instance) error {
	if m.node != "" {
		if err := machine.Remove(ctx, c.config.Hosted.Client, m.node); err != nil {
			return err
		}
	}
	c.config.EC2.Terminate(m.id)
	p.machines = slices.DeleteFunc(p.machines, func(other *instance) bool { return other == m })
	return c.setFinalizers(ctx, "Machine", m.name)
}
