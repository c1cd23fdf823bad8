package operator

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// runController gives each Rollout a worker, and writes what that reports.
type runController struct {
	*shared
	workers[*runWorker]
}

func addRolloutController(ctx context.Context, mgr manager.Manager, o *shared) error {
	// The Pools must not go without their operator because only its image was upgraded.
	if _, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.Rollout{}); meta.IsNoMatchError(err) {
		o.Log.Warn("the cluster has no Rollout kind, so only Pools are reconciled; upgrade the chart, or apply deploy/install.yaml")
		return nil
	}
	c := &runController{shared: o}
	return errors.Join(
		builder.ControllerManagedBy(mgr).For(&v1alpha1.Rollout{}).WatchesRawSource(source.Func(c.listen)).Complete(c),
		mgr.Add(manager.RunnableFunc(c.awaitEnd)),
		metrics.Registry.Register(runCollector{c}),
	)
}

// Reconcile implements reconcile.Reconciler.
func (c *runController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var r v1alpha1.Rollout
	if err := c.pools.Get(ctx, request.NamespacedName, &r); err != nil {
		if apierrors.IsNotFound(err) {
			c.forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	w, running := c.of(request, r.UID, func(enqueue func()) *runWorker { return newRunWorker(c.shared, r.DeepCopy(), enqueue) })
	if !running {
		return reconcile.Result{}, nil
	}
	w.setRollout(r.DeepCopy())
	latest := w.latest()
	status := latest.statusAfter(r.Status)
	if status.ObservedGeneration != r.Generation || equality.Semantic.DeepEqual(status, r.Status) {
		return reconcile.Result{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r.Status = status
	// After a conflict, the newer Rollout is on its way here.
	if err := c.pools.Status().Update(ctx, &r); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, nil
}
