package hostupdate

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// steadyFor covers a kubelet that reports itself first, and then restarts its containers or finds them gone.
const steadyFor = 10 * time.Second

// awaitControlPlane returns once the node's static control-plane pods, if it has any, have stayed ready for a while.
func (s *session) awaitControlPlane(ctx context.Context) error {
	options := metav1.ListOptions{LabelSelector: "tier=control-plane", FieldSelector: fields.OneTermEqualSelector("spec.nodeName", s.request.Node).String()}
	var steady time.Time
	return pool.Await(ctx, pool.Forever, s.request.Waiting, func() (string, error) {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		pods, err := s.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, options)
		if err != nil {
			steady = time.Time{}
			return fmt.Sprintf("the API server to answer (%v)", err), nil
		}
		if i := slices.IndexFunc(pods.Items, isDown); i >= 0 {
			steady = time.Time{}
			return "pod " + pods.Items[i].Name + " to be ready", nil
		}
		if len(pods.Items) > 0 && within(&steady, steadyFor) {
			return "its control plane to stay ready", nil
		}
		return "", nil
	})
}

func isDown(pod corev1.Pod) bool {
	converted := view.PodOf(&pod)
	return converted == nil || !converted.Ready
}
