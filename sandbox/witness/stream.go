package witness

import (
	"context"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const reconnectPause = 50 * time.Millisecond

// object is a Node, a Pod or a PodDisruptionBudget.
type object = metav1.Object

// change is one write to the cluster.
type change struct {
	version uint64
	seen    time.Time
	object  object
	deleted bool
}

// stream records the changes to one resource.
type stream struct {
	resource string
	source   *cache.ListWatch

	// objects is the resource's state at version.
	version uint64
	objects map[types.UID]object
	changes []change
}

func newStream(client rest.Interface, resource string) *stream {
	return &stream{
		resource: resource,
		source:   cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything()),
		objects:  map[types.UID]object{},
	}
}

func (s *stream) latestVersion(ctx context.Context) (uint64, error) {
	list, err := s.source.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, fmt.Errorf("list %s: %w", s.resource, err)
	}
	return versionOf(list)
}

func (s *stream) beginAt(ctx context.Context, version uint64) ([]object, error) {
	objects, err := s.listAt(ctx, version)
	for _, o := range objects {
		s.objects[o.GetUID()] = o
	}
	s.version = version
	return objects, err
}

// follow outlasts restarts of the API server. It drops its errors, as Stop's catchUp either
// makes up for them or fails itself.
func (s *stream) follow(ctx context.Context) {
	for {
		if err := s.watch(ctx); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			if latest, err := s.latestVersion(ctx); err == nil && s.catchUp(ctx, latest) == nil {
				continue
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconnectPause):
		}
	}
}

func (s *stream) watch(ctx context.Context) error {
	events, err := s.source.WatchWithContext(ctx, metav1.ListOptions{
		ResourceVersion: strconv.FormatUint(s.version, 10), AllowWatchBookmarks: true,
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		o, isObject := event.Object.(object)
		if !isObject {
			return apierrors.FromObject(event.Object)
		}
		version, err := versionOf(event.Object)
		if err != nil {
			return err
		}
		s.version = version
		if event.Type != watch.Bookmark {
			s.record(change{object: o, deleted: event.Type == watch.Deleted})
		}
	}
	return nil
}

// catchUp records the changes up to version that no watch delivered. A restarted API server
// cannot replay them, but it can list any recent version, so halving the gap finds each write.
// Only an object that was both created and deleted inside the gap can escape.
func (s *stream) catchUp(ctx context.Context, version uint64) error {
	if version <= s.version {
		return nil
	}
	objects, err := s.listAt(ctx, version)
	if err != nil {
		return err
	}
	changes := s.changesTo(objects)
	if len(changes) > 0 && version > s.version+1 {
		if err := s.catchUp(ctx, (s.version+version)/2); err != nil {
			return err
		}
		return s.catchUp(ctx, version)
	}
	s.version = version
	for _, c := range changes {
		s.record(c)
	}
	return nil
}

func (s *stream) changesTo(objects []object) []change {
	var changes []change
	listed := map[types.UID]bool{}
	for _, o := range objects {
		listed[o.GetUID()] = true
		if known := s.objects[o.GetUID()]; known == nil || known.GetResourceVersion() != o.GetResourceVersion() {
			changes = append(changes, change{object: o})
		}
	}
	for uid, known := range s.objects {
		if !listed[uid] {
			changes = append(changes, change{object: known, deleted: true})
		}
	}
	return changes
}

func (s *stream) record(c change) {
	c.version, c.seen = s.version, time.Now()
	s.changes = append(s.changes, c)
	if c.deleted {
		delete(s.objects, c.object.GetUID())
	} else {
		s.objects[c.object.GetUID()] = c.object
	}
}

func (s *stream) listAt(ctx context.Context, version uint64) ([]object, error) {
	list, err := s.source.ListWithContext(ctx, metav1.ListOptions{
		ResourceVersion: strconv.FormatUint(version, 10), ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	})
	if err != nil {
		return nil, fmt.Errorf("list %s as of version %d: %w", s.resource, version, err)
	}
	var objects []object
	err = meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		o, err := meta.Accessor(item)
		objects = append(objects, o)
		return err
	})
	return objects, err
}

func versionOf(listOrObject runtime.Object) (uint64, error) {
	text, err := meta.NewAccessor().ResourceVersion(listOrObject)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(text, 10, 64)
}
