package pool

import "sync"

// Memory holds what a provider looks up once for many pools. The zero value is empty, and it is
// safe for concurrent use.
type Memory[K comparable, V any] struct{ entries sync.Map }

type memoryEntry[V any] struct {
	mu    sync.Mutex
	known bool
	value V
}

// Recall returns the first answer for a key that was no error. Those who ask for one key take turns.
func (m *Memory[K, V]) Recall(key K, ask func() (V, error)) (_ V, err error) {
	stored, _ := m.entries.LoadOrStore(key, &memoryEntry[V]{})
	entry := stored.(*memoryEntry[V])
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if !entry.known {
		entry.value, err = ask()
		entry.known = err == nil
	}
	return entry.value, err
}
