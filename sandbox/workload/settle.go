package workload

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/sandbox/machine"
)

const settleTimeout = 2 * time.Minute

// Settle waits until every workload has its pods, every pod is as ready as it
// will ever be, and every disruption budget has counted them.
func Settle(ctx context.Context, client kubernetes.Interface) error {
	return await(ctx, func(ctx context.Context) (string, error) {
		// Workloads come first: a pod that they count is then sure to be listed.
		if waiting, err := incompleteWorkload(ctx, client); waiting != "" || err != nil {
			return waiting, err
		}
		pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return "", err
		}
		for i := range pods.Items {
			if pod := &pods.Items[i]; !settled(pod) {
				return fmt.Sprintf("pod %s/%s, which is %s on node %q", pod.Namespace, pod.Name, pod.Status.Phase, pod.Spec.NodeName), nil
			}
		}
		return staleBudget(ctx, client, pods.Items)
	})
}

// await polls until check names nothing more to wait for.
func await(ctx context.Context, check func(context.Context) (waiting string, err error)) error {
	deadline := time.Now().Add(settleTimeout)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		waiting, err := check(ctx)
		if waiting == "" || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the cluster did not settle in %s: still waiting for %s", settleTimeout, waiting)
		}
		time.Sleep(pause)
	}
}

func incompleteWorkload(ctx context.Context, client kubernetes.Interface) (string, error) {
	deployments, err := client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, d := range deployments.Items {
		ready := d.Status.ReadyReplicas == *d.Spec.Replicas || neverReady(d.Spec.Template.ObjectMeta)
		if d.Status.ObservedGeneration != d.Generation || d.Status.Replicas != *d.Spec.Replicas || !ready {
			return fmt.Sprintf("Deployment %s, with %d of %d pods ready", d.Name, d.Status.ReadyReplicas, *d.Spec.Replicas), nil
		}
	}
	statefulSets, err := client.AppsV1().StatefulSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, s := range statefulSets.Items {
		if s.Status.Replicas != *s.Spec.Replicas {
			return "StatefulSet " + s.Name, nil
		}
	}
	daemonSets, err := client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, d := range daemonSets.Items {
		if d.Status.ObservedGeneration != d.Generation || d.Status.CurrentNumberScheduled != d.Status.DesiredNumberScheduled {
			return "DaemonSet " + d.Name, nil
		}
	}
	jobs, err := client.BatchV1().Jobs("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, job := range jobs.Items {
		if job.Status.Active+job.Status.Succeeded == 0 {
			return "Job " + job.Name, nil
		}
	}
	return "", nil
}

func staleBudget(ctx context.Context, client kubernetes.Interface, pods []corev1.Pod) (string, error) {
	budgets, err := client.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, budget := range budgets.Items {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			return "", err
		}
		var healthy int32
		for i := range pods {
			pod := &pods[i]
			if pod.Namespace == budget.Namespace && selector.Matches(labels.Set(pod.Labels)) && Ready(pod) {
				healthy++
			}
		}
		if budget.Status.ObservedGeneration != budget.Generation || budget.Status.CurrentHealthy != healthy {
			return "PodDisruptionBudget " + budget.Name, nil
		}
	}
	return "", nil
}

func settled(pod *corev1.Pod) bool {
	switch {
	case pod.DeletionTimestamp != nil:
		return metav1.HasAnnotation(pod.ObjectMeta, machine.PodStuck)
	case pod.Status.Phase == corev1.PodSucceeded:
		return true
	default:
		return pod.Status.Phase == corev1.PodRunning && Ready(pod) != neverReady(pod.ObjectMeta)
	}
}

func neverReady(pod metav1.ObjectMeta) bool { return metav1.HasAnnotation(pod, machine.PodNeverReady) }

// Ready reports whether a pod is Ready and not terminating.
func Ready(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}
