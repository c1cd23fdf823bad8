package hypershift

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// mirror holds the objects of one kind, as a controller's cache does: a moment late.
type mirror[T any] struct {
	mu      sync.Mutex
	objects map[string]*T
}

// follow fills the mirror until ctx ends.
func (m *mirror[T]) follow(ctx context.Context, c *Cluster, kind string) {
	store := func(changed any) {
		object, value := changed.(*unstructured.Unstructured), new(T)
		text, err := object.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(text, value)
		}
		if err != nil {
			c.fail(fmt.Errorf("read %s %s: %w", kind, object.GetName(), err))
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.objects == nil {
			m.objects = map[string]*T{}
		}
		m.objects[object.GetName()] = value
	}
	resource, namespace := c.resourceOf(kind)
	informer := dynamicinformer.NewFilteredDynamicInformer(c.management, resource, namespace, 0, nil, nil).Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: store, UpdateFunc: func(_, changed any) { store(changed) },
		DeleteFunc: func(gone any) {
			name, _ := cache.DeletionHandlingObjectToName(gone) // an informer hands out only objects
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.objects, name.Name)
		},
	})
	if c.fail(err); err == nil {
		informer.RunWithContext(ctx)
	}
}

// get returns nil for an object that is not there.
func (m *mirror[T]) get(name string) *T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.objects[name]
}

// all returns the objects in order of name.
func (m *mirror[T]) all() (objects []*T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.objects)) {
		objects = append(objects, m.objects[name])
	}
	return objects
}
