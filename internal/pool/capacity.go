package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/progress"
)

// Reserver is a Cluster whose pools can run on reserved capacity, which may begin and end.
type Reserver interface {
	// Reserve adds to a resolved pool its reservation as that is now. Where one is still to be bought
	// it chooses the purchase, unless reviewed names it. It writes nothing. Observed may be nil.
	Reserve(ctx context.Context, desired Desired, observed *Observed, reviewed *Purchase) (Desired, error)
	// Capacity reads the reservation that a pool names.
	Capacity(context.Context, *Observed) (*Capacity, error)
	// Buy makes desired's purchase, at most once however often it is called, and records it.
	Buy(ctx context.Context, desired Desired, observed *Observed, sink progress.Sink) error
}

// Reservation names what a pool's machines launch into. The zero value is none.
type Reservation struct {
	// ID is empty for one that is still to be bought.
	ID string `json:"id,omitempty"`
	// Prepaid is set for one that nothing cancels or refunds.
	Prepaid bool `json:"prepaid,omitempty"`
	// Terms are the provider's words for messages.
	Terms Terms `json:"-"`
}

// Terms are what a provider calls itself, a prepaid reservation, and the Pool's field that orders one.
type Terms struct{ Vendor, Prepaid, Field string }

func (r Reservation) String() string {
	switch {
	case r.ID == "":
		return "the new " + r.Terms.Prepaid
	case r.Prepaid:
		return r.Terms.Prepaid + " " + r.ID
	}
	return "reservation " + r.ID
}

// Capacity is a reservation at one moment.
type Capacity struct {
	Reservation
	// State is the provider's word. Upcoming is set until machines can launch.
	State    string `json:"state,omitempty"`
	Upcoming bool   `json:"upcoming,omitempty"`
	// Free counts the slots that a machine could take now.
	Size  int       `json:"size"`
	Free  int       `json:"free"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// At Terminates the provider begins to end the machines, so they are drained from DrainAt.
	// Both are zero where the machines outlive the reservation.
	DrainAt    time.Time `json:"drainAt,omitzero"`
	Terminates time.Time `json:"terminates,omitzero"`
	// AsOf is the moment, by the provider's clock.
	AsOf time.Time `json:"asOf"`
	// ReadAt is the same moment by our clock. The engine sets it.
	ReadAt time.Time `json:"-"`
	// Assured is set for an upcoming one that only has to reach its start.
	Assured bool `json:"-"`
	// Unrecorded is set for a purchase that only the provider knows of, until Buy records it.
	Unrecorded bool `json:"-"`
}

// Ends reports whether the machines end with the reservation. C may be nil.
func (c *Capacity) Ends() bool { return c != nil && !c.DrainAt.IsZero() }

// Ending reports whether it is time for the pool to have no machines. C may be nil.
func (c *Capacity) Ending() bool { return c.Ends() && !c.AsOf.Before(c.DrainAt) }

// Awaited reports whether the reservation is still to start. C may be nil.
func (c *Capacity) Awaited() bool { return c != nil && c.Upcoming }

// DrainDue is DrainAt by our clock, or zero. It is a second late, as the provider states whole seconds. C may be nil.
func (c *Capacity) DrainDue() time.Time {
	switch {
	case c.Ending():
		return c.ReadAt
	case c.Ends():
		return c.ReadAt.Add(c.DrainAt.Sub(c.AsOf) + time.Second)
	}
	return time.Time{}
}

// AdvanceTo moves a reservation that cannot be read on to a time of our clock. C may be nil.
func (c *Capacity) AdvanceTo(now time.Time) {
	if c == nil {
		return
	}
	if c.AsOf, c.ReadAt = c.AsOf.Add(now.Sub(c.ReadAt)), now; c.Assured && !c.AsOf.Before(c.Start) {
		c.Upcoming, c.Assured, c.State = false, false, "due to be active"
	}
}

// Unbought stands in a diff for the id of a reservation that the plan buys.
const Unbought = "(the block bought above)"

// Purchase is an offering that a plan buys.
type Purchase struct {
	// Request is good for one purchase, ever.
	Request     string    `json:"request"`
	Offering    string    `json:"offering"`
	MachineType string    `json:"machineType"`
	Count       int       `json:"count"`
	Zone        string    `json:"zone"`
	Start       time.Time `json:"start"`
	End         time.Time `json:"end"`
	// Dedicated is set for hardware that no other account shares.
	Dedicated bool `json:"dedicated,omitempty"`
	// Fee is the whole price, as an exact decimal.
	Fee      string `json:"fee"`
	Currency string `json:"currency"`
}

// Price returns the fee with its currency.
func (p *Purchase) Price() string { return p.Fee + " " + p.Currency }

func (p *Purchase) step(terms Terms) Step {
	return Step{Kind: Buy, Summary: "buy a " + terms.Prepaid, Diff: []Change{
		{Field: terms.Prepaid, To: fmt.Sprintf("%d × %s in %s, for request %s", p.Count, p.MachineType, p.Zone, p.Request)},
		{Field: "offering", To: p.Offering},
		{Field: "fee", To: p.Price()},
		{Field: "start", To: Moment(p.Start)},
		{Field: "end", To: Moment(p.End)},
	}}
}

// Moment writes a reservation's time, in UTC as the provider does.
func Moment(t time.Time) string { return t.UTC().Format("Mon 2 Jan 2006 15:04 MST") }

// CapacityUnder returns the reservation that a pool's machines run on now, or nil.
func (d *Desired) CapacityUnder(observed *Observed) *Capacity {
	for _, c := range []*Capacity{d.Capacity, d.Outgoing} {
		if c != nil && c.ID != "" && observed != nil && c.ID == observed.Reservation.ID {
			return c
		}
	}
	return nil
}

// vacate plans the drain ahead of a reservation's end, and returns the pool as it is after that.
func (c *Changes) vacate(ending *Capacity, observed *Observed) *Observed {
	if observed.PerZone == 0 && observed.Bounds == nil {
		return observed
	}
	emptied := *observed
	emptied.PerZone, emptied.Bounds, emptied.Autoscaler, emptied.Machines = 0, nil, "", nil
	step := Step{Kind: Vacate, Summary: "empty the pool, as its reservation ends", Reservation: ending.ID, Diff: DiffSize(&emptied.Shape, observed)}
	// After the end there is nothing left to drain.
	if ending.AsOf.Before(ending.End) {
		step.Drains = IDs(observed.Remaining())
	}
	c.Steps = append(c.Steps, step)
	return &emptied
}

// PlanReserved puts a reservation's steps around a provider's plan: the drain ahead of its end and
// its purchase come first, and steps that would launch machines wait for its start.
func PlanReserved(desired Desired, observed *Observed, plan func(Desired, *Observed) Changes) Changes {
	var first Changes
	remaining := observed
	if under := desired.CapacityUnder(observed); observed.Exists() && under.Ending() {
		remaining = first.vacate(under, observed)
	}
	if desired.Purchase != nil {
		first.Steps = append(first.Steps, desired.Purchase.step(desired.Capacity.Terms))
	}
	c := plan(desired, remaining)
	if remaining != observed {
		c.Existing = IDs(observed.Machines)
	}
	c.Steps, c.Vacates = slices.Insert(c.Steps, 0, first.Steps...), desired.Capacity.Ends() || desired.Outgoing.Ends()
	for i := range c.Steps {
		step := &c.Steps[i]
		step.Postponed = desired.Capacity.Awaited() && (step.Kind == Resize && !step.Removes() || len(step.Because) > 0)
	}
	return c
}
