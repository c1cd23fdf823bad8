package operators

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

// view is the cluster at the start of a pass. It is read afresh, so it holds every earlier pass's writes.
type view struct {
	nodes   map[string]*corev1.Node
	pods    map[types.NamespacedName]*corev1.Pod
	budgets map[types.NamespacedName]*policyv1.PodDisruptionBudget
}

func look(ctx context.Context, client kubernetes.Interface) (*view, error) {
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	budgets, err := client.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	v := &view{nodes: map[string]*corev1.Node{}, pods: byName(pods.Items), budgets: byName(budgets.Items)}
	for key, node := range byName(nodes.Items) {
		v.nodes[key.Name] = node
	}
	return v, nil
}

func byName[T any, P interface {
	*T
	metav1.Object
}](items []T) map[types.NamespacedName]P {
	objects := map[types.NamespacedName]P{}
	for i := range items {
		object := P(&items[i])
		objects[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = object
	}
	return objects
}

func (v *view) pod(namespace, name string) *corev1.Pod {
	return v.pods[types.NamespacedName{Namespace: namespace, Name: name}]
}

func (v *view) budget(namespace, name string) *policyv1.PodDisruptionBudget {
	return v.budgets[types.NamespacedName{Namespace: namespace, Name: name}]
}

func (v *view) podsLabelled(namespace, key, value string) (pods []*corev1.Pod) {
	for _, pod := range v.pods {
		if pod.Namespace == namespace && pod.Labels[key] == value {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (v *view) schedulable(node string) bool {
	return v.nodes[node] != nil && !v.nodes[node].Spec.Unschedulable
}

// running reports whether a pod's processes live, whatever its conditions still say.
func (v *view) running(pod *corev1.Pod) bool {
	if pod == nil || pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning {
		return false
	}
	node := v.nodes[pod.Spec.NodeName]
	return node != nil && !metav1.HasLabel(node.ObjectMeta, machine.OffLabel)
}

func (v *view) ready(pod *corev1.Pod) bool { return v.running(pod) && workload.Ready(pod) }

// process follows what runs in a pod. It notices a death even if a new pod or a new boot has
// replaced the old one between two views.
type process struct {
	pod  types.UID
	boot string
}

// died reports whether the process that ran at the last call has ended.
func (p *process) died(v *view, pod *corev1.Pod) bool {
	before := *p
	*p = process{}
	if v.running(pod) {
		*p = process{pod.UID, v.nodes[pod.Spec.NodeName].Status.NodeInfo.BootID}
	}
	return before != process{} && before != *p
}

// timer measures how long a condition has held without a break.
type timer struct{ since time.Time }

func (t *timer) held(condition bool, length time.Duration) bool {
	if !condition {
		t.since = time.Time{}
		return false
	}
	if t.since.IsZero() {
		t.since = time.Now()
	}
	return time.Since(t.since) >= length
}
