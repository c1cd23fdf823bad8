package ionos

import (
	"maps"
	"sync"
)

// desiredPools is what the Pools of one cluster ask for.
type desiredPools struct {
	mu sync.Mutex
	// ids holds those that Pools name, and wanted the resolved Pools by name.
	ids    map[string]bool
	wanted map[string]properties
}

func (w *desiredPools) pin(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ids == nil {
		w.ids, w.wanted = map[string]bool{}, map[string]properties{}
	}
	w.ids[id] = true
}

func (w *desiredPools) pins(id string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ids[id]
}

// put follows pin, as every Pool is opened before it is resolved.
func (w *desiredPools) put(name string, want properties) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wanted[name] = want
}

func (w *desiredPools) of(name string) properties {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.wanted[name]
}

func (w *desiredPools) all() map[string]properties {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.wanted)
}
