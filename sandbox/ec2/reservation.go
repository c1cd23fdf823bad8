package ec2

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// sizeTag holds a block's size, since its counts are 0 unless it is active.
const sizeTag = "aws:ec2capacityreservation:incrementalRequestedQuantity"

// The states that a reservation passes through on the clock, after its payment's.
const (
	scheduled = "scheduled"
	active    = "active"
	expired   = "expired"
)

var reservationID = regexp.MustCompile(`^cr-[0-9a-f]{17}$`)

// Reservation is a Capacity Block, or an On-Demand Capacity Reservation.
type Reservation struct {
	// ID and Free are set by the stand-in.
	ID   string
	Free int

	Block bool
	// InstanceType, Count and Zone have the defaults of an Offering. Platform is Linux/UNIX by default.
	InstanceType string
	Count        int
	Zone         string
	Platform     string
	Dedicated    bool
	// Start is now by default. End is by default a day later for a block, and otherwise never.
	Start, End time.Time
	// State, if set in AddReservation, stays whatever the clock says.
	State string
	Tags  map[string]string
}

type reservation struct {
	// Reservation is as it was bought, before any extension.
	Reservation
	payment    payment
	extensions []extension
}

// AddReservation adds one that the account holds already, and returns its id.
func (c *Cloud) AddReservation(r Reservation) (id string) {
	c.locked(func() { id = c.hold(r).ID })
	return id
}

// Reservation returns a reservation as it is now, whether or not reads show it.
func (c *Cloud) Reservation(id string) (Reservation, bool) {
	all := c.Reservations()
	if at := slices.IndexFunc(all, func(r Reservation) bool { return r.ID == id }); at >= 0 {
		return all[at], true
	}
	return Reservation{}, false
}

// Reservations returns them all as they are now, the oldest first.
func (c *Cloud) Reservations() (all []Reservation) {
	c.locked(func() {
		for _, r := range c.reservations {
			now := r.Reservation
			now.State, now.End, now.Free, now.Tags = r.state(c.now()), r.end(c.now()), c.free(r), maps.Clone(r.Tags)
			all = append(all, now)
		}
	})
	return all
}

func (c *Cloud) hold(r Reservation) *reservation {
	r.ID, r.Tags, r.Platform = newID("cr"), maps.Clone(r.Tags), cmp.Or(r.Platform, "Linux/UNIX")
	r.InstanceType, r.Count, r.Zone = cmp.Or(r.InstanceType, defaultInstanceType), cmp.Or(r.Count, 1), cmp.Or(r.Zone, c.Zones()[0])
	if r.Start.IsZero() {
		r.Start = c.now()
	}
	if r.End.IsZero() && r.Block {
		r.End = r.Start.Add(day)
	}
	r.Start, r.End = r.Start.UTC().Truncate(time.Second), r.End.UTC().Truncate(time.Second)
	held := &reservation{Reservation: r}
	c.reservations = append(c.reservations, held)
	return held
}

// end moves with each extension, once that is paid.
func (r *reservation) end(now time.Time) time.Time {
	end := r.End
	for _, e := range r.extensions {
		if e.payment.status(now) == paymentSucceeded {
			end = e.end
		}
	}
	return end
}

func (r *reservation) state(now time.Time) string {
	switch paid := r.payment.status(now); {
	case r.State != "":
		return r.State
	case paid != paymentSucceeded:
		return paid
	case now.Before(r.Start):
		return scheduled
	case r.End.IsZero() || now.Before(r.end(now)):
		return active
	}
	return expired
}

func (c *Cloud) listed(r *reservation) bool {
	return c.shows(r.payment.began) && (!c.quirks.ForgetEnded || r.state(c.now()) != expired)
}

// find returns a reservation that reads show.
func (c *Cloud) find(id string) (*reservation, *Error) {
	if !reservationID.MatchString(id) {
		return nil, refusal("InvalidCapacityReservationId.Malformed", "The capacity reservation ID '%s' is malformed", id)
	}
	if at := slices.IndexFunc(c.reservations, func(r *reservation) bool { return r.ID == id && c.listed(r) }); at >= 0 {
		return c.reservations[at], nil
	}
	return nil, refusal("InvalidCapacityReservationId.NotFound", "The capacity reservation ID '%s' was not found", id)
}

// pick returns the reservations with some ids, or with no ids all that reads show.
func (c *Cloud) pick(ids []string) ([]*reservation, *Error) {
	for _, id := range ids {
		if _, refused := c.find(id); refused != nil {
			return nil, refused
		}
	}
	return slices.DeleteFunc(slices.Clone(c.reservations), func(r *reservation) bool {
		return !c.listed(r) || len(ids) > 0 && !slices.Contains(ids, r.ID)
	}), nil
}

// render leaves reservationType out of an ordinary reservation, as AWS's own sample does.
func (c *Cloud) render(r *reservation) reservationXML {
	wire := reservationXML{
		ID: r.ID, Owner: accountID, ARN: fmt.Sprintf("arn:aws:ec2:%s:%s:capacity-reservation/%s", c.Region(), accountID, r.ID),
		InstanceType: r.InstanceType, Platform: r.Platform, Zone: r.Zone, ZoneID: c.zoneID(r.Zone), Tenancy: tenancy(r.Dedicated),
		State: r.state(c.now()), Start: stamp(r.Start), End: stamp(r.end(c.now().Add(-c.config.Lag))), EndType: "limited", Match: "targeted",
		Created: stamp(cmp.Or(r.payment.began, r.Start)), Available: c.free(r), Tags: tagsXML(r.Tags),
	}
	if wire.State == active {
		wire.Total = r.Count
	}
	if r.End.IsZero() {
		wire.EndType = "unlimited"
	}
	if r.Block {
		wire.Type, wire.Tags = "capacity-block", append(wire.Tags, tagXML{sizeTag, strconv.Itoa(r.Count)})
	}
	return wire
}

func (r reservationXML) attributes() attributes {
	return attributes{
		"instance-type": {r.InstanceType}, "owner-id": {r.Owner}, "instance-platform": {r.Platform}, "availability-zone": {r.Zone},
		"tenancy": {r.Tenancy}, "state": {r.State}, "end-date-type": {r.EndType}, "instance-match-criteria": {r.Match},
	}.tagged(r.Tags)
}

func (c *Cloud) describeReservations(r *request) work {
	ids, wanted, p := r.list("CapacityReservationId"), r.filters(reservationXML{}.attributes()), c.paging(r, 1)
	list := func() (all []reservationXML, _ *Error) {
		picked, refused := c.pick(ids)
		for _, held := range picked {
			all = append(all, c.render(held))
		}
		return all, refused
	}
	return func() (reply, *Error) {
		page, next, refused := turn(c, p, list)
		return &reservationsReply{Reservations: filtered(page, wanted), Next: next}, refused
	}
}
