package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
