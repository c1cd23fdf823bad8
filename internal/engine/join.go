package engine

import (
	"context"
	"fmt"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
)

// join hands out the joining of a pool's listed machines, which takes too long for a turn.
func (c *Convergence) join(_ context.Context, now sight) (string, error) {
	for _, w := range now.work {
		step := w.left.Step(pool.Join)
		if step == nil {
			continue
		}
		if c.accepted(w, *step) {
			return "", fmt.Errorf("pool %s: host %s has left the cluster since it joined; run the command again", w.Name, step.Nodes[0])
		}
		c.calls[keyOf(w, *step)], c.turn.Again = &call{tries: 1}, true
		c.turn.Join = func(ctx context.Context, sink progress.Sink) error {
			if err := c.plan.site.provider.(pool.Joiner).Join(ctx, *step, w.desired, sink); err != nil {
				return fmt.Errorf("pool %s: %w", w.Name, err)
			}
			return nil
		}
		break
	}
	return "", nil
}
