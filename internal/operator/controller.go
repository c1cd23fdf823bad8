package operator

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/notify"
	"poolwright.dev/poolwright/internal/roll"
)

const callTimeout = 30 * time.Second

// shared is what all workers share.
type shared struct {
	Options
	// home identifies the cluster that holds the Pools.
	home string
	// pools reads from a cache, and live from the API server.
	pools    client.Client
	live     client.Reader
	secrets  typedcore.SecretsGetter
	events   record.EventRecorder
	failures *prometheus.CounterVec

	// stopping reports whether the operator has been told to stop.
	stopping func() bool
	sender   notify.Sender

	engines  engines
	rollouts roll.Queue
}

// poolController gives each Pool a worker, and writes what that reports.
type poolController struct {
	*shared
	workers[*worker]
}

func newController(o *shared) *poolController { return &poolController{shared: o} }

// Reconcile implements reconcile.Reconciler. Its one call is to the cluster that holds the Pool.
func (c *poolController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var p v1alpha1.Pool
	if err := c.pools.Get(ctx, request.NamespacedName, &p); err != nil {
		if apierrors.IsNotFound(err) {
			c.forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	w, running := c.of(request, p.UID, func(enqueue func()) *worker { return newWorker(c.shared, p.DeepCopy(), enqueue) })
	if !running {
		return reconcile.Result{}, nil
	}
	w.setPool(p.DeepCopy())
	latest := w.latest()
	if latest.generation != p.Generation {
		return reconcile.Result{}, nil
	}
	status := latest.statusAfter(p.Status)
	if equality.Semantic.DeepEqual(status, p.Status) {
		return reconcile.Result{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	p.Status = status
	// After a conflict, the newer Pool is on its way here.
	if err := c.pools.Status().Update(ctx, &p); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, nil
}
