package operator

import (
	"context"
	"time"

	"poolwright.dev/poolwright/internal/engine"
)

// draining reports whether a reservation's end has the right of way.
func (p *pass) draining() bool { return p.ending != nil && !time.Now().Before(p.drainDue) }

// attend keeps a plan for the drain ahead of its reservation's end, if there is one to come.
func (p *pass) attend(plan *engine.Plan) {
	if p.ending = nil; p.holds() && p.seen.Capacity.Ends() && (!p.seen.Capacity.Ending() || p.seen.Size > 0) {
		p.ending = plan
	}
}

// recallEnd finds the reservation's end for a keeper that has never been able to plan its spec.
func (p *pass) recallEnd(ctx context.Context) {
	if p.seen.State != "" || p.latest().reservation == nil || p.place == nil && p.reach(ctx) != nil || !p.holds() {
		return
	}
	plan, err := p.engine.PlanStanding(ctx, p.alone())
	if err != nil {
		p.log.Warn("the reservation's end cannot be read", "error", err)
		return
	}
	p.see(plan.Clusters[0].Pools[0].Seen())
	p.attend(plan)
}

// vacate empties the pool if its drain is due, and does nothing else.
func (p *pass) vacate(ctx context.Context) {
	if !p.draining() {
		return
	}
	switch err := p.engine.Vacate(ctx, p.ending, p); {
	case err == nil:
		p.ending = nil
	case ctx.Err() == nil:
		p.warn("Drain", "the drain ahead of the reservation's end failed: "+err.Error())
	}
}
