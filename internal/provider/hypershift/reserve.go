package hypershift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/provider/hypershift/capacityblock"
)

// Reserve implements pool.Reserver.
func (c *cluster) Reserve(ctx context.Context, desired pool.Desired, observed *pool.Observed, reviewed *pool.Purchase) (pool.Desired, error) {
	observed = observed.UnlessDeleting()
	h := overlay(desired.Pool.Spec.HyperShift, observed)
	if h.CapacityBlock == nil && h.CapacityReservation == nil {
		return desired, nil
	}
	reserved, err := c.reserve(ctx, desired, observed, reviewed)
	// A pool can be emptied whatever has become of its reservation, or of the way to EC2.
	stays := h.CapacityBlock == nil && observed != nil && h.CapacityReservation.ID == observed.Reservation.ID
	if err != nil && stays && desired.PerZone == 0 && desired.Bounds == nil {
		desired.Warnings = append(slices.Clone(desired.Warnings), fmt.Sprintf("%s was not checked: %v", observed.Reservation, err))
		return desired, nil
	}
	return reserved, err
}

func (c *cluster) reserve(ctx context.Context, desired pool.Desired, observed *pool.Observed, reviewed *pool.Purchase) (pool.Desired, error) {
	h := overlay(desired.Pool.Spec.HyperShift, observed)
	if err := c.checkReservable(); err != nil {
		return desired, err
	}
	site, err := c.site(ctx, desired.Pool, observed)
	if err != nil {
		return desired, err
	}
	found, err := findOrChoose(ctx, site, h, reviewed)
	if err != nil {
		return desired, pool.Transient(err)
	}
	desired.Warnings = slices.Concat(desired.Warnings, found.Notes)
	if found.Held == nil {
		desired.Purchase, desired.Capacity = purchaseOf(site.Order, *found.Offering), prospectOf(*found.Offering, h.DrainLead(), site.Buyer.Now())
	} else {
		desired.Capacity = capacityOf(found.Held, h.DrainLead())
		desired.Capacity.Unrecorded = found.Unrecorded
	}
	if err := checkCapacity(found.Held, site.Order, desired, observed); err != nil {
		return desired, err
	}
	if observed != nil && observed.Reservation.ID != "" && observed.Reservation.ID != desired.Capacity.ID {
		if desired.Outgoing, err = c.Capacity(ctx, observed); err != nil && !errors.Is(err, capacityblock.ErrNoReservation) {
			return desired, pool.Transient(err)
		}
	}
	return withReservationSettings(desired, observed, h), nil
}

func findOrChoose(ctx context.Context, site capacityblock.Site, h *v1alpha1.HyperShiftPool, reviewed *pool.Purchase) (found capacityblock.Plan, err error) {
	if h.CapacityBlock == nil {
		if found.Held, err = site.Buyer.Recall(ctx, h.CapacityReservation.ID); err == nil {
			found.Notes = capacityblock.PlatformNotes(found.Held.Platform)
		}
		return found, err
	}
	if reviewed != nil {
		if site.Order.Reviewed, err = offeringOf(reviewed); err != nil {
			return found, err
		}
	}
	return site.Buyer.Plan(ctx, site.Order)
}

// checkCapacity refuses a reservation that the pool could not run on. Held is nil for one to be bought.
func checkCapacity(held *capacityblock.Reservation, order capacityblock.Order, desired pool.Desired, observed *pool.Observed) error {
	capacity, need := desired.Capacity, capacityblock.Need{InstanceType: order.InstanceType, Zone: order.Zone, Tenancy: order.Tenancy}
	if need.Count = desired.PerZone; desired.Bounds != nil {
		need.Count = int(desired.Bounds.Max)
	}
	// A pool can always be emptied, and stays empty once its block is over.
	if stays := held != nil && observed != nil && observed.Reservation.ID == held.ID; stays && (need.Count == 0 || capacity.Ending() && held.State != capacityblock.PaymentFailed) {
		return nil
	}
	if held != nil {
		if err := cmp.Or(held.Usable(), held.Fits(need)); err != nil {
			return err
		}
	}
	switch {
	case capacity.Ends() && !capacity.DrainAt.After(capacity.Start):
		return fmt.Errorf("drainLead: the drain would be due before %s starts; shorten the lead", capacity)
	case capacity.Ending():
		return fmt.Errorf("%s ends on %s, and its drain is due already; use another reservation, or buy again with a new request value", capacity, pool.Moment(capacity.End))
	}
	return nil
}

