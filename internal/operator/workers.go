package operator

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// statusDelay gathers a resource's news into one write.
const statusDelay = 500 * time.Millisecond

// errDeleted is the cause with which a worker's context ends once its resource is gone.
var errDeleted = errors.New("the resource was deleted")

// workers gives each resource of one kind a goroutine.
type workers[W interface{ work(context.Context) }] struct {
	mu      sync.Mutex
	running map[types.NamespacedName]started[W]
	working sync.WaitGroup
	// life and queue are set before the first reconcile.
	life  context.Context //nolint:containedctx // workers outlast the reconcile that starts them
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

type started[W any] struct {
	worker W
	uid    types.UID
	stop   context.CancelCauseFunc
}

// listen makes the workers a source of reconciles.
func (c *workers[W]) listen(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.life, c.queue, c.running = context.WithoutCancel(ctx), queue, map[types.NamespacedName]started[W]{}
	return nil
}

// awaitEnd holds on to the leadership until the workers have given their nodes back.
func (c *workers[W]) awaitEnd(ctx context.Context) error {
	<-ctx.Done()
	c.mu.Lock()
	for _, w := range c.running {
		w.stop(nil)
	}
	c.life = nil
	c.mu.Unlock()
	c.working.Wait()
	return nil
}

// of returns a resource's worker, which it starts if need be. It reports false once the operator is stopping.
func (c *workers[W]) of(request reconcile.Request, uid types.UID, create func(enqueue func()) W) (_ W, running bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	former, known := c.running[request.NamespacedName]
	switch {
	case c.life == nil:
		return former.worker, false
	case known && former.uid == uid:
		return former.worker, true
	case known:
		former.stop(nil)
	}
	life, stop := context.WithCancelCause(c.life)
	w := create(func() { c.queue.AddAfter(request, statusDelay) })
	c.running[request.NamespacedName] = started[W]{w, uid, stop}
	c.working.Go(func() { w.work(life) })
	return w, true
}

func (c *workers[W]) forget(name types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w, known := c.running[name]; known {
		w.stop(errDeleted)
		delete(c.running, name)
	}
}

func (c *workers[W]) all() (all []W) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.running {
		all = append(all, w.worker)
	}
	return all
}
