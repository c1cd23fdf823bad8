package ionos

import "sync"

// syncMap is a typed sync.Map.
type syncMap[K comparable, V any] struct{ sync.Map }

// get returns the zero value for a missing key.
func (m *syncMap[K, V]) get(key K) V {
	stored, _ := m.Load(key)
	value, _ := stored.(V)
	return value
}

func (m *syncMap[K, V]) set(key K, value V) { m.Store(key, value) }
