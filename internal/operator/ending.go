package operator

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
)

// draining reports whether a reservation's end has the right of way.
func (p *syncer) draining() bool { return p.ending != nil && !p.Clock.Now().Before(p.drainDue) }

// rememberEnd keeps a plan for the drain ahead of its reservation's end, if there is one to come.
func (p *syncer) rememberEnd(plan *engine.Plan) {
	if p.ending = nil; p.hasClaim() && p.seen.Capacity.Ends() && (!p.seen.Capacity.Ending() || p.seen.Size > 0) {
		p.ending = plan
	}
}

// findEnd finds the reservation's end for a Pool that is paused, or whose spec this worker has never
// been able to plan. While the reservation cannot be read, the times in the Pool's status hold.
func (p *syncer) findEnd(ctx context.Context) {
	recorded := p.latest().reservation
	if !p.pool.Paused() && p.seen.State != "" || recorded == nil || p.cluster == nil && p.connect(ctx) != nil || !p.hasClaim() {
		return
	}
	plan, err := p.engine.PlanEnds(ctx, p.asInput(), p.capacityIn(recorded))
	switch {
	case err != nil:
		p.log.Warn("the reservation's end cannot be read", "error", err)
	case len(plan.Clusters) == 0:
		p.ending = nil
	default:
		p.observe(plan.Clusters[0].Pools[0].Seen())
		p.rememberEnd(plan)
	}
}

// capacityIn returns nil for a reservation that does not end.
func (p *syncer) capacityIn(recorded *v1alpha1.Reservation) *pool.Capacity {
	if recorded.DrainAt == nil || recorded.End == nil {
		return nil
	}
	return &pool.Capacity{
		Reservation: pool.Reservation{ID: recorded.ID}, State: recorded.State, Start: ptr.Deref(recorded.Start, metav1.Time{}).Time, End: recorded.End.Time,
		DrainAt: recorded.DrainAt.Time, Terminates: recorded.DrainAt.Add(p.pool.Spec.DrainLead()), AsOf: p.Clock.Now(), ReadAt: p.Clock.Now(),
	}
}

// vacate empties the pool if its drain is due, and does nothing else.
func (p *syncer) vacate(ctx context.Context) {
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
