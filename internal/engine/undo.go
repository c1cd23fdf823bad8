package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// Undo is how one cluster's rollout is taken back: by a Rollout of its undo command, or by a Plan that gives
// its pools their earlier settings. It has neither if the rollout changed nothing, or is undone already.
type Undo struct {
	Of      *runner.Record
	Rollout *roll.Rollout
	Plan    *Plan
	// Done is the record of the undo that has finished, if one has.
	Done *runner.Record

	on runner.Runner
	// byCommand makes the Rollout for the record as it is by then.
	byCommand func(context.Context, *runner.Record) error
}

// IrreversibleError says that nothing can take a rollout back.
type IrreversibleError struct {
	Record *runner.Record
	Cause  string
}

func (e *IrreversibleError) Error() string {
	return fmt.Sprintf("rollout %s (%s) cannot be undone: %s", e.Record.ID, e.Record.Title, e.Cause)
}

// PlanUndo plans the way back from a rollout, or from the one that a record of an undo is about. Pools hold
// those that it rolled, if it did. It writes nothing.
func (e *Engine) PlanUndo(ctx context.Context, on runner.Runner, clusterName string, record *runner.Record, pools []v1alpha1.Pool, options roll.Options) (*Undo, error) {
	records, err := runner.History(ctx, on.Cluster)
	if err != nil {
		return nil, err
	}
	if origin := record.Origin(); origin.Undoes != "" {
		i := slices.IndexFunc(records, func(r *runner.Record) bool { return r.ID == origin.Undoes && r.Began.Equal(origin.UndoesBegan) })
		if i < 0 {
			return nil, fmt.Errorf("rollout %s, which %s undoes, is no longer on record; roll the nodes with your own command", origin.Undoes, record.ID)
		}
		record = records[i]
	}
	options.Caller = e.Caller
	back, err := options.ForUndo(record)
	if err != nil {
		return nil, err
	}
	u := &Undo{Of: record, on: on}
	if i := slices.IndexFunc(records, func(r *runner.Record) bool { return r.ID == runner.IDOf(back.Origin) }); i >= 0 && !records[i].Open() {
		// Only an undo that was aborted begins anew.
		if back.Again = records[i].Verdict == nil || records[i].Verdict.Outcome != rollout.Complete; !back.Again {
			u.Done = records[i]
		}
	}
	request := record.Request
	if pools, err = poolsOfRecord(record, pools); err != nil {
		return nil, err
	}
	if request.Provider != "" && request.Operation.Host.IsZero() && back.Undo == "" {
		return u, e.planReversion(ctx, u, pools, back)
	}
	if u.Done != nil {
		return u, nil
	}
	again := back.Again
	u.byCommand = func(ctx context.Context, record *runner.Record) error {
		back, err := options.ForUndo(record)
		switch back.Again = again; {
		case err != nil || len(back.Nodes) == 0:
		case back.Undo == "":
			err = &IrreversibleError{record, "no undo command is given"}
		case request.Provider != "":
			u.Rollout, err = e.OneRollout(ctx, pools, back)
		case back.Host.IsZero():
			u.Rollout, err = roll.Command(on, clusterName, request.Targets[0].Selector, back.Undo, back)
		default:
			u.Rollout, err = roll.Hosts(on, clusterName, request.Targets[0].Selector, back)
		}
		return err
	}
	return u, u.byCommand(ctx, record)
}

// poolsOfRecord picks the pools that a rollout was of.
func poolsOfRecord(record *runner.Record, pools []v1alpha1.Pool) ([]v1alpha1.Pool, error) {
	if record.Request.Provider == "" {
		return nil, nil
	}
	pools = slices.DeleteFunc(slices.Clone(pools), func(p v1alpha1.Pool) bool { return !slices.Contains(record.Targets, p.ProviderPoolName()) })
	if len(pools) != len(record.Targets) {
		return nil, fmt.Errorf("rollout %s was of pool %s; name that with -f, or with --provider and --cluster", record.ID, strings.Join(record.Targets, ", "))
	}
	return pools, nil
}

// planReversion plans the earlier settings, and no other change that the pools' files may hold.
func (e *Engine) planReversion(ctx context.Context, u *Undo, pools []v1alpha1.Pool, back roll.Options) (err error) {
	options := PlanOptions{IncludeCordoned: back.IncludeCordoned, Policy: back.Policy, undo: back}
	u.Plan, err = e.plan(ctx, pools, options, func(p *v1alpha1.Pool, s *site, all []*pool.Observed) (*PoolPlan, error) {
		observed, err := s.existing(all, p.ProviderPoolName())
		if err != nil {
			return nil, err
		}
		earlier, targets := poolFromObserved(p, observed), u.Of.Request.Targets
		from := targets[slices.Index(u.Of.Targets, observed.Name)].From
		// Once undone, a pool may have been given newer settings on purpose. Only its update strategy may be left to restore.
		if u.Done != nil || len(from) == 0 && len(targets) > 1 {
			return &PoolPlan{Pool: earlier}, nil
		}
		if err := roll.Revert(s.provider, &earlier.Spec, from); err != nil {
			return nil, &IrreversibleError{u.Of, err.Error()}
		}
		return &PoolPlan{Pool: earlier}, nil
	})
	if err == nil && u.Done != nil && slices.ContainsFunc(u.Plan.Clusters[0].Pools, func(p *PoolPlan) bool {
		step := p.Step(pool.Replace)
		return step != nil && len(step.Replaces) > 0
	}) {
		u.Plan = nil
	}
	return err
}

// irreversible says why a plan's replacement of machines could not be undone, or returns nil.
func (c *ClusterPlan) irreversible(p *PoolPlan, observed *pool.Observed) error {
	from := map[string][]string{}
	for _, setting := range p.desired.Settings {
		if has := pool.ValueOf(observed.Settings, setting.Field); setting.Effect == pool.Outdates && has != "" && has != setting.Value {
			from[setting.Field] = []string{has}
		}
	}
	if len(from) == 0 {
		return nil // An earlier plan made the change, and has said so.
	}
	return roll.Revert(c.site.provider, observed.Spec.DeepCopy(), from)
}

// Undo ends the rollout, if it is unfinished, and takes its nodes back. It can be repeated.
func (e *Engine) Undo(ctx context.Context, u *Undo, sink progress.Sink) error {
	if u.Plan != nil {
		if err := u.Plan.checkApplicable(false); err != nil {
			return err
		}
	}
	wasLive := u.Of.Open() && !u.Of.Archived
	if wasLive {
		if err := u.on.End(ctx, u.Of.ID, sink); err != nil {
			return err
		}
	}
	if u.Plan != nil {
		return e.Apply(ctx, u.Plan, ApplyOptions{}, sink)
	}
	if wasLive && u.byCommand != nil {
		// Its runner may have reached further nodes since the plan.
		ended, err := runner.ReadRecord(ctx, u.on.Cluster, u.Of.ID)
		if err == nil {
			err = u.byCommand(ctx, ended)
		}
		if err != nil {
			return err
		}
	}
	if u.Rollout == nil {
		return nil
	}
	return u.Rollout.Complete(ctx, sink)
}
