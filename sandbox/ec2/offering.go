package ec2

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	defaultInstanceType = "p4d.24xlarge"
	// Blocks end at this time of day in UTC, and start at it unless they start at once.
	turnover = 11*time.Hour + 30*time.Minute
	// Blocks are sold between these two times ahead of their starts.
	shortestNotice = 30 * time.Minute
	longestNotice  = 56 * day
	mostResults    = 6
)

// Offering is capacity that is for sale. It stays so when it is bought, until Take or its start.
type Offering struct {
	// InstanceType is p4d.24xlarge by default, Count 1, and Zone the first.
	InstanceType string
	Count        int
	Zone         string
	// Start is by default the next 11:30 UTC that is at least half an hour away, and End a day later.
	// A search finds an offering that is less than a day longer or shorter than it asks for.
	Start, End time.Time
	// Fee goes on the wire as it is. It is 283.20 by default, and Currency USD.
	Fee, Currency string
	Dedicated     bool
	// Segments, if above 1, cuts the offering into as many equal parts.
	Segments int

	taken bool
}

// Stock is capacity for any count and duration, starting on any coming day.
type Stock struct {
	// InstanceType and Zone have the defaults of an Offering.
	InstanceType, Zone string
	// HourlyCents is the price of one instance for one hour, in US cents.
	HourlyCents int
}

// AddOffering puts capacity up for sale, and returns it with its defaults filled in.
func (c *Cloud) AddOffering(o Offering) (added *Offering) {
	c.locked(func() {
		added = c.complete(o)
		c.offerings = append(c.offerings, added)
	})
	return added
}

// AddStock adds to what searches find.
func (c *Cloud) AddStock(s Stock) {
	c.locked(func() { c.stock = append(c.stock, s) })
}

// Take gives an offering to another buyer. The ids that were issued for it then count as expired.
func (c *Cloud) Take(o *Offering) {
	c.locked(func() { o.taken = true })
}

func (c *Cloud) complete(o Offering) *Offering {
	o.InstanceType, o.Count, o.Zone = cmp.Or(o.InstanceType, defaultInstanceType), cmp.Or(o.Count, 1), cmp.Or(o.Zone, c.Zones()[0])
	o.Fee, o.Currency = cmp.Or(o.Fee, "283.20"), cmp.Or(o.Currency, "USD")
	if o.Start.IsZero() {
		o.Start = nextTurnover(c.now().Add(shortestNotice))
	}
	if o.End.IsZero() {
		o.End = o.Start.Add(day)
	}
	o.Start, o.End = o.Start.UTC().Truncate(time.Second), o.End.UTC().Truncate(time.Second)
	return &o
}

func nextTurnover(after time.Time) time.Time {
	return after.Add(-turnover).Truncate(day).Add(day + turnover)
}

func price(hourlyCents, count int, d time.Duration) string {
	cents := hourlyCents * count * int(d/time.Hour)
	return fmt.Sprintf("%d.%02d", cents/100, cents%100)
}

func tenancy(dedicated bool) string {
	if dedicated {
		return "dedicated"
	}
	return "default"
}

type search struct {
	instanceType          string
	count                 int
	duration              time.Duration
	startAfter, endBefore time.Time
}

func (s search) finds(o *Offering) bool {
	return o.InstanceType == s.instanceType && o.Count == s.count && (o.End.Sub(o.Start)-s.duration).Abs() < day &&
		!o.Start.Before(s.startAfter) && (s.endBefore.IsZero() || !o.End.After(s.endBefore))
}

func (c *Cloud) forSale(o *Offering) bool {
	return !o.taken && o.Start.After(c.now()) && !o.Start.After(c.now().Add(longestNotice))
}

func (c *Cloud) describeOfferings(r *request) work {
	r.require("CapacityDurationHours", "InstanceType", "InstanceCount")
	s := search{r.text("InstanceType"), r.number("InstanceCount", 1, 64), r.duration("CapacityDurationHours"), r.moment("StartDateRange"), r.moment("EndDateRange")}
	r.text("AllAvailabilityZones") // the region has no zone to opt in to
	p := c.paging(r, 1)
	return func() (reply, *Error) {
		page, next, refused := turn(c, p, func() ([]offeringXML, *Error) { return c.search(s) })
		return &offeringsReply{Offerings: page, Next: next}, refused
	}
}

// spendSearch counts a search against the account's allowance.
func (c *Cloud) spendSearch() *Error {
	if c.searches++; c.config.Searches > 0 && c.searches > c.config.Searches {
		return refusal("CapacityBlockDescribeLimitExceeded", "You have exceeded the limit for describing Capacity Block offerings.")
	}
	return nil
}

func (c *Cloud) search(s search) (listed []offeringXML, _ *Error) {
	if refused := c.spendSearch(); refused != nil {
		return nil, refused
	}
	found := slices.DeleteFunc(slices.Concat(c.offerings, c.fromStock(s)), func(o *Offering) bool { return !c.forSale(o) || !s.finds(o) })
	slices.SortStableFunc(found, func(a, b *Offering) int { return a.Start.Compare(b.Start) })
	for _, o := range found[:min(len(found), mostResults)] {
		id := newID("cb")
		c.quotes[id] = o
		listed = append(listed, o.render(id))
	}
	return listed, nil
}

func (c *Cloud) fromStock(s search) (offerings []*Offering) {
	earliest := c.now().Add(shortestNotice)
	if s.startAfter.After(earliest) {
		earliest = s.startAfter.Add(-time.Nanosecond)
	}
	for _, stock := range c.stock {
		for days := range mostResults {
			start := nextTurnover(earliest).AddDate(0, 0, days)
			offerings = append(offerings, c.complete(Offering{
				InstanceType: stock.InstanceType, Zone: stock.Zone, Count: s.count,
				Start: start, End: start.Add(s.duration), Fee: price(stock.HourlyCents, s.count, s.duration),
			}))
		}
	}
	return offerings
}

func (o *Offering) render(id string) offeringXML {
	wire := offeringXML{ID: id, segmentXML: o.segment(o.Start, o.End), Tenancy: tenancy(o.Dedicated)}
	if o.Segments > 1 {
		wire.Segments = &segmentsXML{}
		length := o.End.Sub(o.Start) / time.Duration(o.Segments)
		for start := o.Start; len(wire.Segments.Items) < o.Segments; start = start.Add(length) {
			wire.Segments.Items = append(wire.Segments.Items, o.segment(start, start.Add(length)))
		}
	}
	return wire
}

func (o *Offering) segment(start, end time.Time) segmentXML {
	minutes := int(end.Sub(start) / time.Minute)
	return segmentXML{o.InstanceType, o.Zone, o.Count, stamp(start), stamp(end), minutes / 60, minutes % 60, o.Fee, o.Currency}
}
