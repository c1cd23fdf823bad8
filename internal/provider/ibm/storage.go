package ibm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// storageSystem keeps replicas of volumes on workers, which no drain moves.
type storageSystem struct {
	name, selector string
	// before and after are IBM's steps around the replacement of a worker, and removal those before it goes for good.
	before, after, removal string
	// restarts is set if its pod is restarted after those steps.
	restarts bool
}

func storageSystems() []storageSystem {
	return []storageSystem{{
		name: "Portworx", selector: "name=portworx", restarts: true,
		before:  "enter maintenance mode",
		after:   "attach the old worker's block volumes to the new one, restart its Portworx pod, and exit maintenance mode",
		removal: "move its replicas and decommission it in Portworx",
	}, {
		name: "OpenShift Data Foundation", selector: "app in (rook-ceph-osd,rook-ceph-mon)",
		before:  "scale down its rook-ceph-mon, rook-ceph-osd and crash collector Deployments",
		after:   "remove any failed OSD with the ocs-osd-removal job, add the new node to the OcsCluster if that lists nodes, and wait for its OSDs and HEALTH_OK",
		removal: "move its OSDs and monitors to other nodes, and wait for HEALTH_OK",
	}}
}

// storageNode is a worker on which a storage system runs.
type storageNode struct {
	storageSystem
	node, worker, poolID, namespace string
}

func (c *cluster) storageNodes(ctx context.Context) (found []storageNode, _ error) {
	for _, system := range storageSystems() {
		pods, err := c.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: system.selector})
		if err != nil {
			return nil, fmt.Errorf("looking for %s on cluster %s: %w", system.name, c.Name, err)
		}
		if len(pods.Items) == 0 {
			continue
		}
		namespaces := map[string]string{}
		for i := range pods.Items {
			namespaces[pods.Items[i].Spec.NodeName] = pods.Items[i].Namespace
		}
		nodes, err := c.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("looking for the nodes of %s on cluster %s: %w", system.name, c.Name, err)
		}
		for i := range nodes.Items {
			if node := &nodes.Items[i]; namespaces[node.Name] != "" {
				found = append(found, storageNode{system, node.Name, view.NodeOf(node).Machine, node.Labels[poolIDLabel], namespaces[node.Name]})
			}
		}
	}
	return found, nil
}

// storageGuard holds the rollout of some pools to IBM's guides for storage nodes: one at a time in
// the whole cluster, and no replacement without the steps that bring the data back.
func storageGuard(nodes []storageNode, rolled []*pool.Observed, replaces bool) func(*pool.Observed, *v1alpha1.RolloutPolicy) error {
	storing := map[string]bool{}
	for _, n := range nodes {
		storing[n.poolID] = true
	}
	delete(storing, "")
	selector := fmt.Sprintf("%s in (%s)", poolIDLabel, strings.Join(slices.Sorted(maps.Keys(storing)), ","))
	return func(observed *pool.Observed, policy *v1alpha1.RolloutPolicy) error {
		if !storing[observed.ID] || !slices.Contains(rolled, observed) {
			return nil
		}
		policy.Budgets = append(policy.Budgets, v1alpha1.Budget{Selector: selector, MaxUnavailable: intstr.FromInt(1)})
		for _, n := range nodes {
			if n.poolID != observed.ID || !replaces {
				continue
			}
			if !executes(policy.AfterUpdate) {
				return fmt.Errorf("pool %s runs %s, as on node %s, and a new worker comes up without the old one's data. IBM's steps for each worker are: before the drain, %s; after it is replaced, %s. "+
					"Put them in spec.rollout as exec hooks under beforeDrain and afterUpdate", observed.Name, n.name, n.node, n.before, n.after)
			}
			pods := v1alpha1.PodSelection{Namespace: n.namespace, Selector: n.selector}
			if n.restarts && !slices.ContainsFunc(policy.AfterUpdate, func(h v1alpha1.Hook) bool { return h.RestartPods != nil && *h.RestartPods == pods }) {
				policy.AfterUpdate = append(policy.AfterUpdate, v1alpha1.Hook{RestartPods: &pods})
			}
		}
		return nil
	}
}

// CheckRemoval implements pool.RemovalChecker.
func (c *cluster) CheckRemoval(ctx context.Context, workers []string, policy *v1alpha1.RolloutPolicy) error {
	if policy != nil && executes(policy.BeforeDrain) {
		return nil
	}
	nodes, err := c.storageNodes(ctx)
	for _, n := range nodes {
		if slices.Contains(workers, n.worker) {
			return fmt.Errorf("node %s runs %s, whose data would go with it; first %s, or do that in an exec hook under spec.rollout.beforeDrain", n.node, n.name, n.removal)
		}
	}
	return err
}

func executes(hooks []v1alpha1.Hook) bool {
	return slices.ContainsFunc(hooks, func(h v1alpha1.Hook) bool { return h.Exec != "" })
}
