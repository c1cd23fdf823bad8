package cluster

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"poolwright.dev/poolwright/internal/view"
)

const (
	pageSize    = 1000
	pageTimeout = time.Minute
	// watchSeconds makes the server end a watch now and then, which shows up a dead connection.
	watchSeconds  = 300
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 2 * time.Second
)

// reflector lists and watches one kind, and emits changes. An informer would keep every object whole,
// and does not report when it has lost the server.
type reflector struct {
	kind
	emit func([]view.Change)
	// present holds how to drop each object, for those that vanish while no watch runs.
	present map[view.Key]view.Change
	version string
	// emitted is the highest resourceVersion whose change has been emitted.
	emitted atomic.Uint64
	// lost is set while changes may be missed, and points at the error of the last try.
	lost atomic.Pointer[error]
}

// load lists every object, a page at a time.
func (f *reflector) load(ctx context.Context) error {
	present := make(map[view.Key]view.Change, len(f.present))
	options := metav1.ListOptions{FieldSelector: f.fields, LabelSelector: f.labels, Limit: pageSize}
	for {
		page, err := f.page(ctx, options, present)
		if err != nil {
			return err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			f.version = page.GetResourceVersion()
			break
		}
	}
	var drops []view.Change
	for key, drop := range f.present {
		if present[key] == nil {
			drops = append(drops, drop)
		}
	}
	f.present = present
	f.deliver(drops...)
	return nil
}

func (f *reflector) page(ctx context.Context, options metav1.ListOptions, present map[view.Key]view.Change) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	list, err := f.list(ctx, options)
	if err != nil {
		return nil, err
	}
	var puts []view.Change
	// Each item is copied, or one pointer into it would keep the whole page alive.
	err = meta.EachListItemWithAlloc(list, func(object runtime.Object) error {
		put, drop := f.convert(object.(metav1.Object))
		key := view.KeyOf(object.(metav1.Object))
		puts, present[key] = append(puts, put), drop
		if f.present != nil {
			f.present[key] = drop
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.emit(puts)
	return meta.ListAccessor(list)
}

func (f *reflector) deliver(changes ...view.Change) {
	f.emit(changes)
	f.emitted.Store(view.VersionOf(&metav1.ObjectMeta{ResourceVersion: f.version}))
}

// follow watches until ctx ends, and lists again where the server cannot resume.
func (f *reflector) follow(ctx context.Context) {
	for pause := minRetryDelay; ; {
		began := time.Now()
		err := f.stream(ctx)
		if time.Since(began) > maxRetryDelay {
			if pause = minRetryDelay; err == nil && ctx.Err() == nil {
				continue
			}
		}
		f.lost.Store(&err)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			f.version = ""
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			pause = min(2*pause, maxRetryDelay)
		}
	}
}

func (f *reflector) stream(ctx context.Context) error {
	// After a break only a list is known to be current: a resumed watch does not say when it has caught up.
	if f.version == "" || f.lost.Load() != nil && f.required {
		if err := f.load(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, watchSeconds*time.Second+pageTimeout)
	defer cancel()
	events, err := f.watch(ctx, metav1.ListOptions{
		FieldSelector: f.fields, LabelSelector: f.labels, ResourceVersion: f.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds)),
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	if f.lost.Swap(nil) != nil {
		f.emit(nil)
	}
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		object := event.Object.(metav1.Object)
		if f.version = object.GetResourceVersion(); event.Type == watch.Bookmark {
			continue
		}
		put, drop := f.convert(object)
		if f.present[view.KeyOf(object)] = drop; event.Type == watch.Deleted {
			delete(f.present, view.KeyOf(object))
			put = drop
		}
		f.deliver(put)
	}
	return nil
}
