package cluster

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/internal/view"
)

// Evict asks the Eviction API, once, to remove a pod but not a later one of the same name.
func (c *Cluster) Evict(ctx context.Context, pod *view.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(pod.UID),
	}
	// client-go would sleep through a refusal's Retry-After, and evict whatever has become of the node.
	return unlessGone(c.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error())
}

// DeletePod removes a pod, with its grace period, whatever its disruption budget says.
func (c *Cluster) DeletePod(ctx context.Context, pod *view.Pod) error {
	err := c.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(pod.UID))
	if apierrors.IsConflict(err) {
		return nil
	}
	return unlessGone(err)
}

// Detach takes a Deployment's pod from its ReplicaSet, which then starts another. The pod keeps its
// other labels, and so its Services and its disruption budget; the Deployment is not touched.
func (c *Cluster) Detach(ctx context.Context, pod *view.Pod) error {
	replicaSet := pod.Workload.Name + "-" + pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	return c.relabel(ctx, pod, nil, &replicaSet)
}

// Reattach undoes Detach.
func (c *Cluster) Reattach(ctx context.Context, pod *view.Pod) error {
	return c.relabel(ctx, pod, &pod.Detached, nil)
}

func (c *Cluster) relabel(ctx context.Context, pod *view.Pod, hash, replicaSet *string) error {
	patch, err := json.Marshal(objectPatch{Metadata: metadataPatch{
		UID:         pod.UID,
		Labels:      map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: hash},
		Annotations: map[string]*string{view.DetachedAnnotation: replicaSet},
	}})
	if err != nil {
		return err
	}
	_, err = c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return unlessGone(err)
}
