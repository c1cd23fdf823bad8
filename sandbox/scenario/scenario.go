// Package scenario puts clusters together from the parts that make real ones hard to roll, and
// judges whoever rolls them. Like the witness, it shares no code with the product.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/operators"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

// Cluster describes a cluster. One value may be started any number of times.
type Cluster struct {
	// Nodes counts the nodes n-1, n-2 and so on, which workload.PoolSelector selects.
	Nodes int
	// MaxUnavailable is how many of them may be down at once.
	MaxUnavailable int
	Reboot         machine.Reboot
	Parts          []Part
	// Obstructed is set if no drain gets past one of the parts unharmed.
	Obstructed bool
}

// NodeNames returns the names of a cluster's nodes.
func NodeNames(nodes int) []string {
	names := make([]string, nodes)
	for i := range names {
		names[i] = fmt.Sprintf("n-%d", i+1)
	}
	return names
}

func (c Cluster) String() string {
	lines := []string{fmt.Sprintf("%d nodes, of which %d may be down; reboots %+v", c.Nodes, c.MaxUnavailable, c.Reboot)}
	for _, part := range c.Parts {
		lines = append(lines, part.Name)
	}
	return strings.Join(lines, "\n  ")
}

// Trial is a running cluster under watch. Each node is to be rebooted once, through Rebooter.
type Trial struct {
	Rebooter *machine.Rebooter

	cluster        Cluster
	plane          *controlplane.Plane
	operators      *operators.Running
	witness        *witness.Witness
	stopHeartbeats func()
}

// Start fills an empty plane. All that it starts ends with Stop, or with the context.
func (c Cluster) Start(ctx context.Context, plane *controlplane.Plane) (*Trial, error) {
	t := &Trial{cluster: c, plane: plane}
	key, value, _ := strings.Cut(workload.PoolSelector, "=")
	nodes := workload.Nodes("n", c.Nodes, map[string]string{key: value})
	err := workload.Create(ctx, plane.Client, append(nodes, workload.DaemonSet("agent", quick(workload.Pod{Tolerations: tolerateAll()})))...)
	if err != nil {
		return nil, err
	}
	var standIns []operators.Operator
	for _, part := range c.Parts {
		if part.operator != nil {
			standIns = append(standIns, part.operator)
		}
	}
	if t.operators, err = operators.Start(ctx, plane, standIns...); err != nil {
		return nil, err
	}
	if err := t.watch(ctx); err != nil {
		_, stopErr := t.operators.Stop(ctx)
		return nil, errors.Join(err, stopErr)
	}
	return t, nil
}

// watch adds the plain workloads, and then starts all that follows the roll.
func (t *Trial) watch(ctx context.Context) (err error) {
	client := t.plane.Client
	// Jobs come last, so that they still run when the roll begins.
	for _, timed := range []bool{false, true} {
		group, groupCtx := errgroup.WithContext(ctx)
		for _, part := range t.cluster.Parts {
			if part.install != nil && part.timed == timed {
				group.Go(func() error { return part.install(groupCtx, client) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := workload.Settle(ctx, client); err != nil {
			return err
		}
	}
	if t.stopHeartbeats, err = machine.SendHeartbeats(ctx, client, time.Second); err != nil {
		return err
	}
	t.witness, err = witness.Start(ctx, client, witness.Options{
		Budgets: []witness.Budget{{Name: "maxUnavailable", Limit: t.cluster.MaxUnavailable}}, OnlyDisruptions: true,
	})
	if err != nil {
		return err
	}
	t.Rebooter, err = machine.StartRebooter(ctx, client, t.cluster.Reboot)
	return err
}

// Verdict is what came of a trial.
type Verdict struct {
	// Harm has one sentence for each loss and each exceeded budget.
	Harm []string
	// Unfinished has one for each node that was not rebooted, or not given back.
	Unfinished []string
	Actions    map[operators.Action]int
	Witness    witness.Report
}

// Stop waits for the reboots that were ordered, and judges all that happened since Start.
func (t *Trial) Stop(ctx context.Context) (Verdict, error) {
	waitErr := t.Rebooter.Wait(ctx)
	ordered := t.Rebooter.Ordered()
	rebootErr := t.Rebooter.Stop()
	t.stopHeartbeats()
	suffered, operatorsErr := t.operators.Stop(ctx)
	seen, witnessErr := t.witness.Stop(ctx)
	if err := errors.Join(waitErr, rebootErr, operatorsErr, witnessErr); err != nil {
		return Verdict{}, err
	}

	v := Verdict{Actions: suffered.Actions, Witness: seen, Unfinished: witness.Report{MarksLeft: seen.MarksLeft}.Violations()}
	seen.MarksLeft = nil
	v.Harm = slices.Concat(suffered.Harm, seen.Violations(), undrained(seen))
	for _, node := range NodeNames(t.cluster.Nodes) {
		if first := slices.Index(ordered, node); first < 0 {
			v.Unfinished = append(v.Unfinished, "node "+node+" was not rebooted")
		} else if slices.Contains(ordered[first+1:], node) {
			v.Harm = append(v.Harm, "node "+node+" was rebooted more than once")
		}
	}
	for _, part := range t.cluster.Parts {
		if part.loss == nil {
			continue
		}
		loss, err := part.loss(ctx, t.plane.Client)
		if err != nil {
			return Verdict{}, err
		}
		if loss != "" {
			v.Harm = append(v.Harm, loss)
		}
	}
	return v, nil
}

func undrained(seen witness.Report) (harm []string) {
	for _, pod := range seen.Undrained {
		harm = append(harm, fmt.Sprintf("pod %s was still on node %s when that went down", pod.Pod, pod.Node))
	}
	return harm
}
