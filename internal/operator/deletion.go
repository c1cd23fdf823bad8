package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/claim"
	"poolwright.dev/poolwright/internal/engine"
)

// remove deletes the pool of a deleted Pool, or lets go of it, and then lets the Pool go. Denied is
// the error of accessOf.
func (p *syncer) remove(ctx context.Context, denied error) error {
	if !controllerutil.ContainsFinalizer(p.pool, v1alpha1.Finalizer) {
		return errRequeue
	}
	err := denied
	if err == nil {
		err = p.connect(ctx)
	}
	if p.pool.Spec.DeletionPolicy == "" {
		if reason, unknown := p.reasonToLeave(ctx, err); unknown != nil {
			return unknown
		} else if reason != "" {
			return p.leave(ctx, reason, err)
		}
	}
	switch {
	case err == nil && !p.hasClaim(), err != nil && (p.orphans() || conditionErrorOf(err).reason == reasonConflict):
		p.log.Info("the Pool goes, and its pool is left alone", "cause", cmp.Or(err, errors.New("it never kept the pool")))
		return p.removeFinalizer(ctx)
	case err != nil:
		return fmt.Errorf("%w; to leave the pool running instead, set spec.deletionPolicy: Orphan", err)
	}
	if err := p.deletePool(ctx); err != nil {
		return err
	}
	if err := p.claim.Release(ctx, p.cluster.Cluster); err != nil {
		return err
	}
	return p.removeFinalizer(ctx)
}

// leave lets the Pool go, and changes nothing at the provider. Unreached is why the pool's cluster
// cannot be asked, if it cannot.
func (p *syncer) leave(ctx context.Context, reason string, unreached error) error {
	// Nothing would finish the rollout. A paused Pool's may be a command's.
	if unreached == nil && p.hasClaim() && !p.pool.Paused() {
		switch open, err := p.openRollout(ctx); {
		case err != nil:
			return err
		case open != nil:
			return p.abortRollout(ctx, open)
		}
	}
	if err := p.releaseClaim(ctx); err != nil && unreached == nil {
		return err
	}
	p.Note("leaving pool " + p.pool.ProviderPoolName() + " running, as " + reason + "; poolwright delete removes it")
	return p.removeFinalizer(ctx)
}

// releaseClaim needs no Secret, which a deleted namespace loses along with its Pools.
func (p *syncer) releaseClaim(ctx context.Context) error {
	if p.lastCluster == nil {
		return nil
	}
	claims, err := claim.List(ctx, p.lastCluster.Cluster, p.lastCluster.ID)
	if found, claimed := claims[p.pool.ProviderPoolName()]; claimed && found.Holder == p.engine.Holder {
		return found.Release(ctx, p.lastCluster.Cluster)
	}
	return err
}

func (p *syncer) orphans() bool { return p.pool.Spec.DeletionPolicy == v1alpha1.OrphanPolicy }

func (p *syncer) deletePool(ctx context.Context) error {
	const otherwise = ", or set spec.deletionPolicy: Orphan to leave it running"
	if p.pool.Paused() && p.orphans() {
		return nil
	}
	if err := p.takeClaim(ctx); err != nil {
		return err
	}
	switch {
	case p.pool.Paused():
		return stalled(reasonPaused, errors.New("the pool is not deleted while the Pool has the annotation "+v1alpha1.PausedAnnotation+"; remove that"+otherwise))
	case p.pool.Spec.DeletionProtection && !p.orphans():
		// The pool stays, so its reservation's end still counts.
		_, err := p.plan(ctx)
		return stalled(reasonProtected, errors.Join(errors.New("the pool has deletion protection; set spec.deletionProtection: false to delete it"+otherwise), err))
	}
	switch open, err := p.openRollout(ctx); {
	case err != nil:
		return err
	case open != nil:
		return p.abortRollout(ctx, open)
	}
	plan, err := p.engine.PlanDeletion(ctx, p.asInput(), engine.PlanOptions{})
	if err != nil {
		return err
	}
	if plan.Clusters[0].Pools[0].Protected() {
		return p.unprotect(ctx)
	}
	switch successor, err := p.successor(ctx); {
	case err != nil:
		return err
	case successor != "":
		p.Note("leaving the pool to Pool " + successor + ", which deletes it once its own nodes are usable")
		return nil
	}
	return p.applyDeletion(ctx, plan)
}

// successor names a Pool that replaces this one's pool. A rename in Git creates that and deletes this at once.
func (p *syncer) successor(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var others v1alpha1.PoolList
	if err := p.live.List(ctx, &others, client.InNamespace(p.pool.Namespace)); err != nil {
		return "", err
	}
	for _, other := range others.Items {
		here := other.Spec.Provider() == p.pool.Spec.Provider() && slices.Contains([]string{p.clusterOf(p.pool), p.cluster.Name, p.cluster.ID}, p.clusterOf(&other))
		if here && other.DeletionTimestamp == nil && other.Spec.Replaces == p.pool.ProviderPoolName() {
			return other.Name, nil
		}
	}
	return "", nil
}

// unprotect takes the protection that the spec no longer has off the pool, where the provider keeps it.
func (p *syncer) unprotect(ctx context.Context) error {
	plan, err := p.engine.PlanUnprotection(ctx, p.asInput())
	if err != nil {
		return err
	}
	if err := checkPlan(plan); err != nil {
		return err
	}
	// A pool that is to go need not be usable.
	for round, err := range p.engine.Rounds(ctx, plan, p) {
		if err != nil {
			return err
		} else if round.Settling {
			break
		}
	}
	return p.requeue()
}

func (p *syncer) applyDeletion(ctx context.Context, plan *engine.Plan) error {
	if err := checkPlan(plan); err != nil {
		return err
	}
	if err := p.checkHooks(); err != nil && len(plan.Clusters[0].Drains) > 0 {
		return err
	}
	if p.changeBackoff.active(p.Clock.Now()) {
		return cmp.Or(p.wait(&p.changeBackoff), p.deferredDeletion())
	}
	p.updateStatus(func(r *report) {
		r.synced, r.stall = conditionFalse(reasonDeleting, "the pool is being drained and deleted"), condition{}
		r.ready = r.synced
		r.block(nil)
	})
	err := p.engine.Apply(ctx, plan, engine.ApplyOptions{}, p)
	if err == nil {
		return nil
	}
	return cmp.Or(p.afterDrain(ctx, err, &p.changeBackoff), p.deferredDeletion())
}

func (p *syncer) deferredDeletion() error {
	return &conditionError{error: errors.New("the drain waits for " + p.deferred), reason: reasonDeleting}
}

func (p *syncer) removeFinalizer(ctx context.Context) error {
	if err := p.edit(ctx, func(stored *v1alpha1.Pool) bool { return controllerutil.RemoveFinalizer(stored, v1alpha1.Finalizer) }); err != nil {
		return err
	}
	p.ending = nil
	return errRequeue
}
