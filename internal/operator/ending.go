package operator

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
)

// draining reports whether a reservation's end has the right of way.
func (p *pass) draining() bool { return p.ending != nil && !time.Now().Before(p.drainDue) }

// attend keeps a plan for the drain ahead of its reservation's end, if there is one to come.
func (p *pass) attend(plan *engine.Plan) {
	if p.ending = nil; p.holds() && p.seen.Capacity.Ends() && (!p.seen.Capacity.Ending() || p.seen.Size > 0) {
		p.ending = plan
	}
}

// recallEnd finds the reservation's end for a Pool that is paused, or whose spec this keeper has never
// been able to plan. While the reservation cannot be read, the times in the Pool's status hold.
func (p *pass) recallEnd(ctx context.Context) {
	recorded := p.latest().reservation
	if !p.pool.Paused() && p.seen.State != "" || recorded == nil || p.place == nil && p.reach(ctx) != nil || !p.holds() {
		return
	}
	plan, err := p.engine.PlanEnds(ctx, p.alone(), p.capacityIn(recorded))
	switch {
	case err != nil:
		p.log.Warn("the reservation's end cannot be read", "error", err)
	case len(plan.Clusters) == 0:
		p.ending = nil
	default:
		p.see(plan.Clusters[0].Pools[0].Seen())
		p.attend(plan)
	}
}

// capacityIn returns nil for a reservation that does not end.
func (p *pass) capacityIn(recorded *v1alpha1.Reservation) *pool.Capacity {
	if recorded.DrainAt == nil || recorded.End == nil || p.pool.Spec.HyperShift == nil {
		return nil
	}
	return &pool.Capacity{
		Reservation: pool.Reservation{ID: recorded.ID}, State: recorded.State, Start: ptr.Deref(recorded.Start, metav1.Time{}).Time, End: recorded.End.Time,
		DrainAt: recorded.DrainAt.Time, Terminates: recorded.DrainAt.Add(p.pool.Spec.HyperShift.DrainLead()), AsOf: time.Now(),
	}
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
