package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/claim"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
)

// syncer makes one attempt to bring a pool in line with its Pool.
type syncer struct {
	*worker
	pool   *v1alpha1.Pool
	access access

	engine  engine.Engine
	cluster *engine.Connection
	claim   claim.Claim
	// seen is the pool as last read; its State is empty until then.
	seen engine.PoolStatus
	// synced is set once nothing is left to change, and deferred says why a rollout is not running.
	synced   bool
	deferred string
	purchase *v1alpha1.Purchase
	next     nextSync
}

// run makes the sync, reports on it, and says when the next is due. Denied is the error of accessOf.
func (p *syncer) run(ctx context.Context, denied error) nextSync {
	err := p.sync(ctx, denied)
	// Neither a pause nor anything that has gone wrong may cost the drain ahead of a reservation's end.
	if (err != nil || p.pool.Paused()) && ctx.Err() == nil {
		if (p.ending == nil || p.pool.Paused()) && denied == nil && !errors.Is(err, errRequeue) {
			p.findEnd(ctx)
		}
		p.vacate(ctx)
	}
	if ctx.Err() != nil {
		return nextSync{}
	}
	p.setConditions(err)
	if p.ending != nil && p.Clock.Now().Before(p.drainDue) {
		p.next.by(p.drainDue)
	}
	p.next.by(p.nextResync(p.pool))
	return p.next
}

func (p *syncer) sync(ctx context.Context, denied error) error {
	if denied == nil {
		p.engine = p.engines.get(p.pool, p.access, &p.Options)
	}
	p.engine.Holder = claim.Holder{Home: p.home, Namespace: p.pool.Namespace, Name: p.pool.Name}
	p.engine.Caller = p.callerFor(p.engine.Holder.String(), p.access.secret, func(text string) { p.warn(reasonNotify, text) })
	if p.pool.DeletionTimestamp != nil {
		return p.remove(ctx, denied)
	}
	if err := p.adoptSize(ctx); err != nil {
		return err
	}
	if err := cmp.Or(p.check(), denied); err != nil {
		return err
	}
	if err := p.connect(ctx); err != nil {
		return err
	}
	if p.hasClaim() {
		if err := p.takeClaim(ctx); err != nil {
			return err
		}
	}
	if p.pool.Paused() {
		seen, err := p.engine.Inspect(ctx, p.asInput())
		if err != nil {
			return err
		}
		p.seen = seen[0]
		return p.settleCreation(ctx)
	}
	return p.converge(ctx)
}

// asInput is the Pool as the engine gets it. It never has an exec hook, as the drain ahead of a
// reservation's end goes on even while the spec is refused.
func (p *syncer) asInput() []v1alpha1.Pool { return []v1alpha1.Pool{withoutExec(p.pool)} }

func withoutExec(p *v1alpha1.Pool) v1alpha1.Pool {
	given := p.DeepCopy()
	if policy := given.Spec.Rollout; policy != nil {
		policy.BeforeDrain, policy.AfterUpdate = slices.DeleteFunc(policy.BeforeDrain, executes), slices.DeleteFunc(policy.AfterUpdate, executes)
	}
	return *given
}

func executes(h v1alpha1.Hook) bool { return h.Exec != "" }

func hasExec(policy *v1alpha1.RolloutPolicy) bool {
	return policy != nil && slices.ContainsFunc(slices.Concat(policy.BeforeDrain, policy.AfterUpdate), executes)
}

func (p *syncer) checkHooks() error {
	if hasExec(p.pool.Spec.Rollout) {
		return stalled(reasonUnsupported, errors.New("spec.rollout has an exec hook, which needs your shell; use restartPods or waitForPods, or roll the pool with the command line"))
	}
	return nil
}

// check applies the rules that a file is held to and a CRD cannot state.
func (p *syncer) check() error {
	// A pause must take effect whatever the spec says.
	if p.checked == p.pool.Generation || p.pool.Paused() {
		return nil
	}
	if err := p.checkHooks(); err != nil {
		return err
	}
	stated := &v1alpha1.Pool{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.PoolKind}, Spec: p.pool.Spec}
	stated.Name = p.pool.Name
	if err := engine.Files(p.Providers).CheckPool(stated); err != nil {
		return stalled(reasonInvalid, errors.New(strings.ReplaceAll(err.Error(), "\n", ". ")))
	}
	p.checked = p.pool.Generation
	return nil
}

// connect connects to the pool's cluster, and looks there for its claim.
func (p *syncer) connect(ctx context.Context) (err error) {
	p.cluster, err = p.engine.Connect(ctx, *p.pool)
	if _, explained := errors.AsType[*conditionError](err); err != nil && !explained && !errors.Is(err, pool.ErrTransient) {
		return fmt.Errorf("%w (%s)", err, p.access.source)
	} else if err != nil {
		return err
	}
	p.lastCluster = p.cluster
	return p.findClaim(ctx)
}
