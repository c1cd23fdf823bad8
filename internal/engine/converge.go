package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// Convergence carries one cluster's plan out, a turn at a time. Every turn starts from what the
// provider and the cluster show, so a new Convergence takes over from one that was killed.
type Convergence struct {
	engine *Engine
	plan   *ClusterPlan
	calls  map[callKey]*call
	// drained holds the machines whose drain has been handed out.
	drained map[string]bool
	// rolled holds the pools whose rollout has been handed out.
	rolled map[string]bool
	stay   Stay
	turn   Turn

	observe  func([]Sighting)
	patience time.Duration
	// settlingSince is since when only nodes have been waited for.
	settlingSince time.Time
	// waits holds since when some things have been waited for.
	waits pool.Memory[string, time.Time]
}

// Turn is what came of one look at the world.
type Turn struct {
	// Notes tell of what was done.
	Notes  []string
	Status progress.Status
	// Drain, if set, must run to completion before the next turn, unless it is still at work at GiveWay:
	// a reservation's end then has the right of way.
	Drain   *runner.Job
	GiveWay time.Time
	// Buy, if set, must be called before the next turn.
	Buy func(context.Context, progress.Sink) error
	// Join, if set, must be called before the next turn too.
	Join func(context.Context, progress.Sink) error
	// Again is set when the next turn need not wait.
	Again bool
	Done  bool
}

// sight is the world during one turn.
type sight struct {
	view *view.View
	// all holds the cluster's pools, and work those of the plan.
	all  []*pool.Observed
	work []*poolWork
}

// poolWork is one pool during one turn.
type poolWork struct {
	*PoolPlan
	observed *pool.Observed
	left     pool.Changes
}

// Converge begins to carry out the plan of a cluster.
func (e *Engine) Converge(plan *ClusterPlan) *Convergence {
	return &Convergence{engine: e, plan: plan, calls: map[callKey]*call{}, drained: map[string]bool{}, rolled: map[string]bool{}}
}

// Advance does the next small thing for each pool, and waits for nothing. A reservation's end comes
// first, then whatever adds; once the new nodes are usable, the drain; then whatever removes or replaces.
func (c *Convergence) Advance(ctx context.Context, v *view.View) (Turn, error) {
	c.turn = Turn{}
	now, err := c.survey(ctx, v)
	if err != nil {
		return c.turn, err
	}
	for _, phase := range []func(context.Context, sight) (string, error){
		c.vacate, c.buy, c.build, c.join, c.awaitSuccessors, c.makeRoom, c.awaitPick, c.awaitNodes, c.drain, c.remove, c.replace, c.settle, c.awaitStart,
	} {
		waiting, err := phase(ctx, now)
		if err != nil || waiting != "" || c.turn.Again {
			c.turn.Status, c.turn.GiveWay = c.status(now, waiting), now.nextEnd()
			return c.turn, err
		}
	}
	c.turn.Status, c.turn.Done = c.status(now, ""), true
	return c.turn, nil
}

// survey plans again, and stops at anything that the reviewed plan did not show.
func (c *Convergence) survey(ctx context.Context, v *view.View) (now sight, err error) {
	now.view = v
	if now.all, err = c.plan.site.observe(ctx); err != nil {
		return now, err
	}
	for _, p := range c.plan.Pools {
		if p.Left != "" && !p.releases {
			continue
		}
		w := &poolWork{PoolPlan: p, observed: pool.Find(now.all, p.Name)}
		if err := c.refresh(ctx, w); err != nil {
			return now, err
		}
		w.left = p.replan(w.observed, v)
		if len(w.left.Refusals) > 0 {
			return now, refusalError(p.Name, w.left.Refusals[0])
		}
		if step := p.Beyond(w.left); step != nil {
			return now, fmt.Errorf("pool %s changed meanwhile, and the plan did not show what it now takes to %s; run the command again for a new plan", p.Name, step.Summary())
		}
		now.work = append(now.work, w)
	}
	if c.observe != nil {
		sightings := make([]Sighting, len(now.work))
		for i, w := range now.work {
			going := w.Delete && w.observed != nil && !w.releases
			created := c.calls[keyOf(w, pool.Step{Kind: pool.Create})] != nil
			sightings[i] = Sighting{c.plan.site.describe(w.Pool, now.all, v, w.desired.CapacityUnder(w.observed)), going || w.left.Due(), created}
		}
		c.observe(sightings)
	}
	now.view, err = c.verifiedView(ctx, now)
	return now, err
}

// next returns the pool's next step that is one call to the provider, or nil.
func (w *poolWork) next() *pool.Step {
	isCall := func(s pool.Step) bool {
		return !s.OnNodes() && !s.Postponed && s.Kind != pool.Replace && s.Kind != pool.Join
	}
	if i := slices.IndexFunc(w.left.Steps, isCall); i >= 0 {
		return &w.left.Steps[i]
	}
	return nil
}

