package roll

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"poolwright.dev/poolwright/internal/rollout"
)

// InOrder runs the rollouts of several clusters one after another, and returns the outcome that most
// needs a person. A failure stops the rest, as it would fail there too; a blocker or a closed window does not.
func InOrder[R interface{ Cluster() string }](ctx context.Context, rollouts []R, run func(R) (rollout.Outcome, error)) (rollout.Outcome, error) {
	worst := rollout.Complete
	for _, r := range rollouts {
		if errors.Is(ctx.Err(), context.Canceled) {
			return rollout.Interrupted, fmt.Errorf("interrupted before cluster %s, where nothing was changed; the same command goes on there", r.Cluster())
		}
		switch outcome, err := run(r); {
		case err != nil || outcome != rollout.Complete && outcome != rollout.Blocked && outcome != rollout.Postponed:
			return outcome, err
		case outcome != rollout.Complete && worst != rollout.Blocked:
			worst = outcome
		}
	}
	return worst, nil
}

// Queue lets one pool of a cluster roll at a time. The cluster's Lease sees to that anyway, but
// each rollout that waited for it would hold a view of the whole cluster.
type Queue struct {
	mu   sync.Mutex
	busy map[string]chan struct{}
}

// Enter returns the way to leave, or else a channel that is closed once the cluster is free.
func (q *Queue) Enter(cluster string) (leave func(), free <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if free, busy := q.busy[cluster]; busy {
		return nil, free
	}
	if q.busy == nil {
		q.busy = map[string]chan struct{}{}
	}
	q.busy[cluster] = make(chan struct{})
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		close(q.busy[cluster])
		delete(q.busy, cluster)
	}), nil
}
