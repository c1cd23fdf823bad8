package engine

import (
	"context"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// NodeDrain empties named nodes that leave for good. Its caller removes their machines.
type NodeDrain struct {
	Forecast *forecast.Result

	kube *cluster.Cluster
	job  runner.Job
	// view is the cluster after the drain.
	view *view.View
}

// PlanNodeDrain forecasts the drain, and writes nothing.
func (e *Engine) PlanNodeDrain(ctx context.Context, clusterName string, nodes []string, options PlanOptions) (*NodeDrain, error) {
	config, err := e.Kubeconfig("")
	if err != nil {
		return nil, err
	}
	d := &NodeDrain{}
	if d.kube, err = cluster.Connect(config); err != nil {
		return nil, err
	}
	policy, err := rollout.NewPolicy(overridden(nil, options.Override))
	if err != nil {
		return nil, err
	}
	nodes = slices.Sorted(slices.Values(nodes))
	d.job = runner.Job{
		Title: "draining nodes on " + clusterName, Identity: fmt.Sprintf("remove nodes %q", nodes),
		// A host may have joined again since it was last removed.
		Again: true,
		Spec:  rollout.Spec{Kind: rollout.Remove, IncludeCordoned: options.IncludeCordoned, Targets: []rollout.Target{{Name: "all nodes", Policy: policy, Destroys: true}}},
		Choose: func(v *view.View) (members []rollout.Member, _ error) {
			for _, name := range nodes {
				if node := v.Node(name); node != nil {
					members = append(members, rollout.MemberOfNode(node, 0))
				}
			}
			return members, nil
		},
	}
	prospect, err := Look(ctx, d.kube, &d.job)
	if err != nil {
		return nil, err
	}
	if prospect.Refusal != nil {
		return nil, prospect.Refusal
	}
	d.Forecast, err = prospect.Forecast(ctx, forecast.Assumptions{}, false)
	return d, err
}

// Run drains. It returns a DrainError unless all the nodes are empty.
func (d *NodeDrain) Run(ctx context.Context, sink progress.Sink) error {
	result, err := RunJob(ctx, d.kube, d.job, sink)
	if err != nil {
		return err
	}
	if result.Outcome != rollout.Complete {
		return &DrainError{result}
	}
	d.view, err = d.kube.Read(ctx)
	return err
}

// Confirm checks, after Run, that a node is still cordoned and empty.
func (d *NodeDrain) Confirm(ctx context.Context, name string) error {
	return confirmNodeDrained(ctx, d.kube, d.view.Node(name))
}
