package hosts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"poolwright.dev/poolwright/internal/pool"
)

// joiningTaint keeps pods off a Node from its birth until it has all its labels.
var joiningTaint = corev1.Taint{Key: "poolwright.dev/joining", Effect: corev1.TaintEffectNoSchedule}

func isJoining(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == joiningTaint.Key })
}

func isControlPlane(node *corev1.Node) bool {
	_, has := node.Labels[controlPlaneLabel]
	_, hasOld := node.Labels[rolePrefix+"master"]
	return has || hasOld
}

// readiness says why a Node is not Ready, or returns "".
func readiness(node *corev1.Node) string {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return ""
		} else if condition.Type == corev1.NodeReady {
			return cmp.Or(condition.Message, condition.Reason, "not Ready")
		}
	}
	return "no status yet"
}

// findNode returns nil for a Node that does not exist.
func (c *Cluster) findNode(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, c.explain("reading node "+name, ctrlclient.IgnoreNotFound(err))
	}
	return node, nil
}

func (c *Cluster) deleteNode(ctx context.Context, name string) error {
	err := c.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	return c.explain("deleting node "+name, ctrlclient.IgnoreNotFound(err))
}

// editNode patches, since an update would drop the fields of an old release that today's types lack.
func (c *Cluster) editNode(ctx context.Context, name string, edit func(*corev1.Node)) error {
	err := retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 1}, func() error {
		node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edited := node.DeepCopy()
		edit(edited)
		patch, err := ctrlclient.MergeFromWithOptions(node, ctrlclient.MergeFromWithOptimisticLock{}).Data(edited)
		if err == nil {
			_, err = c.client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
	return c.explain("labelling node "+name, err)
}

// stamp gives a new Node its labels and taints, and lets pods onto it, in one write.
func (a *Addition) stamp(node *corev1.Node) {
	wanted := pool.NodeMetadata{Labels: a.Labels, Taints: a.Taints}
	node.Labels, node.Spec.Taints = wanted.Apply(node.Labels, node.Spec.Taints, pool.NodeMetadata{Taints: []corev1.Taint{joiningTaint}})
	node.Spec.Unschedulable = node.Spec.Unschedulable || a.Cordoned
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, hostAnnotation, a.Host)
	if a.marks != "" {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, marksAnnotation, a.marks)
	}
}

// misnamed returns an error if the machine has registered under another name than was expected.
func (c *Cluster) misnamed(ctx context.Context, a *Addition) error {
	nodes, _ := c.listNodes(ctx) // The wait goes on, and asks again.
	for _, node := range nodes {
		if a.facts.hasMachineIDOf(node) && node.Name != a.Node {
			return fmt.Errorf("it was expected as node %s, but registered as %s; set its host name or its name override to the one that you want", a.Node, node.Name)
		}
	}
	return nil
}
