package ec2

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// paymentLimit is how long AWS tries to collect a fee.
const paymentLimit = 12 * time.Hour

var offeringID = regexp.MustCompile(`^cb-[0-9a-f]{17}$`)

// Purchase is one line on the account's bill.
type Purchase struct {
	ReservationID, OfferingID string
	Fee                       string
	Extension                 bool
}

// Purchases returns all that was bought, whether or not reads show it and the payment went through.
func (c *Cloud) Purchases() (purchases []Purchase) {
	c.locked(func() { purchases = slices.Clone(c.purchases) })
	return purchases
}

// payment is the collection of one fee.
type payment struct {
	began, settles time.Time
	fails          bool
}

func (c *Cloud) charge(limit time.Duration) payment {
	if c.quirks.FailPayments || c.config.Payment > limit {
		return payment{c.now(), c.now().Add(limit), true}
	}
	return payment{c.now(), c.now().Add(c.config.Payment), false}
}

// The states of a payment.
const (
	paymentPending   = "payment-pending"
	paymentFailed    = "payment-failed"
	paymentSucceeded = "payment-succeeded"
)

func (p payment) status(now time.Time) string {
	switch {
	case now.Before(p.settles):
		return paymentPending
	case p.fails:
		return paymentFailed
	}
	return paymentSucceeded
}

func (c *Cloud) purchaseBlock(r *request) work {
	r.require("CapacityBlockOfferingId", "InstancePlatform")
	id, platform, tags := r.text("CapacityBlockOfferingId"), r.text("InstancePlatform"), r.tags()
	if named := types.CapacityReservationInstancePlatform(platform); !slices.Contains(named.Values(), named) {
		r.refuse(invalidValue("Value (%s) for parameter InstancePlatform is invalid.", platform))
	}
	return func() (reply, *Error) {
		o := c.quotes[id]
		switch {
		case !offeringID.MatchString(id):
			return nil, refusal("InvalidCapacityBlockOfferingIdMalformed", "The Capacity Block offering ID %s is malformed.", id)
		case o == nil:
			return nil, refusal("InvalidCapacityBlockOfferingIdNotFound", "The Capacity Block offering ID %s was not found.", id)
		case !c.forSale(o):
			return nil, refusal("InvalidCapacityBlockOfferingIdExpired", "The Capacity Block offering ID %s is no longer available.", id)
		}
		block := c.hold(Reservation{
			Block: true, InstanceType: o.InstanceType, Zone: o.Zone, Count: o.Count, Start: o.Start, End: o.End,
			Platform: platform, Dedicated: o.Dedicated, Tags: tags,
		})
		block.payment = c.charge(paymentLimit)
		c.purchases = append(c.purchases, Purchase{ReservationID: block.ID, OfferingID: id, Fee: o.Fee})
		wire := c.render(block)
		wire.State = paymentPending
		return &purchaseReply{Reservation: wire}, nil
	}
}

func (r *request) tags() map[string]string {
	tags := map[string]string{}
	for _, specification := range r.entries("TagSpecification", ".ResourceType") {
		if kind := r.text(specification + ".ResourceType"); kind != "capacity-reservation" {
			r.refuse(invalidValue("'%s' is not a valid taggable resource type for this operation.", kind))
		}
		for _, tag := range r.entries(specification+".Tag", ".Key") {
			key, value := r.text(tag+".Key"), r.text(tag+".Value")
			_, twice := tags[key]
			if twice || key == "" || strings.HasPrefix(key, "aws:") || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256 {
				r.refuse(invalidValue("The tag '%s' is not valid.", key))
			}
			tags[key] = value
		}
	}
	if len(tags) > 50 {
		r.refuse(refusal("TagLimitExceeded", "A resource can have at most 50 tags."))
	}
	return tags
}
