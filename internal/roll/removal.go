package roll

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// Removal drains named nodes that leave for good. Its caller removes their machines.
type Removal struct {
	Forecast *forecast.Result

	rollout *Rollout
	// drained is the cluster after the drain.
	drained *view.View
}

// PlanRemoval forecasts the drain, and writes nothing.
func PlanRemoval(ctx context.Context, on runner.Runner, clusterName string, nodes []string, options Options) (*Removal, error) {
	// A machine may have joined again since it was last removed.
	options.Nodes, options.Again = nodes, true
	r, err := newRollout(on, clusterName, "draining nodes", rollout.Request{
		Kind: rollout.Remove, Selection: options.Selection, Targets: []rollout.TargetRequest{{Name: "all nodes", Policy: options.Policy.Apply(nil)}},
	}, &options)
	if err != nil {
		return nil, err
	}
	start, result, err := r.Forecast(ctx)
	if err != nil {
		return nil, err
	}
	return &Removal{Forecast: result, rollout: r}, start.Refusal
}

// Run returns an IncompleteError unless all the nodes are empty, with no local volume that must stay.
func (d *Removal) Run(ctx context.Context, sink progress.Sink) (err error) {
	if err := d.rollout.Complete(ctx, sink); err != nil {
		return err
	}
	if d.drained, err = d.rollout.Runner.Cluster.Read(ctx); err != nil {
		return err
	}
	nodes := slices.DeleteFunc(slices.Clone(d.drained.Nodes()), func(n *view.Node) bool { return !slices.Contains(d.rollout.Request.Nodes, n.Name) })
	_, blockers := LocalVolumes(d.drained, d.drained.LocalVolumes(), nodes, &d.rollout.Spec.Targets[0].Policy)
	return BlockedBy(blockers)
}

// Confirm is ConfirmDrained, after Run.
func (d *Removal) Confirm(ctx context.Context, name string) error {
	return ConfirmDrained(ctx, d.rollout.Runner.Cluster, d.drained.Node(name))
}

// ConfirmDrained asks the API server, just before a machine is removed, whether its node is still
// cordoned and empty. A pod that will not stop, or that tolerates the cordon, goes with the machine.
// The node may be nil.
func ConfirmDrained(ctx context.Context, kube *cluster.Cluster, node *view.Node) error {
	if node == nil {
		return nil
	}
	cordon := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	var tolerated []string
	for _, pod := range node.Pods() {
		if pod.Stopping() || pod.Needs.Tolerates(cordon) {
			tolerated = append(tolerated, pod.UID)
		}
	}
	if err := kube.CheckDrained(ctx, node.Name, tolerated); err != nil {
		return fmt.Errorf("node %s is not drained (%w), so it was not removed; run the command again", node.Name, err)
	}
	return nil
}

// LocalVolumes sorts the local volumes of some nodes into those that a policy lets go and those that block.
func LocalVolumes(v *view.View, byNode map[string][]view.LocalVolume, nodes []*view.Node, policy *rollout.Policy) (lost []rollout.Loss, blockers []rollout.Blocker) {
	for _, node := range nodes {
		for _, blocker := range policy.VolumeBlockers(v, byNode[node.Name]) {
			blocker.Nodes = []string{node.Name}
			blockers = append(blockers, *blocker)
		}
		for _, volume := range byNode[node.Name] {
			if policy.MayDelete(v, volume) {
				message := fmt.Sprintf("local volume %s, of claim %s, is lost", volume.Name, volume.Claim)
				lost = append(lost, rollout.Loss{Kind: rollout.LostVolume, Object: volume.Name, Node: node.Name, Message: message})
			}
		}
	}
	return lost, rollout.MergeBlockers(blockers)
}

// BlockedBy returns an IncompleteError if there are blockers.
func BlockedBy(blockers []rollout.Blocker) error {
	if len(blockers) == 0 {
		return nil
	}
	return &IncompleteError{&runner.Result{EndState: rollout.EndState{Outcome: rollout.Blocked, Blockers: blockers}}}
}
