package operator

import "sync"

// reporter holds what a worker knows of its resource, for the controller to write as the status.
type reporter[R any] struct {
	// enqueue asks for the report to be written.
	enqueue func()

	// mu also guards the worker's copy of the resource.
	mu     sync.Mutex
	report R
}

func (r *reporter[R]) latest() R {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.report
}

func (r *reporter[R]) updateStatus(edit func(*R)) {
	r.mu.Lock()
	edit(&r.report)
	r.mu.Unlock()
	r.enqueue()
}
