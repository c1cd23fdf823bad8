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
func (p *pass) converge(ctx context.Context) error {
	open, err := p.openRollout(ctx)
	if err != nil {
		return err
	}
	// The plan comes first all the same, since it says when a reservation's end is due.
	plan, err := p.plan(ctx)
	if open != nil && interrupted(open) && p.holds() && !p.heldUpdate.holds() && !p.draining() {
		p.synced = err == nil && !plan.Due()
		return p.roll(ctx, open)
	}
	if overlap, ok := errors.AsType[*runner.OverlapError](err); ok && open != nil && overlap.Record.ID == open.ID && p.holds() && yields(open) {
		return p.abandon(ctx, open)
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
	if p.pool.Spec.Rollout == nil || !p.synced || p.seen.Outdated == 0 && open == nil || p.seen.Capacity.Ending() {
		return nil
	}
	if open != nil && open.Steering.Paused {
		p.deferred = "poolwright rollout resume " + open.ID
		return haltOf(open)
	}
	return p.roll(ctx, open)
}

func (p *pass) plan(ctx context.Context) (*engine.Plan, error) {
	plan, err := p.engine.Plan(ctx, p.alone(), nil, engine.PlanOptions{})
	if open, ok := errors.AsType[engine.OpenPurchase](err); ok && !p.draining() && p.latest().stall.reason != reasonUnsettled {
		if err = open.Settle(ctx, p); err == nil {
			plan, err = p.engine.Plan(ctx, p.alone(), nil, engine.PlanOptions{})
		}
	}
	if err != nil {
		return nil, err
	}
	p.see(plan.Clusters[0].Pools[0].Seen())
	p.attend(plan)
	return plan, p.settleCreation(ctx)
}

func (p *pass) see(seen engine.PoolStatus) {
	p.seen = seen
	if c := seen.Capacity; c.Ends() {
		// The provider's clock is known to the second.
		p.drainDue = time.Now().Add(c.DrainAt.Sub(c.AsOf) + time.Second)
		if c.Ending() {
			p.drainDue = time.Now()
		}
	}
	p.tell(func(r *report) { r.count(seen) })
}

// objection returns the reason for which a plan is not to be applied.
func objection(plan *engine.Plan) error {
	switch {
	case plan.Refusal() != nil:
		return stalled(reasonRefused, plan.Refusal())
	case plan.Contest() != nil:
		return stalled(reasonConflict, plan.Contest())
	case plan.Blocked():
		return blocked(plan.Clusters[0].Blockers)
	}
	return nil
}

func (p *pass) apply(ctx context.Context, plan *engine.Plan) error {
	if err := cmp.Or(objection(plan), p.approval(plan)); err != nil {
		return err
	}
	if err := p.hold(ctx); err != nil {
		return err
	}
	planned := plan.Clusters[0].Pools[0]
	p.synced = !plan.Due()
	if planned.Capacity.Awaited() {
		p.next.by(time.Now().Add(max(planned.Capacity.Start.Sub(planned.Capacity.AsOf), 10*cmp.Or(p.PollEvery, time.Second))))
	}
	settled := []string{engine.StateReady, engine.StateScheduled, engine.StateEnded, engine.StateFailed}
	if p.synced && slices.Contains(settled, p.seen.State) {
		p.attend(plan)
		return p.failedNodes()
	}
	if !p.synced && p.heldChange.holds() && !p.draining() {
		return p.wait(&p.heldChange)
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
	patience := p.Resync
	if p.synced {
		patience = time.Nanosecond // A node that stays unusable must not keep the provider polled.
	}
	err := p.carryOut(ctx, plan, engine.ApplyOptions{Buy: true, Patience: patience, Observe: func(turn []engine.Sighting) {
		if p.see(turn[0].PoolStatus); p.creating && exists(p.seen) {
			p.forestalled = !turn[0].Created
			_ = p.settleCreation(ctx) // It is tried again below.
		}
		p.synced = !slices.ContainsFunc(turn, func(s engine.Sighting) bool { return s.Due })
		p.showApplying(planned)
	}})
	p.attend(plan)
	// After an interrupt, the call to create the pool may have got through unseen.
	if p.creating && ctx.Err() == nil {
		err = cmp.Or(err, p.settleCreation(ctx))
	}
	if failed := p.failedNodes(); failed != nil && p.synced {
		return failed
	}
	return p.afterDrain(ctx, err, &p.heldChange)
}

// carryOut applies a plan, and takes it for no error that nodes or a reservation are still awaited.
func (p *pass) carryOut(ctx context.Context, plan *engine.Plan, options engine.ApplyOptions) error {
	err := p.engine.Apply(ctx, plan, options, p)
	if _, early := errors.AsType[*engine.NotStartedError](err); early || errors.Is(err, engine.ErrSettling) {
		return nil
	}
	return err
}

func (p *pass) failedNodes() error {
	if p.seen.State != engine.StateFailed {
		return nil
	}
	remedy := "; scale the pool down, or pause the Pool and make the node anew with poolwright roll --node"
	return &setback{error: errors.New(readinessOf(p.seen).message + remedy), reason: reasonFailedNodes}
}

func (p *pass) showApplying(planned *engine.PoolPlan) {
	p.tell(func(r *report) {
		r.stall, r.purchase = verdict{}, nil
		r.block(nil)
		if r.ready, r.synced = readinessOf(p.seen), holding(reasonSynced, ""); !p.synced {
			r.synced = lacking(reasonChanging, "the plan is to "+summaryOf(planned))
			r.ready = r.synced
		}
	})
}

func summaryOf(planned *engine.PoolPlan) string {
	var steps []string
	for _, step := range planned.Steps {
		steps = append(steps, step.Summary())
	}
	if replaced := planned.Pool.Spec.Replaces; replaced != "" {
		steps = append(steps, "replace pool "+replaced)
	}
	return strings.Join(steps, ", ")
}

// approval holds back a plan whose purchase nobody has approved by its request's name.
func (p *pass) approval(plan *engine.Plan) error {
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
