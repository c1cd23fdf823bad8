// Package operators has stand-ins for operators that take part in a drain: Longhorn, CloudNativePG,
// KubeVirt and Rook. Each keeps its original's objects, budgets and order of steps, takes seconds
// where that takes minutes, and reports the harm that the real workload would have suffered.
package operators

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	tick         = 100 * time.Millisecond
	startTimeout = 2 * time.Minute
)

// Operator describes a stand-in and what it runs. One value may be started any number of times.
type Operator interface {
	install(context.Context, *Running) (controller, error)
}

type controller interface {
	// reconcile notes any harm since the last view, and then takes the operator's next steps.
	reconcile(context.Context, *view) error
	// healthy reports whether everything runs, and is protected.
	healthy(*view) bool
}

// Action is something that an operator does to let a drain go on.
type Action string

// The stand-ins' actions.
const (
	BudgetRemoved Action = "Longhorn removed an instance manager's budget"
	Switchover    Action = "CloudNativePG switched to another primary"
	Migration     Action = "KubeVirt migrated a VM"
	BudgetsSwap   Action = "Rook closed the other hosts' budgets"
)

// Report is what the stand-ins did and suffered.
type Report struct {
	Actions map[Action]int
	// Harm has one sentence for each loss.
	Harm []string
}

// Running is a set of stand-ins at work in one cluster.
type Running struct {
	plane       *controlplane.Plane
	controllers []controller
	cleanups    []func()

	// mu is held through each pass of the controllers, and through each call of a webhook.
	mu     sync.Mutex
	report Report
	err    error
}

// Start installs the operators on a plane that has their nodes, and returns once all is healthy.
func Start(ctx context.Context, plane *controlplane.Plane, operators ...Operator) (*Running, error) {
	r := &Running{plane: plane, report: Report{Actions: map[Action]int{}}}
	if len(operators) == 0 {
		return r, nil
	}
	if err := r.start(ctx, operators); err != nil {
		r.cleanUp()
		return nil, fmt.Errorf("start the operators' stand-ins: %w", err)
	}
	return r, nil
}

func (r *Running) start(ctx context.Context, operators []Operator) error {
	if err := define(ctx, r.plane); err != nil {
		return err
	}
	for _, operator := range operators {
		c, err := operator.install(ctx, r)
		if err != nil {
			return err
		}
		r.controllers = append(r.controllers, c)
	}
	if err := wait.PollUntilContextTimeout(ctx, tick, startTimeout, true, r.pass); err != nil {
		return err
	}
	loop, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	r.cleanups = append(r.cleanups, func() { cancel(); <-ended })
	go func() {
		defer close(ended)
		_ = wait.PollUntilContextCancel(loop, tick, false, func(context.Context) (bool, error) {
			// A pass runs to its end, so that Stop finds no step half taken.
			_, r.err = r.pass(ctx)
			return false, r.err
		})
	}()
	return workload.Settle(ctx, r.plane.Client)
}

// pass runs each controller once, and reports whether all were healthy.
func (r *Running) pass(ctx context.Context) (healthy bool, err error) {
	v, err := look(ctx, r.plane.Client)
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	healthy = true
	for _, c := range r.controllers {
		// After a lost race, the next pass sees what happened.
		if err := c.reconcile(ctx, v); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
			return false, err
		}
		healthy = healthy && c.healthy(v)
	}
	return healthy, nil
}

// Stop ends the stand-ins, and reports on everything up to now. Their objects stay.
func (r *Running) Stop(ctx context.Context) (Report, error) {
	r.cleanUp()
	_, err := r.pass(ctx)
	return r.report, errors.Join(r.err, err)
}

func (r *Running) cleanUp() {
	for _, cleanup := range r.cleanups {
		cleanup()
	}
	r.cleanups = nil
}

func (r *Running) harm(format string, args ...any) {
	r.report.Harm = append(r.report.Harm, fmt.Sprintf(format, args...))
}

func (r *Running) did(action Action) { r.report.Actions[action]++ }
