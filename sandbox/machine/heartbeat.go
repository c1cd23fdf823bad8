package machine

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// leaseSeconds is the kubelet's default, which it renews four times over.
const leaseSeconds = 40

// SendHeartbeats renews the Lease of every Node whose kubelet runs: before it returns, and then at
// an interval until stop. A real kubelet's interval is 10 s.
func SendHeartbeats(ctx context.Context, client kubernetes.Interface, every time.Duration) (stop func(), err error) {
	if err := heartbeat(ctx, client); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = wait.PollUntilContextCancel(ctx, every, false, func(ctx context.Context) (bool, error) {
			_ = heartbeat(ctx, client) // Like a kubelet, it outlasts the API server's restarts.
			return false, nil
		})
	}()
	return func() { cancel(); <-ended }, nil
}

func heartbeat(ctx context.Context, client kubernetes.Interface) error {
	// Taken before the list, so that no Lease bears a time at which its kubelet had stopped.
	now := metav1.NowMicro()
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "!" + OffLabel})
	if err != nil {
		return err
	}
	leases := client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	held, err := leases.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	versions := map[string]string{}
	for _, lease := range held.Items {
		versions[lease.Name] = lease.ResourceVersion
	}
	for _, node := range nodes.Items {
		// An update creates a Lease that does not exist.
		_, err := leases.Update(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{
				Name: node.Name, ResourceVersion: versions[node.Name],
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
			},
			Spec: coordinationv1.LeaseSpec{HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: &now},
		}, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
	}
	return nil
}
