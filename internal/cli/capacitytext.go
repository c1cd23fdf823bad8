package cli

import (
	"fmt"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
)

// capacityText says where a reservation stands, and what must be running when. C may be nil.
func capacityText(c *pool.Capacity) (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	switch {
	case c == nil || c.ID != "" && c.State == "":
		return nil
	case c.ID == "":
		say("The pool gets its nodes from an apply that runs after the start, or that waits for it with --wait.")
	case c.Upcoming:
		say("%s is %s, and starts on %s. Run apply then to get the nodes, or now with --wait.", titleOf(c), c.State, pool.Moment(c.Start))
	case c.Ending() && c.AsOf.Before(c.End):
		say("%s ends on %s, and %s terminates its instances from %s. Its drain is due, so apply keeps the pool empty.", titleOf(c), pool.Moment(c.End), c.Terms.Vendor, pool.Moment(c.Terminates))
	case c.Ending():
		say("%s ended on %s. For another block, change %s.request.", titleOf(c), pool.Moment(c.End), c.Terms.Field)
	default:
		say("%s is %s, with %d of %d slots free.", titleOf(c), c.State, c.Free, c.Size)
	}
	if c.Ends() && !c.Ending() {
		say("The drain is due on %s, past disruption budgets if need be, as %s terminates the instances from %s.", pool.Moment(c.DrainAt), c.Terms.Vendor, pool.Moment(c.Terminates))
		say("Nothing drains by itself: keep apply --until-end or the operator running, or run apply --yes when it is due.")
	}
	return sentences
}

// plannedCapacityText is capacityText for the reservations of a plan.
func plannedCapacityText(p *engine.PoolPlan) []string {
	switch c := p.Capacity; {
	case c == nil:
		return nil
	case !p.Delete && p.Outgoing.Ends() && c.Awaited():
		return append(capacityText(p.Outgoing), capacityText(c)...)
	case !p.Delete:
		return capacityText(c)
	case !c.Prepaid:
		return []string{titleOf(c) + " stays, and " + c.Terms.Vendor + " bills it until you cancel it."}
	case c.End.IsZero():
		return []string{titleOf(c) + " stays paid for: deleting its pool neither cancels nor refunds it."}
	default:
		return []string{fmt.Sprintf("%s stays paid for, to %s: deleting its pool neither cancels nor refunds it.", titleOf(c), pool.Moment(c.End))}
	}
}

func titleOf(c *pool.Capacity) string {
	if c.Prepaid {
		return c.String()
	}
	return "Reservation " + c.ID
}
