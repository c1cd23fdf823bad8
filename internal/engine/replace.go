package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// replace rolls the machines that a change has outdated, and then lets the provider have its rollouts back.
func (r *reconciler) replace(ctx context.Context, now observation) (waiting string, err error) {
	var unrolled []*PoolPlan
	for _, w := range now.work {
		step := w.left.Step(pool.Replace)
		if step == nil || step.Postponed {
			continue
		}
		var wait string
		switch {
		case step.Wait != "":
			wait = step.Wait
		case !r.rolled[w.Name]:
			// Even with nothing outdated, a killed run may have left a successor to verify and give back.
			wait, unrolled = w.awaitedSuccessors(now.view), append(unrolled, w.PoolPlan)
		case len(step.Replaces) > 0:
			err = fmt.Errorf("pool %s: workers %s are still outdated, so the pool's own updates stay off; run the command again to replace them", w.Name, strings.Join(step.Replaces, ", "))
		default:
			wait, err = r.applyStep(ctx, w, *step)
		}
		if err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, wait)
	}
	if waiting != "" || len(unrolled) == 0 {
		return waiting, nil
	}
	job, err := r.replacementOf(ctx, r.plan, unrolled, now.all, nil)
	if err != nil {
		return "", err
	}
	for _, p := range unrolled {
		r.rolled[p.Name] = true
	}
	r.scheduleRollout(job, now)
	return "", nil
}

// awaitedSuccessors says what the machines that are up to date still need. Until then they spend the budget.
func (w *poolWork) awaitedSuccessors(v *view.View) string {
	readiness := pool.Assess(w.observed, w.wants(), v)
	starting := func(m pool.MachineStatus) bool {
		return m.Waiting != "" && (m.Leaving || !m.Outdated && m.State != view.MachineFailed)
	}
	if w.observed.Filling() || slices.ContainsFunc(readiness.Machines, starting) {
		return readiness.Waiting
	}
	return ""
}
