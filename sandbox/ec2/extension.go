package ec2

import (
	"slices"
	"time"
)

const (
	// A block can be extended between these two times before its end.
	earliestExtension = 56 * day
	latestExtension   = time.Hour
	// An extension that is unpaid this long before the end fails.
	lastPayment = 35 * time.Minute
	// defaultHourlyCents prices an extension of a type and zone that have no Stock.
	defaultHourlyCents = 1180
)

type extensionQuote struct {
	block    *reservation
	duration time.Duration
	fee      string
}

type extension struct {
	extensionQuote
	offeringID string
	end        time.Time
	payment    payment
}

// SellOut gives the time after a block's end to another buyer, so that it cannot be extended.
func (c *Cloud) SellOut(reservationID string) {
	c.locked(func() { c.soldOut = append(c.soldOut, reservationID) })
}

func (c *Cloud) extensible(id string) (*reservation, *Error) {
	block, refused := c.find(id)
	if refused != nil {
		return nil, refused
	}
	now := c.now()
	state, left := block.state(now), block.end(now).Sub(now)
	switch {
	case !block.Block || state != active && state != scheduled:
		return nil, refusal(unpublishedCode, "Only a Capacity Block that is active or scheduled can be extended.")
	case slices.ContainsFunc(block.extensions, func(e extension) bool { return e.payment.status(now) == paymentPending }):
		return nil, refusal(unpublishedCode, "The Capacity Block has an extension whose payment is pending.")
	case left > earliestExtension || left < latestExtension:
		return nil, refusal(unpublishedCode, "A Capacity Block can be extended from 56 days to 1 hour before its end.")
	}
	return block, nil
}

func (c *Cloud) hourlyCents(block *reservation) int {
	for _, stock := range c.stock {
		if like := c.complete(Offering{InstanceType: stock.InstanceType, Zone: stock.Zone}); like.InstanceType == block.InstanceType && like.Zone == block.Zone {
			return stock.HourlyCents
		}
	}
	return defaultHourlyCents
}

func (c *Cloud) terms(offeringID string, q extensionQuote, end time.Time) extensionTermsXML {
	b := q.block
	return extensionTermsXML{offeringID, b.InstanceType, b.Count, b.Zone, c.zoneID(b.Zone), stamp(end.Add(-q.duration)), stamp(end), int(q.duration / time.Hour), q.fee, "USD"}
}

func (c *Cloud) describeExtensionOfferings(r *request) work {
	r.require("CapacityReservationId", "CapacityBlockExtensionDurationHours")
	id, duration, p := r.text("CapacityReservationId"), r.duration("CapacityBlockExtensionDurationHours"), c.paging(r, 1)
	list := func() ([]extensionOfferingXML, *Error) {
		if refused := c.spendSearch(); refused != nil {
			return nil, refused
		}
		block, refused := c.extensible(id)
		if refused != nil || slices.Contains(c.soldOut, id) {
			return nil, refused
		}
		offeringID, quote := newID("cbe"), extensionQuote{block, duration, price(c.hourlyCents(block), block.Count, duration)}
		c.extensions[offeringID] = quote
		return []extensionOfferingXML{{c.terms(offeringID, quote, block.end(c.now()).Add(duration)), stamp(block.Start), tenancy(block.Dedicated)}}, nil
	}
	return func() (reply, *Error) {
		page, next, refused := turn(c, p, list)
		return &extensionOfferingsReply{Offerings: page, Next: next}, refused
	}
}

func (c *Cloud) purchaseExtension(r *request) work {
	r.require("CapacityReservationId", "CapacityBlockExtensionOfferingId")
	id, offeringID := r.text("CapacityReservationId"), r.text("CapacityBlockExtensionOfferingId")
	return func() (reply, *Error) {
		block, refused := c.extensible(id)
		if refused != nil {
			return nil, refused
		}
		quote := c.extensions[offeringID]
		if quote.block != block || slices.Contains(c.soldOut, id) {
			return nil, refusal(unpublishedCode, "The extension offering %s is not available.", offeringID)
		}
		end := block.end(c.now())
		bought := extension{quote, offeringID, end.Add(quote.duration), c.charge(min(paymentLimit, end.Sub(c.now())-lastPayment))}
		block.extensions = append(block.extensions, bought)
		c.purchases = append(c.purchases, Purchase{ReservationID: id, OfferingID: offeringID, Fee: quote.fee, Extension: true})
		wire := c.renderExtension(bought)
		wire.Status = paymentPending
		return &extensionsReply{Extensions: []extensionXML{wire}}, nil
	}
}

func (c *Cloud) renderExtension(e extension) extensionXML {
	return extensionXML{e.block.ID, c.terms(e.offeringID, e.extensionQuote, e.end), e.payment.status(c.now()), stamp(e.payment.began)}
}

func (e extensionXML) attributes() attributes {
	return attributes{
		"availability-zone": {e.Zone}, "availability-zone-id": {e.ZoneID}, "capacity-block-extension-offering-id": {e.OfferingID},
		"capacity-block-extension-status": {e.Status}, "capacity-reservation-id": {e.ReservationID}, "instance-type": {e.InstanceType},
	}
}

func (c *Cloud) describeExtensionHistory(r *request) work {
	ids, wanted, p := r.list("CapacityReservationId"), r.filters(extensionXML{}.attributes()), c.paging(r, 1)
	list := func() (all []extensionXML, _ *Error) {
		picked, refused := c.pick(ids)
		for _, block := range picked {
			// AWS promises no order.
			for _, e := range slices.Backward(block.extensions) {
				if c.shows(e.payment.began) {
					all = append(all, c.renderExtension(e))
				}
			}
		}
		return all, refused
	}
	return func() (reply, *Error) {
		page, next, refused := turn(c, p, list)
		return &extensionsReply{Extensions: filtered(page, wanted), Next: next}, refused
	}
}
