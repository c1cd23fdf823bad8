package ibm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// storageSystem keeps replicas of volumes on workers, which no drain moves.
type storageSystem struct {
	name, selector string
	// nodeLabel, if any, marks its nodes even while their pods are gone.
	nodeLabel string
	// before and after are IBM's steps around the replacement of a worker, and removal those before it goes for good.
	before, after, removal string
	// restarts is set if its pod is restarted on each updated worker, which is enough unless the worker is replaced.
	restarts bool
}

func storageSystems() []storageSystem {
	return []storageSystem{{
		name: "Portworx", selector: "name=portworx", restarts: true,
		before:  "enter maintenance mode",
		after:   "attach the old worker's block volumes to the new one, restart its Portworx pod, and exit maintenance mode",
		removal: "move its replicas and decommission it in Portworx",
	}, {
		name: "OpenShift Data Foundation", selector: "app in (rook-ceph-osd,rook-ceph-mon)", nodeLabel: "cluster.ocs.openshift.io/openshift-storage",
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
		if len(pods.Items) == 0 && system.nodeLabel == "" {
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
			if node := &nodes.Items[i]; namespaces[node.Name] != "" || metav1.HasLabel(node.ObjectMeta, system.nodeLabel) {
				found = append(found, storageNode{system, node.Name, c.MachineID(node), node.Labels[poolIDLabel], namespaces[node.Name]})
			}
		}
	}
	return found, nil
}

// storageBudget lets one node of all the pools that hold storage be down at a time, as IBM's guides do.
func storageBudget(nodes []storageNode) v1alpha1.Budget {
	pools := sets.New[string]()
	for _, n := range nodes {
		pools.Insert(n.poolID)
	}
	return v1alpha1.Budget{Selector: fmt.Sprintf("%s in (%s)", poolIDLabel, strings.Join(sets.List(pools.Delete("")), ",")), MaxUnavailable: intstr.FromInt(1)}
}

// storageGuard refuses to update a storage node without the steps that bring its data back.
func storageGuard(nodes []storageNode, rolled []*pool.Observed, replaces bool) func(*pool.Observed, *v1alpha1.RolloutPolicy) error {
	return func(observed *pool.Observed, policy *v1alpha1.RolloutPolicy) error {
		own := slices.DeleteFunc(slices.Clone(nodes), func(n storageNode) bool { return n.poolID != observed.ID })
		if len(own) == 0 || !slices.Contains(rolled, observed) {
			return nil
		}
		policy.Budgets = append(policy.Budgets, storageBudget(nodes))
		for _, n := range own {
			if (replaces || !n.restarts) && !executes(policy.AfterUpdate) {
				return fmt.Errorf("pool %s runs %s, as on node %s, and a new worker comes up without the old one's data. IBM's steps for each worker are: before the drain, %s; after it is replaced, %s. "+
					"Put them in spec.rollout as exec hooks under beforeDrain and afterUpdate", observed.Name, n.name, n.node, n.before, n.after)
			}
			pods, at := v1alpha1.PodSelection{Namespace: n.namespace, Selector: n.selector}, 0
			if replaces {
				at = len(policy.AfterUpdate) // The pod needs the volumes that the hooks attach.
			}
			if n.restarts && !slices.ContainsFunc(policy.AfterUpdate, func(h v1alpha1.Hook) bool { return h.RestartPods != nil && *h.RestartPods == pods }) {
				policy.AfterUpdate = slices.Insert(policy.AfterUpdate, at, v1alpha1.Hook{RestartPods: &pods})
			}
		}
		return nil
	}
}

// Validate implements pool.Validator. It refuses to remove a storage node unless a hook moves its data.
func (c *cluster) Validate(ctx context.Context, changes *pool.Changes, desired pool.Desired, _ *pool.Observed) error {
	workers, policy := changes.Drains(), desired.Pool.Spec.Rollout
	if len(workers) == 0 {
		return nil
	}
	nodes, err := c.storageNodes(ctx)
	i := slices.IndexFunc(nodes, func(n storageNode) bool { return slices.Contains(workers, n.worker) })
	switch {
	case i < 0:
	case policy != nil && executes(policy.BeforeDrain):
		changes.Budgets = []v1alpha1.Budget{storageBudget(nodes)}
	default:
		return fmt.Errorf("node %s runs %s, whose data would go with it; first %s, or do that in an exec hook under spec.rollout.beforeDrain", nodes[i].node, nodes[i].name, nodes[i].removal)
	}
	return err
}

func executes(hooks []v1alpha1.Hook) bool {
	return slices.ContainsFunc(hooks, func(h v1alpha1.Hook) bool { return h.Exec != "" })
}