func (c *Convergence) build(ctx context.Context, now sight) (waiting string, err error) {
	for _, w := range now.work {
		var wait string
		switch step := w.next(); {
		case step != nil && w.observed != nil && w.observed.Deleting:
			wait = "the earlier pool " + w.Name + " to be deleted"
		case step != nil && !step.Removes():
			if err = c.checkVolumes(w, step, now.view); err == nil {
				wait, err = c.take(ctx, w, *step)
			}
		default:
			err = c.tendNodes(ctx, w, now.view)
		}
		if err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, wait)
	}
	return waiting, nil
}

// makeRoom holds a drain back until it is known which nodes leave, and those that are to take their pods are usable.
func (c *Convergence) makeRoom(_ context.Context, now sight) (string, error) {
	if !c.plan.grows || !slices.ContainsFunc(now.work, func(w *poolWork) bool { return w.left.Removes() }) {
		return "", nil
	}
	for _, w := range now.work {
		if w.Delete {
			continue
		}
		if waiting := w.Unpicked(w.observed); waiting != "" && w.left.Has(pool.Resize) {
			return waiting, w.failure()
		}
		staying := w.observed.After(w.desired.SizedFor(w.observed), w.left.Takes())
		readiness := pool.Assess(staying, w.wants(), now.view)
		// A zone that is short while auto-rebalance is off fills only with the resize that follows the drain.
		if readiness.Waiting != "" && (!staying.Unbalanced || readiness.Usable < len(readiness.Machines)) {
			return readiness.Waiting, failureOf(w.Name, readiness)
		}
	}
	return "", nil
}

func (c *Convergence) drain(_ context.Context, now sight) (string, error) {
	for _, w := range now.work {
		if w.left.Removes() && w.observed.Locked {
			return w.observed.Waiting, nil
		}
	}
	due := false
	for _, w := range now.work {
		for _, id := range w.left.Takes() {
			if !c.drained[id] && now.view.NodeOfMachine(id) != nil {
				c.drained[id], due = true, true
			}
		}
	}
	if !due {
		return "", nil
	}
	job, err := c.engine.drainJob(c.plan, now.work, now.all)
	c.turn.Drain, c.turn.Again = &job, true
	return "", err
}

func (c *Convergence) remove(ctx context.Context, now sight) (waiting string, err error) {
	for _, w := range now.work {
		step := w.next()
		if step == nil {
			continue
		}
		if !c.accepted(w, *step) {
			if err := cmp.Or(c.checkVolumes(w, step, now.view), c.plan.site.confirmDrained(ctx, now.view, step.Takes)); err != nil {
				return "", err
			}
		}
		wait, err := c.take(ctx, w, *step)
		if err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, wait)
	}
	return waiting, nil
}

// settle waits until the pools that stay are usable, and the others gone.
func (c *Convergence) settle(ctx context.Context, now sight) (waiting string, err error) {
	for _, w := range now.work {
		wait, err := c.sweep(ctx, w, now.view)
		switch {
		case err != nil:
		case !w.Delete:
			readiness := pool.Assess(w.observed, w.wants(), now.view)
			if w.observed.Drops() {
				wait = "the nodes of pool " + w.Name + " to lose its former labels and taints"
			}
			// A failed machine may be one that the provider is about to take away.
			if wait = cmp.Or(readiness.Waiting, wait); !w.observed.Behind {
				err = failureOf(w.Name, readiness)
			}
		case w.observed != nil && !w.releases:
			wait, err = "pool "+w.Name+" to be deleted", w.failure()
		}
		if err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, wait)
	}
	if c.settlingSince = cmp.Or(c.settlingSince, time.Now()); waiting != "" && c.patience > 0 && time.Since(c.settlingSince) > c.patience {
		return "", ErrSettling
	}
	return waiting, nil
}

func (w *poolWork) wants() view.Wants { return w.desired.Wants(w.Pool.Spec.Ready) }

// failure is that of the pool as a whole, if it has one.
func (w *poolWork) failure() error {
	if w.observed == nil {
		return nil
	}
	return failureOf(w.Name, pool.Readiness{Failure: w.observed.Failure})
}

func failureOf(name string, readiness pool.Readiness) error {
	if readiness.Failure != "" {
		return fmt.Errorf("pool %s: %s", name, readiness.Failure)
	}
	if m := readiness.Failed(); m != nil {
		return fmt.Errorf("pool %s: worker %s is %s; make it anew with roll --node %[2]s, or scale the pool down", name, m.ID, m.Status)
	}
	return nil
}

func (c *Convergence) note(format string, args ...any) {
	c.turn.Notes = append(c.turn.Notes, fmt.Sprintf(format, args...))
}

func (c *Convergence) status(now sight, waiting string) progress.Status {
	status := progress.Status{Title: "changing the pools of " + c.plan.Name, Waiting: waiting}
	for _, w := range now.work {
		if w.observed != nil {
			status.Rows = append(status.Rows, rowsOf(pool.Assess(w.observed, w.wants(), now.view))...)
		}
	}
	return status
}
