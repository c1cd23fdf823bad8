package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// errOvertaken ends a pass that has nothing to report, as the next one follows at once.
var errOvertaken = errors.New("the pass was overtaken")

func (p *pass) again() error {
	p.next.by(time.Now())
	return errOvertaken
}

// edit changes the Pool as it is stored now.
func (p *pass) edit(ctx context.Context, change func(*v1alpha1.Pool) bool) error {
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
		return errOvertaken
	}
	return err
}

// adoptScale moves a size that kubectl scale has set into the field in which the Pool states it.
func (p *pass) adoptScale(ctx context.Context) (rewritten bool, _ error) {
	scaled := func(spec *v1alpha1.PoolSpec) bool {
		return spec.Size != nil && spec.IBM != nil && spec.IBM.SizePerZone != nil && len(spec.IBM.Zones) > 0
	}
	if !scaled(&p.pool.Spec) {
		return false, nil
	}
	err := p.edit(ctx, func(stored *v1alpha1.Pool) bool {
		spec := &stored.Spec
		if !scaled(spec) {
			return false
		}
		spec.IBM.SizePerZone, spec.Size = new(*spec.Size/int32(len(spec.IBM.Zones))), nil
		return true
	})
	if err == nil {
		err = errOvertaken
	}
	return true, err
}

// findClaim refuses a pool that another Pool holds, unless that one is known to be gone.
func (p *pass) findClaim(ctx context.Context) error {
	claims, err := p.place.Claims(ctx)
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
	return stalled(reasonConflict, fmt.Errorf("%s keeps pool %s of cluster %s already; %s", found.Holder, found.Pool, p.place.Name, remedy))
}

// holds is false for a claim that an earlier Pool of the same name has left behind.
func (p *pass) holds() bool {
	return p.claim.Holder == p.engine.Holder && (p.accepted || controllerutil.ContainsFinalizer(p.pool, v1alpha1.Finalizer))
}

// hold makes the pool this Pool's, to change and to delete. It follows a plan that can be applied:
// a Pool that named someone's pool by mistake, and was refused, can then be deleted without harm.
func (p *pass) hold(ctx context.Context) error {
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
			return errOvertaken
		}
	}
	if p.accepted = true; p.holds() && p.claim.Paused == p.pool.Paused() {
		return nil
	}
	wanted := p.claim
	wanted.Cluster, wanted.Pool, wanted.Holder, wanted.Paused = p.place.ID, p.pool.ProviderPoolName(), p.engine.Holder, p.pool.Paused()
	switch stored, err := wanted.Store(ctx, p.place.Cluster); {
	case err != nil:
		return err
	case !stored:
		return p.again()
	}
	p.claim = wanted
	return nil
}
