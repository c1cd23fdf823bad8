package operator

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"poolwright.dev/poolwright/api/v1alpha1"
)

const (
	callTimeout = 30 * time.Second
	// statusDelay gathers a pool's news into one write.
	statusDelay = 500 * time.Millisecond
)

// office is what all keepers share.
type office struct {
	Options
	// home identifies the cluster that holds the Pools.
	home string
	// pools reads from a cache, and live from the API server.
	pools    client.Client
	live     client.Reader
	secrets  typedcore.SecretsGetter
	events   record.EventRecorder
	failures *prometheus.CounterVec

	engines  engines
	rollouts turnstile
}

// poolController gives each Pool a keeper, and writes what that reports.
type poolController struct {
	*office

	mu      sync.Mutex
	keepers map[types.NamespacedName]*keeper
	working sync.WaitGroup
	// life and queue are set before the first reconcile.
	life  context.Context //nolint:containedctx // keepers outlast the reconcile that starts them
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

func newController(o *office) *poolController {
	return &poolController{office: o, keepers: map[types.NamespacedName]*keeper{}}
}

// listen makes the keepers a source of reconciles.
func (c *poolController) listen(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.life, c.queue = context.WithoutCancel(ctx), queue
	return nil
}

// awaitEnd holds on to the leadership until the keepers have given their nodes back.
func (c *poolController) awaitEnd(ctx context.Context) error {
	<-ctx.Done()
	c.mu.Lock()
	for _, k := range c.keepers {
		k.dismiss()
	}
	c.life = nil
	c.mu.Unlock()
	c.working.Wait()
	return nil
}

// Reconcile implements reconcile.Reconciler. Its one call is to the cluster that holds the Pool.
func (c *poolController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var p v1alpha1.Pool
	if err := c.pools.Get(ctx, request.NamespacedName, &p); err != nil {
		if apierrors.IsNotFound(err) {
			c.forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	k := c.keeperOf(request, &p)
	if k == nil {
		return reconcile.Result{}, nil
	}
	k.hand(p.DeepCopy())
	latest := k.latest()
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

// keeperOf returns nil once the operator is stopping.
func (c *poolController) keeperOf(request reconcile.Request, p *v1alpha1.Pool) *keeper {
	c.mu.Lock()
	defer c.mu.Unlock()
	former := c.keepers[request.NamespacedName]
	switch {
	case c.life == nil:
		return nil
	case former != nil && former.uid == p.UID:
		return former
	case former != nil:
		former.dismiss()
	}
	life, dismiss := context.WithCancel(c.life)
	k := newKeeper(c.office, p.DeepCopy(), dismiss, func() { c.queue.AddAfter(request, statusDelay) })
	c.keepers[request.NamespacedName] = k
	c.working.Go(func() { k.work(life) })
	return k
}

func (c *poolController) forget(name types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k := c.keepers[name]; k != nil {
		k.dismiss()
		delete(c.keepers, name)
	}
}

func (c *poolController) allKeepers() []*keeper {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.keepers))
}
