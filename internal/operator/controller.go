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
	"poolwright.dev/poolwright/internal/roll"
)

const (
	callTimeout = 30 * time.Second
	// statusDelay gathers a pool's news into one write.
	statusDelay = 500 * time.Millisecond
)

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

	engines  engines
	rollouts roll.Queue
}

// poolController gives each Pool a worker, and writes what that reports.
type poolController struct {
	*shared

	mu      sync.Mutex
	workers map[types.NamespacedName]*worker
	working sync.WaitGroup
	// life and queue are set before the first reconcile.
	life  context.Context //nolint:containedctx // workers outlast the reconcile that starts them
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

func newController(o *shared) *poolController {
	return &poolController{shared: o, workers: map[types.NamespacedName]*worker{}}
}

// listen makes the workers a source of reconciles.
func (c *poolController) listen(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.life, c.queue = context.WithoutCancel(ctx), queue
	return nil
}

// awaitEnd holds on to the leadership until the workers have given their nodes back.
func (c *poolController) awaitEnd(ctx context.Context) error {
	<-ctx.Done()
	c.mu.Lock()
	for _, w := range c.workers {
		w.stop()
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
	w := c.workerOf(request, &p)
	if w == nil {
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

// workerOf returns nil once the operator is stopping.
func (c *poolController) workerOf(request reconcile.Request, p *v1alpha1.Pool) *worker {
	c.mu.Lock()
	defer c.mu.Unlock()
	former := c.workers[request.NamespacedName]
	switch {
	case c.life == nil:
		return nil
	case former != nil && former.uid == p.UID:
		return former
	case former != nil:
		former.stop()
	}
	life, stop := context.WithCancel(c.life)
	w := newWorker(c.shared, p.DeepCopy(), stop, func() { c.queue.AddAfter(request, statusDelay) })
	c.workers[request.NamespacedName] = w
	c.working.Go(func() { w.work(life) })
	return w
}

func (c *poolController) forget(name types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.workers[name]; w != nil {
		w.stop()
		delete(c.workers, name)
	}
}

func (c *poolController) allWorkers() []*worker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.workers))
}
