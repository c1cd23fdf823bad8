package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/internal/view"
)

// ErrChanged says that a Node is no longer as the view showed it.
var ErrChanged = errors.New("the Node changed meanwhile")

// SetMarks gives a node exactly these marks of ours, provided that it has not changed since the
// view showed it. That way a cordon that someone else has just set never becomes ours.
func (c *Cluster) SetMarks(ctx context.Context, node *view.Node, marks view.Marks) error {
	after := node.MarksOnly()
	view.SetMarks(after, marks)
	return c.patchMarks(ctx, node, after, strconv.FormatUint(node.Version, 10))
}

func (c *Cluster) patchMarks(ctx context.Context, node *view.Node, after *corev1.Node, version string) error {
	before := node.MarksOnly()
	change := objectPatch{Metadata: metadataPatch{
		ResourceVersion: version,
		Labels:          changedKeys(before.Labels, after.Labels),
		Annotations:     changedKeys(before.Annotations, after.Annotations),
	}}
	if !equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		change.Spec = &nodeSpecPatch{Taints: after.Spec.Taints}
	}
	if before.Spec.Unschedulable != after.Spec.Unschedulable {
		change.Spec.Unschedulable = &after.Spec.Unschedulable
	}
	patch, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = c.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: view.FieldManager})
	if apierrors.IsConflict(err) {
		return ErrChanged
	}
	return unlessGone(err)
}

// DeleteNode removes a Node, but not a later one of the same name.
func (c *Cluster) DeleteNode(ctx context.Context, node *view.Node) error {
	return unlessReplaced(c.Client.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(node.UID)))
}

// CheckDrained asks the API server itself whether a node is cordoned and has no pod left to move
// but the tolerated ones, named by UID.
func (c *Cluster) CheckDrained(ctx context.Context, node string, tolerated []string) error {
	var group errgroup.Group
	group.Go(func() error { return c.checkEmpty(ctx, node, tolerated) })
	group.Go(func() error { return c.checkCordoned(ctx, node) })
	return group.Wait()
}

func (c *Cluster) checkEmpty(ctx context.Context, node string, tolerated []string) error {
	pods, err := c.podsOn(ctx, node)
	if err != nil {
		return err
	}
	for i := range pods {
		if pod := view.PodOf(&pods[i]); pod != nil && pod.Movable() && !slices.Contains(tolerated, pod.UID) {
			return fmt.Errorf("pod %s is on it", pod.Key)
		}
	}
	return nil
}

func (c *Cluster) checkCordoned(ctx context.Context, node string) error {
	live, err := c.Client.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
	if err != nil {
		return unlessGone(err)
	}
	if !live.Spec.Unschedulable {
		return errors.New("someone uncordoned it")
	}
	return nil
}

func (c *Cluster) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// CheckNoNode asks the API server whether a machine really has no Node, as a watch can fall silent without ending.
func (c *Cluster) CheckNoNode(ctx context.Context, machine string) error {
	nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(nodes.Items); i++ {
		if node := &nodes.Items[i]; c.MachineID != nil && c.MachineID(node) == machine {
			return fmt.Errorf("its machine has registered as node %s", node.Name)
		}
	}
	return err
}

// unlessReplaced also ignores a failed UID precondition, which means that the object to delete is gone.
func unlessReplaced(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return unlessGone(err)
}

// Heartbeat returns when a node's kubelet last renewed its Lease, by the node's own clock.
// It is zero if there is no such Lease, or if it may not be read.
func (c *Cluster) Heartbeat(ctx context.Context, node string) (time.Time, error) {
	lease, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return time.Time{}, nil
	case err != nil || lease.Spec.RenewTime == nil:
		return time.Time{}, unlessGone(err)
	}
	return lease.Spec.RenewTime.Time, nil
}
