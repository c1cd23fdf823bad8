package remote

import "sync"

// memo makes each value once, however many hosts ask for it at the same time.
type memo[V any] struct {
	mu     sync.Mutex
	values map[string]func() (V, error)
}

func (m *memo[V]) get(key string, create func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.values == nil {
		m.values = map[string]func() (V, error){}
	}
	if m.values[key] == nil {
		m.values[key] = sync.OnceValues(create)
	}
	value := m.values[key]
	m.mu.Unlock()
	return value()
}

func (m *memo[V]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
}
