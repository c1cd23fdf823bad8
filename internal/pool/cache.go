package pool

import "sync"

// Cache holds what a provider looks up once for many pools. Its zero value is empty and safe for concurrent use.
type Cache[K comparable, V any] struct{ entries sync.Map }

type cacheEntry[V any] struct {
	mu    sync.Mutex
	known bool
	value V
}

// Get returns the first successful answer for a key. Concurrent callers for one key wait for each other.
func (m *Cache[K, V]) Get(key K, ask func() (V, error)) (_ V, err error) {
	stored, _ := m.entries.LoadOrStore(key, &cacheEntry[V]{})
	entry := stored.(*cacheEntry[V])
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if !entry.known {
		entry.value, err = ask()
		entry.known = err == nil
	}
	return entry.value, err
}
