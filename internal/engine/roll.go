package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// RunJob carries out a rollout, or takes it up where an earlier run left it.
func RunJob(ctx context.Context, c *cluster.Cluster, job runner.Job, sink progress.Sink) (*runner.Result, error) {
	if job.Estimate == nil {
		// Without it the estimate is rougher until the first node is done, which is no reason to stop.
		past, _ := runner.MeanUpdateTime(ctx, c)
		job.Estimate = Estimator(forecast.Assumptions{PastUpdate: past})
	}
	result, err := runner.Run(ctx, c, job, sink)
	if finisher, ok := job.Updater.(runner.Finisher); ok && err == nil && result.Outcome == rollout.Complete {
		err = finisher.Finish(ctx)
	}
	return result, err
}

// Estimator returns a Job's Estimate. It learns the update time from the nodes that are done.
func Estimator(assumed forecast.Assumptions) func(context.Context, *view.View, *rollout.State) time.Time {
	return func(ctx context.Context, v *view.View, state *rollout.State) time.Time {
		members, _ := state.Stored(nil)
		learnt := assumed
		learnt.PastUpdate = cmp.Or(rollout.MeanUpdateTime(members), assumed.PastUpdate)
		return forecast.End(ctx, v, state, learnt, time.Now())
	}
}

// CommandRollout is a rollout of any cluster's nodes, by a command that runs on this machine.
type CommandRollout struct {
	// Selector is a label selector; Nodes, if any, narrows its choice.
	Selector string
	Nodes    []string
	Command  string
	Expect   rollout.Expectation
	Policy   *v1alpha1.RolloutPolicy

	IncludeCordoned bool
	// Again and Resumption are those of runner.Job.
	Again      bool
	Resumption runner.Resumption
}

// Job returns the rollout as a job on the cluster of this name.
func (r CommandRollout) Job(clusterName string) (runner.Job, error) {
	selector, err := labels.Parse(r.Selector)
	if err != nil {
		return runner.Job{}, fmt.Errorf("selector %q: %w; write it as for kubectl, such as pool=workers", r.Selector, err)
	}
	policy, err := rollout.NewPolicy(r.Policy)
	if err != nil {
		return runner.Job{}, err
	}
	nodes := slices.Compact(slices.Sorted(slices.Values(r.Nodes)))
	target := rollout.Target{
		Name: cmp.Or(selector.String(), "all nodes"), Scope: selector, Policy: policy,
		Expect: r.Expect, Destroys: r.Expect == rollout.ExpectReplace,
	}
	subject := target.Name
	if len(nodes) > 0 {
		subject = "chosen nodes"
	}
	return runner.Job{
		Title:    fmt.Sprintf("rolling %s on %s", subject, clusterName),
		Identity: fmt.Sprintf("exec %q %q %q", selector, nodes, r.Command),
		Spec:     rollout.Spec{Kind: rollout.Update, Targets: []rollout.Target{target}, IncludeCordoned: r.IncludeCordoned},
		Choose:   func(v *view.View) ([]rollout.Member, error) { return selected(v, selector, nodes) },
		Updater:  runner.Command{Line: r.Command, Verified: r.Expect == rollout.ExpectReboot || r.Expect == rollout.ExpectReplace},
		Again:    r.Again, Resumption: r.Resumption,
	}, nil
}

func selected(v *view.View, selector labels.Selector, names []string) ([]rollout.Member, error) {
	for _, name := range names {
		switch node := v.Node(name); {
		case node == nil:
			return nil, fmt.Errorf("there is no node %q; kubectl get nodes lists them", name)
		case !selector.Matches(labels.Set(node.Labels)):
			return nil, fmt.Errorf("node %s does not match the selector %s; leave out one of them", name, selector)
		}
	}
	var members []rollout.Member
	for _, node := range v.Nodes() {
		if _, named := slices.BinarySearch(names, node.Name); (named || len(names) == 0) && selector.Matches(labels.Set(node.Labels)) {
			members = append(members, rollout.MemberOfNode(node, 0))
		}
	}
	// A mistyped label must not pass for a finished rollout.
	if len(members) == 0 {
		return nil, fmt.Errorf("no node matches the selector %q; kubectl get nodes --show-labels lists their labels", selector)
	}
	return members, nil
}
