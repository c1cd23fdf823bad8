package ionoscloud

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// drain is IONOS's own: it evicts for an hour, and what is still there then goes with the node.
func (c *Cluster) drain(ctx context.Context, n *node) error {
	if c.kube == nil {
		return nil
	}
	_, err := c.kube.CoreV1().Nodes().Patch(ctx, n.name, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for deadline := time.Now().Add(cmp.Or(c.cloud.config.Delays.Drain, time.Hour)); time.Now().Before(deadline); {
		pods, err := c.tenantsOf(ctx, n)
		if err != nil || len(pods) == 0 {
			return err
		}
		for _, pod := range pods {
			// A budget's refusal is tried again, and the client must not sit out its Retry-After.
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
			c.kube.PolicyV1().RESTClient().Post().AbsPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "eviction").Body(eviction).MaxRetries(0).Do(ctx)
		}
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return c.noteUndrained(ctx, n)
}

// tenantsOf returns the pods of a node that a drain has to move.
func (c *Cluster) tenantsOf(ctx context.Context, n *node) ([]corev1.Pod, error) {
	if c.kube == nil {
		return nil, nil
	}
	list, err := c.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.name})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return owner != nil && owner.Kind == "DaemonSet" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	}), nil
}

func (c *Cluster) noteUndrained(ctx context.Context, n *node) error {
	pods, err := c.tenantsOf(ctx, n)
	c.cloud.locked(func() {
		for _, pod := range pods {
			c.undrained = append(c.undrained, pod.Namespace+"/"+pod.Name)
		}
	})
	return err
}
