package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/runner"
)

// undo takes a failed rollout of the pool back, if its policy says so. It returns an error until the spec is
// edited after that, as applying the same spec would fail the same way. Open may be nil.
func (p *syncer) undo(ctx context.Context, open *runner.Record) error {
	// The record's reason is how a later leader knows which spec was undone.
	reason := fmt.Sprintf("onFailure is Undo, for generation %d of Pool %s", p.pool.Generation, p.uid)
	records, err := p.cluster.Records(ctx)
	if err != nil {
		return err
	}
	record := open
	switch i := slices.IndexFunc(records, func(r *runner.Record) bool { return p.owns(r) && r.Reason == reason }); {
	case i >= 0:
		record = records[i]
	case open != nil && open.Origin().Undoes != "" && p.hasClaim() && !inFlight(open):
		return p.abortRollout(ctx, open)
	case open != nil && open.Origin().Undoes != "" && p.hasClaim():
	case haltOf(open) == nil || !roll.UndoesOnFailure(open.Request) || !p.hasClaim() || p.draining():
		return nil
	}
	if record.Origin().Undoes != "" {
		if halt := haltOf(record); halt != nil && record.Open() {
			return halt
		}
		if p.changeBackoff.active(p.Clock.Now()) && p.changeBackoff.err != nil {
			return p.wait(&p.changeBackoff)
		}
	}
	u, err := p.engine.PlanUndo(ctx, p.cluster.Runner, p.cluster.Name, record, p.asInput(), roll.Options{Reason: reason})
	if _, irreversible := errors.AsType[*engine.IrreversibleError](err); irreversible {
		return nil
	}
	if err != nil {
		return err
	}
	if u.Done == nil || u.Plan != nil && u.Plan.Due() {
		p.Note("undoing rollout " + u.Of.ID + ", as onFailure is Undo")
		if err := p.engine.Undo(ctx, u, p); err != nil {
			if err := p.afterDrain(ctx, err, &p.changeBackoff); err != nil {
				return err
			}
			return stalled(reasonUndone, errors.New("the failed update is being undone, and waits for "+p.deferred))
		}
	}
	if record.Origin().Undoes != "" && record.Reason != reason {
		return p.requeue()
	}
	return stalled(reasonUndone, fmt.Errorf("rollout %s failed, and was undone, as poolwright rollout history shows; nothing is applied until the spec changes", u.Of.ID))
}
