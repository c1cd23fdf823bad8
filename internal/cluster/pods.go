package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"poolwright.dev/poolwright/internal/view"
)

// A webhook chooses its own status code, so only the API server's wording tells its refusal from others.
var webhookDenial = regexp.MustCompile(`admission webhook "[^"]*" denied the request`)

// DeniedByWebhook reports whether an admission webhook refused a call.
func DeniedByWebhook(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && webhookDenial.MatchString(status.ErrStatus.Message)
}

// Evict asks the Eviction API, once, to remove a pod but not a later one of the same name.
func (c *Cluster) Evict(ctx context.Context, pod *view.Pod) error { return c.evict(ctx, pod, nil) }

// ProbeEviction asks whether a pod would be evicted, and changes nothing.
func (c *Cluster) ProbeEviction(ctx context.Context, pod *view.Pod) error {
	return c.evict(ctx, pod, []string{metav1.DryRunAll})
}

func (c *Cluster) evict(ctx context.Context, pod *view.Pod, dryRun []string) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(pod.UID), DryRun: dryRun},
	}
	// Some webhooks look for a dry run in the request's options, and others in the Eviction's.
	request := c.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").VersionedParams(&metav1.CreateOptions{DryRun: dryRun}, scheme.ParameterCodec)
	// client-go would wait out Retry-After and try again, even if the node has been given back by then.
	err := request.MaxRetries(0).Body(eviction).Do(ctx).Error()
	// NotFound may refer to a budget that an operator has just replaced, in which case the pod is still there.
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "pods" {
		return unlessGone(err)
	}
	return err
}

// DeletePod removes a pod, with its grace period, whatever its disruption budget says.
func (c *Cluster) DeletePod(ctx context.Context, pod *view.Pod) error {
	return unlessReplaced(c.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(pod.UID)))
}

// Detach takes a Deployment's pod from its ReplicaSet, which then starts another. The pod keeps its
// other labels, and so its Services and its disruption budget; the Deployment is not touched.
//
// The ReplicaSet stays an owner, though not the controller. It would otherwise release the pod,
// which could then outlive the Deployment.
func (c *Cluster) Detach(ctx context.Context, pod *view.Pod) error {
	// A rollout has the right to list pods, but need not have the right to get one.
	list, err := c.Client.CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: named(pod.Name)})
	if err != nil || len(list.Items) == 0 {
		return err
	}
	var owners []metav1.OwnerReference
	if owner := metav1.GetControllerOf(&list.Items[0]); owner != nil {
		owner.Controller = new(false)
		owners = append(owners, *owner)
	}
	replicaSet := pod.Workload.Name + "-" + pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	return c.relabel(ctx, pod, nil, &replicaSet, owners)
}

// Reattach undoes Detach. The ReplicaSet makes itself the controller again.
func (c *Cluster) Reattach(ctx context.Context, pod *view.Pod) error {
	return c.relabel(ctx, pod, &pod.Detached, nil, nil)
}

// podMetadataPatch is part of a strategic merge patch, in which owners are merged by UID.
type podMetadataPatch struct {
	metadataPatch
	Owners []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

func (c *Cluster) relabel(ctx context.Context, pod *view.Pod, hash, replicaSet *string, owners []metav1.OwnerReference) error {
	patch, err := json.Marshal(map[string]podMetadataPatch{"metadata": {metadataPatch{
		UID:         pod.UID,
		Labels:      map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: hash},
		Annotations: map[string]*string{view.DetachedAnnotation: replicaSet},
	}, owners}})
	if err != nil {
		return err
	}
	_, err = c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return unlessGone(err)
}

// DeleteHostShells removes the pods through which updates have reached their hosts.
func (c *Cluster) DeleteHostShells(ctx context.Context) error {
	pods := c.Client.CoreV1().Pods(metav1.NamespaceSystem)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: view.HostShellLabel})
	for i := 0; err == nil && i < len(list.Items); i++ {
		err = unlessGone(pods.Delete(ctx, list.Items[i].Name, *metav1.NewDeleteOptions(0)))
	}
	return err
}
