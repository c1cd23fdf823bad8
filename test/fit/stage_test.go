package fit_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/medley"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

var (
	create = metav1.CreateOptions{}
	atOnce = *metav1.NewDeleteOptions(0)
)

// stage shows the real scheduler one cluster after another.
type stage struct {
	*testing.T
	client   kubernetes.Interface
	config   *rest.Config
	clusters int
	// absoluteBalance is set for the packaged Kubernetes, which is older than the one built from source.
	absoluteBalance bool
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) await(what string, done wait.ConditionWithContextFunc) {
	s.Helper()
	if err := wait.PollUntilContextTimeout(s.Context(), 3*time.Millisecond, time.Minute, true, done); err != nil {
		s.Fatalf("waiting for %s: %v", what, err)
	}
}

func newStage(t *testing.T) *stage {
	plane := controlplane.Shared(t)
	s := &stage{T: t, client: plane.Client, config: plane.Config}
	info, err := s.client.Discovery().ServerVersion()
	s.check(err)
	s.absoluteBalance = version.MustParseGeneric(info.GitVersion).LessThan(version.MajorMinor(1, 36))
	for _, namespace := range medley.Namespaces() {
		if _, err := s.client.CoreV1().Namespaces().Create(t.Context(), namespace, create); !apierrors.IsAlreadyExists(err) {
			s.check(err)
		}
	}
	return s
}

func (s *stage) patch(pod *corev1.Pod, patch string, subresource ...string) {
	_, err := s.client.CoreV1().Pods(pod.Namespace).Patch(s.Context(), pod.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	s.check(err)
}

func (s *stage) bind(volumes []*corev1.PersistentVolume, claims []*corev1.PersistentVolumeClaim) {
	core := s.client.CoreV1()
	for _, volume := range volumes {
		_, err := core.PersistentVolumes().Create(s.Context(), volume, create)
		s.check(err)
	}
	for _, claim := range claims {
		_, err := core.PersistentVolumeClaims(claim.Namespace).Create(s.Context(), claim, create)
		s.check(err)
		s.await("claim "+claim.Name, func(ctx context.Context) (bool, error) {
			// A binder that loses a race tries again after 15 s, or when the claim changes.
			nudge := fmt.Appendf(nil, `{"metadata":{"annotations":{"nudged":%q}}}`, time.Now().Truncate(200*time.Millisecond))
			got, err := core.PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType, nudge, metav1.PatchOptions{})
			return err == nil && got.Status.Phase == corev1.ClaimBound, err
		})
	}
}

// show replaces the cluster, and returns it as the API server holds it once the scheduler has seen it all.
// A pod with a deletion timestamp is left terminating.
func (s *stage) show(cluster medley.Cluster) *view.View {
	ctx, core := s.Context(), s.client.CoreV1()
	for _, namespace := range append(medley.Namespaces(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}) {
		s.check(core.Pods(namespace.Name).DeleteCollection(ctx, atOnce, metav1.ListOptions{}))
	}
	s.check(core.Nodes().DeleteCollection(ctx, atOnce, metav1.ListOptions{}))

	// Watches keep their order, so a pod on the last node proves that the scheduler knows the rest.
	s.clusters++
	last := fmt.Sprintf("last-%d", s.clusters)
	taint := corev1.Taint{Key: last, Effect: corev1.TaintEffectNoSchedule}
	for _, node := range append(cluster.Nodes, machine.Spec{Name: last, Taints: []corev1.Taint{taint}}.Node()) {
		_, err := core.Nodes().Create(ctx, node, create)
		s.check(err)
	}
	for _, pod := range cluster.Pods {
		s.create(pod)
		if pod.DeletionTimestamp != nil {
			s.check(core.Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}))
		}
	}
	marker := s.create(workload.BarePod(last, workload.Pod{
		NodeSelector: map[string]string{corev1.LabelHostname: last}, Tolerations: []corev1.Toleration{{Key: last}},
	}))
	s.await("the scheduler to see the cluster", func(context.Context) (bool, error) {
		node, _ := s.verdict(marker)
		return node != "", nil
	})
	return s.read()
}

func (s *stage) read() *view.View {
	nodes, err := s.client.CoreV1().Nodes().List(s.Context(), metav1.ListOptions{})
	s.check(err)
	pods, err := s.client.CoreV1().Pods("").List(s.Context(), metav1.ListOptions{})
	s.check(err)
	var held medley.Cluster
	for i := range nodes.Items {
		held.Nodes = append(held.Nodes, &nodes.Items[i])
	}
	for i := range pods.Items {
		held.Pods = append(held.Pods, &pods.Items[i])
	}
	return held.View()
}

// create keeps kwok's hands off the pod, so that nothing changes between two verdicts.
func (s *stage) create(pod *corev1.Pod) *corev1.Pod {
	pod.Annotations = map[string]string{machine.PodStart: "1h", machine.PodStuck: "true"}
	created, err := s.client.CoreV1().Pods(pod.Namespace).Create(s.Context(), pod, create)
	s.check(err)
	return created
}

// verdict returns the node that the scheduler chose, or why it found none.
func (s *stage) verdict(pod *corev1.Pod) (node, refusal string) {
	s.await("a verdict on pod "+pod.Name, func(ctx context.Context) (bool, error) {
		got, err := s.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		node = got.Spec.NodeName
		for _, condition := range got.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				refusal = condition.Message
			}
		}
		return node != "" || refusal != "", nil
	})
	return node, refusal
}