func withReservationSettings(desired pool.Desired, observed *pool.Observed, h *v1alpha1.HyperShiftPool) pool.Desired {
	capacity, stated := desired.Capacity, desired.Pool.Spec.HyperShift
	settings := reservationSettings(cmp.Or(capacity.ID, pool.Unbought), marketOf(capacity.Reservation), h)
	if stated.CapacityBlock == nil && stated.CapacityReservation == nil {
		desired.Warnings = append(desired.Warnings, fmt.Sprintf("the pool stays on %s, which its file leaves out; to run on demand, move to a new pool with spec.replaces", capacity))
	}
	adds := desired.SizedFor(observed).PerZone
	if observed != nil && observed.Reservation.ID == capacity.ID {
		adds -= observed.PerZone
	}
	if !capacity.Upcoming && adds > capacity.Free {
		desired.Warnings = append(desired.Warnings, fmt.Sprintf("%s has %d of its slots free, and the pool needs %d more; the other nodes wait for theirs", capacity, capacity.Free, adds))
	}
	if h.UpgradeType == inPlaceType {
		if settings = inPlace(settings); observed != nil && observed.PerZone > 0 && observed.Reservation != capacity.Reservation {
			desired.Warnings = append(desired.Warnings, newNodesOnly(reservationField))
		}
	}
	desired.Settings = slices.Concat(desired.Settings, settings)
	return desired
}

// Capacity implements pool.Reserver.
func (c *cluster) Capacity(ctx context.Context, observed *pool.Observed) (*pool.Capacity, error) {
	buyer, err := c.buyer(ctx)
	if err != nil {
		return nil, err
	}
	held, err := buyer.Recall(ctx, observed.Reservation.ID)
	if err != nil {
		return nil, err
	}
	return capacityOf(held, observed.Spec.HyperShift.DrainLead()), nil
}

// Buy implements pool.Reserver.
func (c *cluster) Buy(ctx context.Context, desired pool.Desired, observed *pool.Observed, sink progress.Sink) error {
	site, err := c.site(ctx, desired.Pool, observed.UnlessDeleting())
	if err != nil {
		return err
	}
	if desired.Purchase == nil {
		return site.Buyer.Remember(ctx, site.Order)
	}
	if site.Order.Reviewed, err = offeringOf(desired.Purchase); err != nil {
		return err
	}
	// A plan passes over the right to write the NodePool, without which the block would be of no use.
	if _, err := c.dryRun(ctx, pool.PlanReserved(desired, observed, c.Plan), desired, observed); err != nil {
		return fmt.Errorf("nothing was bought: %w", err)
	}
	_, err = site.Buyer.Buy(ctx, site.Order, *site.Order.Reviewed, sink)
	return err
}

func capacityOf(r *capacityblock.Reservation, lead time.Duration) *pool.Capacity {
	return &pool.Capacity{
		Reservation: pool.Reservation{ID: r.ID, Prepaid: r.Block, Terms: terms}, State: string(r.State), Size: r.Size, Free: r.Free,
		Upcoming: r.Upcoming(), Assured: r.State == capacityblock.Scheduled,
		Start: r.Start, End: r.End, DrainAt: r.DrainAt(lead), Terminates: r.Terminates(), AsOf: r.AsOf,
	}
}

// prospectOf returns the block that an offering would become.
func prospectOf(o capacityblock.Offering, lead time.Duration, now time.Time) *pool.Capacity {
	prospect := capacityOf(&capacityblock.Reservation{Block: true, Size: o.Count, Start: o.Start, End: o.End, AsOf: now}, lead)
	prospect.Upcoming = true
	return prospect
}

func purchaseOf(order capacityblock.Order, o capacityblock.Offering) *pool.Purchase {
	return &pool.Purchase{
		Request: order.Request, Offering: o.ID, MachineType: o.InstanceType, Count: o.Count, Zone: o.Zone,
		Start: o.Start, End: o.End, Dedicated: o.Dedicated, Fee: o.Fee.Figure(), Currency: o.Fee.Currency,
	}
}

func offeringOf(p *pool.Purchase) (*capacityblock.Offering, error) {
	fee, err := capacityblock.ParseMoney(p.Fee, p.Currency)
	if err != nil {
		return nil, fmt.Errorf("the fee of the reviewed offering: %w", err)
	}
	return &capacityblock.Offering{
		ID: p.Offering, InstanceType: p.MachineType, Count: p.Count, Zone: p.Zone, Start: p.Start, End: p.End, Dedicated: p.Dedicated, Fee: fee,
	}, nil
}
