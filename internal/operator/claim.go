package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// errRequeue ends a sync that has nothing to report, as the next one follows at once.
var errRequeue = errors.New("the sync is to start again")

func (p *syncer) requeue() error {
	p.next.by(p.Clock.Now())
	return errRequeue
}

// edit changes the Pool as it is stored now.
func (p *syncer) edit(ctx context.Context, change func(*v1alpha1.Pool) bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var stored v1alpha1.Pool
		if err := p.live.Get(ctx, p.name, &stored); err != nil {
			return err
		}
		before := stored.DeepCopy()
		if stored.UID != p.uid || !change(&stored) {
			return nil
		}
		// A patch leaves the spec as the user spelt it.
		return p.pools.Patch(ctx, &stored, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	if apierrors.IsNotFound(err) {
		return errRequeue
	}
	return err
}

// adoptSize rewrites a Pool that kubectl scale has changed, and ends the sync if it does.
func (p *syncer) adoptSize(ctx context.Context) error {
	if !p.pool.Spec.DeepCopy().AdoptSize() {
		return nil
	}
	return cmp.Or(p.edit(ctx, func(stored *v1alpha1.Pool) bool { return stored.Spec.AdoptSize() }), errRequeue)
}

// findClaim refuses a pool that another Pool holds, unless that one is known to be gone.
func (p *syncer) findClaim(ctx context.Context) error {
	claims, err := p.cluster.Claims(ctx)
	if err != nil {
		return err
	}
	found, claimed := claims[p.pool.ProviderPoolName()]
	if p.claim = found; !claimed || found.Holder == p.engine.Holder {
		return nil
	}
	remedy := "it is in another cluster; if it is gone for good: " + found.Removal()
	if found.Holder.Home == p.home {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if apierrors.IsNotFound(p.live.Get(ctx, types.NamespacedName{Namespace: found.Holder.Namespace, Name: found.Holder.Name}, &v1alpha1.Pool{})) {
			return nil
		}
		remedy = "delete this Pool, which leaves the pool alone"
	}
	return stalled(reasonConflict, fmt.Errorf("%s keeps pool %s of cluster %s already; %s", found.Holder, found.Pool, p.cluster.Name, remedy))
}

// hasClaim is false for a claim that an earlier Pool of the same name has left behind.
func (p *syncer) hasClaim() bool {
	return p.claim.Holder == p.engine.Holder && (p.accepted || controllerutil.ContainsFinalizer(p.pool, v1alpha1.Finalizer))
}

// takeClaim makes the pool this Pool's, to change and to delete. It follows a plan that can be applied:
// a Pool that named someone's pool by mistake, and was refused, can then be deleted without harm.
func (p *syncer) takeClaim(ctx context.Context) error {
	// The finalizer comes first, so that no claim outlasts its Pool.
	if !controllerutil.ContainsFinalizer(p.pool, v1alpha1.Finalizer) {
		deleted := false
		err := p.edit(ctx, func(stored *v1alpha1.Pool) bool {
			deleted = stored.DeletionTimestamp != nil
			return !deleted && controllerutil.AddFinalizer(stored, v1alpha1.Finalizer)
		})
		if err != nil {
			return err
		}
		if deleted {
			return errRequeue
		}
	}
	if p.accepted = true; p.hasClaim() && p.claim.Paused == p.pool.Paused() {
		return nil
	}
	wanted := p.claim
	// A revision that a Pool is born with asks for nothing.
	if policy := p.pool.Spec.Rollout; wanted.Holder != p.engine.Holder && policy != nil {
		wanted.Revision = policy.Revision
	}
	wanted.Cluster, wanted.Pool, wanted.Holder, wanted.Paused = p.cluster.ID, p.pool.ProviderPoolName(), p.engine.Holder, p.pool.Paused()
	switch stored, err := wanted.Store(ctx, p.cluster.Cluster); {
	case err != nil:
		return err
	case !stored:
		return p.requeue()
	}
	p.claim = wanted
	return nil
}
