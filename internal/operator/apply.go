package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/runner"
)

// converge finishes what a former leader left in flight, makes the pool match, and updates its nodes.
func (p *syncer) converge(ctx context.Context) error {
	open, err := p.openRollout(ctx)
	if err != nil {
		return err
	}
	if err := p.undo(ctx, open); err != nil {
		return err
	}
	// The plan comes first all the same, since it says when a reservation's end is due.
	plan, err := p.plan(ctx)
	if open != nil && interrupted(open) && p.hasClaim() && !p.updateBackoff.active(p.Clock.Now()) && !p.draining() {
		p.synced = err == nil && !plan.Due()
		return p.roll(ctx, open)
	}
	if overlap, ok := errors.AsType[*runner.OverlapError](err); ok && open != nil && overlap.Record.ID == open.ID && p.hasClaim() && yields(open) {
		return p.abortRollout(ctx, open)
	}
	if err != nil {
		return err
	}
	if halt := haltOf(open); halt != nil && (!plan.Due() || plan.Clusters[0].Pools[0].Has(pool.Replace) || p.draining()) {
		p.synced = !plan.Due()
		return halt
	}
	if err := p.apply(ctx, plan); err != nil {
		return err
	}
	if p.pool.Spec.Rollout == nil || !p.synced || p.seen.Outdated == 0 && open == nil && !p.claim.Awaits(p.pool.Spec.Rollout) || p.seen.Capacity.Ending() {
		return nil
	}
	if open != nil && open.Steering.Paused {
		p.deferred = "poolwright rollout resume " + open.ID
		return haltOf(open)
	}
	return p.roll(ctx, open)
}

func (p *syncer) plan(ctx context.Context) (*engine.Plan, error) {
	var options engine.PlanOptions
	if !p.draining() && p.latest().stall.reason != reasonUnsettled {
		options.Settle = p
	}
	plan, err := p.engine.Plan(ctx, p.asInput(), nil, options)
	if err != nil {
		return nil, err
	}
	p.observe(plan.Clusters[0].Pools[0].Seen())
	p.rememberEnd(plan)
	return plan, p.settleCreation(ctx)
}

func (p *syncer) observe(seen engine.PoolStatus) {
	p.seen = seen
	if c := seen.Capacity; c.Ends() {
		p.drainDue = c.DrainDue()
	}
	p.updateStatus(func(r *report) { r.count(seen) })
}

// checkPlan returns the reason for which a plan is not to be applied.
func checkPlan(plan *engine.Plan) error {
	switch {
	case plan.Refusal() != nil:
		return stalled(reasonRefused, plan.Refusal())
	case plan.Conflict() != nil:
		return stalled(reasonConflict, plan.Conflict())
	case plan.Blocked():
		return blocked(plan.Clusters[0].Blockers)
	}
	return nil
}

func (p *syncer) apply(ctx context.Context, plan *engine.Plan) error {
	if err := cmp.Or(checkPlan(plan), p.approval(plan)); err != nil {
		return err
	}
	if err := p.takeClaim(ctx); err != nil {
		return err
	}
	planned := plan.Clusters[0].Pools[0]
	p.synced = !plan.Due()
	if planned.Capacity.Awaited() {
		p.next.by(p.Clock.Now().Add(max(planned.Capacity.Start.Sub(planned.Capacity.AsOf), 10*cmp.Or(p.PollEvery, time.Second))))
	}
	settled := []string{engine.StateReady, engine.StateScheduled, engine.StateEnded, engine.StateFailed}
	if p.synced && slices.Contains(settled, p.seen.State) {
		p.rememberEnd(plan)
		return p.failedNodes()
	}
	if !p.synced && p.changeBackoff.active(p.Clock.Now()) && !p.draining() {
		return p.wait(&p.changeBackoff)
	}
	for _, warning := range slices.Concat(plan.Clusters[0].Warnings, planned.Warnings) {
		if !p.synced {
			p.warn("Plan", warning)
		}
	}
	if planned.Has(pool.Create) {
		if err := p.recordCreation(ctx); err != nil {
			return err
		}
	}
	p.showApplying(planned)
	err := p.follow(ctx, plan)
	p.rememberEnd(plan)
	// After an interrupt, the call to create the pool may have got through unseen.
	if p.creating && ctx.Err() == nil {
		err = cmp.Or(err, p.settleCreation(ctx))
	}
	if failed := p.failedNodes(); failed != nil && p.synced {
		return failed
	}
	return p.afterDrain(ctx, err, &p.changeBackoff)
}

// follow applies a plan, and keeps the status up with it. It waits for nodes for one resync period at
// most, and not at all if it has changed nothing, so that an unusable node cannot keep the provider polled.
func (p *syncer) follow(ctx context.Context, plan *engine.Plan) error {
	var settling time.Time
	changes := !p.synced
	for round, err := range p.engine.Rounds(ctx, plan, p) {
		if len(round.Pools) > 0 {
			if p.observe(round.Pools[0].PoolStatus); p.creating && exists(p.seen) {
				p.createdByOthers = !round.Pools[0].Created
				_ = p.settleCreation(ctx) // The caller tries again.
			}
			p.synced = !slices.ContainsFunc(round.Pools, func(s engine.PoolProgress) bool { return s.Due })
			p.showApplying(plan.Clusters[0].Pools[0])
		}
		if round.Settling {
			settling = cmp.Or(settling, p.Clock.Now())
		}
		if err != nil || round.Settling && (!changes || p.Clock.Since(settling) > p.Resync) {
			return err
		}
	}
	return nil
}

func (p *syncer) failedNodes() error {
	if p.seen.State != engine.StateFailed {
		return nil
	}
	remedy := "; scale the pool down, or pause the Pool and make the node anew with poolwright roll --node"
	return &conditionError{error: errors.New(readinessOf(p.seen).message + remedy), reason: reasonFailedNodes}
}

func (p *syncer) showApplying(planned *engine.PoolPlan) {
	p.updateStatus(func(r *report) {
		r.stall, r.purchase = condition{}, nil
		r.block(nil)
		if r.ready, r.synced = readinessOf(p.seen), conditionTrue(reasonSynced, ""); !p.synced {
			r.synced = conditionFalse(reasonChanging, "the plan is to "+summaryOf(planned))
			r.ready = r.synced
		}
	})
}

func summaryOf(planned *engine.PoolPlan) string {
	var steps []string
	for _, step := range planned.Steps {
		steps = append(steps, step.Summary)
	}
	if replaced := planned.Pool.Spec.Replaces; replaced != "" {
		steps = append(steps, "replace pool "+replaced)
	}
	return strings.Join(steps, ", ")
}

// approval holds back a plan whose purchase nobody has approved by its request's name.
func (p *syncer) approval(plan *engine.Plan) error {
	for _, bought := range plan.Purchases() {
		if p.pool.Annotations[v1alpha1.ApprovalAnnotation] == bought.Request {
			continue
		}
		p.purchase = &v1alpha1.Purchase{Request: bought.Request, Fee: bought.Price(), Start: *moment(bought.Start), End: *moment(bought.End)}
		return stalled(reasonUnapproved, fmt.Errorf("%d × %s from %s to %s cost %s, and cannot be cancelled; to buy the cheapest offering within maxFee: "+
			"kubectl annotate --overwrite -n %s pools.poolwright.dev %s %s=%s", bought.Count, bought.MachineType, pool.Moment(bought.Start), pool.Moment(bought.End),
			bought.Price(), p.pool.Namespace, p.pool.Name, v1alpha1.ApprovalAnnotation, bought.Request))
	}
	return nil
}
