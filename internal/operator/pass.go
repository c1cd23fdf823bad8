package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/claim"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/pool"
)

// pass is one go at making a pool what its Pool says.
type pass struct {
	*keeper
	pool   *v1alpha1.Pool
	access access

	engine engine.Engine
	place  *engine.Place
	claim  claim.Claim
	// seen is the pool as last read; its State is empty until then.
	seen engine.PoolStatus
	// synced is set once nothing is left to change, and deferred says why a rollout is not running.
	synced   bool
	deferred string
	purchase *v1alpha1.Purchase
	next     wake
}

// run makes the pass, reports on it, and says when the next is due. Denied is the error of accessOf.
func (p *pass) run(ctx context.Context, denied error) wake {
	err := p.tend(ctx, denied)
	// Neither a pause nor anything that has gone wrong may cost the drain ahead of a reservation's end.
	if (err != nil || p.pool.Paused()) && ctx.Err() == nil {
		if (p.ending == nil || p.pool.Paused()) && denied == nil && !errors.Is(err, errOvertaken) {
			p.recallEnd(ctx)
		}
		p.vacate(ctx)
	}
	if ctx.Err() != nil {
		return wake{}
	}
	p.conclude(err)
	if p.ending != nil && time.Now().Before(p.drainDue) {
		p.next.by(p.drainDue)
	}
	p.next.by(p.nextResync(p.pool))
	return p.next
}

func (p *pass) tend(ctx context.Context, denied error) error {
	if denied == nil {
		p.engine = p.engines.lend(p.pool, p.access, p.PollEvery)
	}
	p.engine.Holder = claim.Holder{Home: p.home, Namespace: p.pool.Namespace, Name: p.pool.Name}
	if p.pool.DeletionTimestamp != nil {
		return p.remove(ctx, denied)
	}
	if rewritten, err := p.adoptScale(ctx); rewritten || err != nil {
		return err
	}
	if err := cmp.Or(p.check(), denied); err != nil {
		return err
	}
	if err := p.reach(ctx); err != nil {
		return err
	}
	if p.holds() {
		if err := p.hold(ctx); err != nil {
			return err
		}
	}
	if p.pool.Paused() {
		seen, err := p.engine.Inspect(ctx, p.alone())
		if err != nil {
			return err
		}
		p.seen = seen[0]
		return p.settleCreation(ctx)
	}
	return p.converge(ctx)
}

// alone is the Pool as the engine gets it. It never has an exec hook, as the drain ahead of a
// reservation's end goes on even while the spec is refused.
func (p *pass) alone() []v1alpha1.Pool {
	given := p.pool.DeepCopy()
	if policy := given.Spec.Rollout; policy != nil {
		policy.BeforeDrain, policy.AfterUpdate = slices.DeleteFunc(policy.BeforeDrain, executes), slices.DeleteFunc(policy.AfterUpdate, executes)
	}
	return []v1alpha1.Pool{*given}
}

func executes(h v1alpha1.Hook) bool { return h.Exec != "" }

func (p *pass) checkHooks() error {
	if policy := p.pool.Spec.Rollout; policy != nil && slices.ContainsFunc(slices.Concat(policy.BeforeDrain, policy.AfterUpdate), executes) {
		return stalled(reasonUnsupported, errors.New("spec.rollout has an exec hook, which needs your shell; use restartPods or waitForPods, or roll the pool with the command line"))
	}
	return nil
}

// check applies the rules that a file is held to and a CRD cannot state.
func (p *pass) check() error {
	// A pause must take effect whatever the spec says.
	if p.checked == p.pool.Generation || p.pool.Paused() {
		return nil
	}
	if err := p.checkHooks(); err != nil {
		return err
	}
	stated := &v1alpha1.Pool{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.PoolKind}, Spec: p.pool.Spec}
	stated.Name = p.pool.Name
	if err := manifest.CheckPool(stated); err != nil {
		return stalled(reasonInvalid, errors.New(strings.ReplaceAll(err.Error(), "\n", ". ")))
	}
	p.checked = p.pool.Generation
	return nil
}

// reach connects to the pool's cluster, and looks there for its claim.
func (p *pass) reach(ctx context.Context) (err error) {
	p.place, err = p.engine.Reach(ctx, p.pool)
	if _, explained := errors.AsType[*setback](err); err != nil && !explained && !errors.Is(err, pool.ErrUnsettled) {
		return fmt.Errorf("%w (%s)", err, p.access.source)
	} else if err != nil {
		return err
	}
	p.lastPlace = &engine.Place{Info: p.place.Info, Cluster: p.place.Cluster}
	return p.findClaim(ctx)
}
