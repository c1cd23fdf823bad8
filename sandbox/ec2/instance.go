package ec2

import (
	"slices"
	"time"
)

// reclaimLead is how long before a block's end AWS terminates its instances.
const reclaimLead = 30 * time.Minute

// Launch asks for one instance. It is a Go call, as the product launches none itself.
type Launch struct {
	InstanceType, Subnet string
	// ReservationID is empty for ordinary On-Demand capacity.
	ReservationID string
	// CapacityBlock is the market type, which must be set for a block and for nothing else.
	CapacityBlock bool
}

type instance struct {
	id         string
	in         *reservation
	terminated time.Time
}

// Launch returns the id of a new instance. Its error is an *Error.
func (c *Cloud) Launch(l Launch) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in, refused := c.admit(l)
	if refused != nil {
		return "", refused
	}
	launched := &instance{id: newID("i"), in: in}
	c.instances = append(c.instances, launched)
	return launched.id, nil
}

func (c *Cloud) admit(l Launch) (*reservation, *Error) {
	zone, refused := c.zoneOf(l.Subnet)
	switch {
	case refused != nil:
		return nil, refused
	case l.ReservationID == "" && l.CapacityBlock:
		return nil, invalidValue("The market type capacity-block needs a Capacity Reservation to target.")
	case l.ReservationID == "":
		return nil, nil
	}
	r, refused := c.find(l.ReservationID)
	if refused != nil {
		return nil, refused
	}
	switch state := r.state(c.now()); {
	case r.Block != l.CapacityBlock:
		return nil, invalidValue("The market type (purchasing) option is not valid.")
	case r.InstanceType != l.InstanceType || r.Zone != zone:
		return nil, invalidValue("The instance's type or Availability Zone does not match Capacity Reservation %s.", r.ID)
	case state == scheduled || state == paymentPending:
		return nil, refusal("InvalidCapacityReservationState.PendingActivation", "Capacity Reservation %s is not active yet.", r.ID)
	case state != active || r.reclaiming(c.now()):
		return nil, refusal(unpublishedCode, "Capacity Reservation %s can no longer be launched into.", r.ID)
	case c.free(r) == 0:
		return nil, refusal("ReservationCapacityExceeded", "Capacity Reservation %s does not have sufficient available capacity for this request.", r.ID)
	}
	return r, nil
}

// Terminate ends an instance, if it is running. Its slot is free after Config.SlotRelease.
func (c *Cloud) Terminate(id string) {
	c.locked(func() {
		if i := c.running(id); i != nil {
			i.terminated = c.now()
		}
	})
}

// Running reports whether an instance has been terminated neither by its owner nor by AWS.
func (c *Cloud) Running(id string) (running bool) {
	c.locked(func() { running = c.running(id) != nil })
	return running
}

// Reclaimed returns the instances that AWS terminated because their block was ending.
func (c *Cloud) Reclaimed() (ids []string) {
	c.locked(func() {
		for _, i := range c.instances {
			if i.terminated.IsZero() && i.in.reclaiming(c.now()) {
				ids = append(ids, i.id)
			}
		}
	})
	return ids
}

func (c *Cloud) running(id string) *instance {
	at := slices.IndexFunc(c.instances, func(i *instance) bool { return i.id == id })
	if at < 0 || !c.instances[at].terminated.IsZero() || c.instances[at].in.reclaiming(c.now()) {
		return nil
	}
	return c.instances[at]
}

func (r *reservation) reclaiming(now time.Time) bool {
	return r != nil && r.Block && !now.Before(r.end(now).Add(-reclaimLead))
}

func (c *Cloud) free(r *reservation) int {
	if r.state(c.now()) != active {
		return 0
	}
	free := r.Count
	for _, i := range c.instances {
		if i.in == r && (i.terminated.IsZero() || c.now().Before(i.terminated.Add(c.config.SlotRelease))) {
			free--
		}
	}
	return free
}
