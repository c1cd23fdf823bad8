package scenario

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/sandbox/operators"
	"poolwright.dev/poolwright/sandbox/workload"
)

// Part is one thing that a cluster runs. A cluster has at most one of each kind.
type Part struct {
	Name string

	operator operators.Operator
	install  func(context.Context, kubernetes.Interface) error
	// loss says what harm the part has suffered, if any.
	loss func(context.Context, kubernetes.Interface) (string, error)
	// scratch is set if the pods have emptyDirs that hold nothing of worth.
	scratch bool
	// timed is set if the pods end by themselves.
	timed bool
}

// Operator is a stand-in for an operator, with what it runs.
func Operator(operator operators.Operator) Part {
	part := Part{Name: fmt.Sprintf("%T%+[1]v", operator), operator: operator}
	switch operator.(type) {
	case operators.KubeVirt, operators.CloudNativePG:
		part.scratch = true
	}
	return part
}

func quick(pod workload.Pod) workload.Pod {
	pod.Start, pod.Stop = 200*time.Millisecond, 100*time.Millisecond
	return pod
}

func tolerateAll() []corev1.Toleration {
	return []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

// deployment has a pod on each of the nodes, and a budget unless maxUnavailable is empty.
func deployment(name string, pod workload.Pod, maxUnavailable string, nodes []string) Part {
	return Part{Name: fmt.Sprint(name, " on ", nodes), install: func(ctx context.Context, client kubernetes.Interface) error {
		err := workload.Place(ctx, client, workload.Deployment(name, int32(len(nodes)), quick(pod)), nodes...)
		if err != nil || maxUnavailable == "" {
			return err
		}
		return workload.Create(ctx, client, workload.PDB(name, maxUnavailable))
	}}
}

// Web is a Deployment of which one pod may be down.
func Web(nodes ...string) Part { return deployment("web", workload.Pod{}, "1", nodes) }

// SingleReplica is a Deployment of one pod, with no budget.
func SingleReplica(node string) Part { return deployment("single", workload.Pod{}, "", []string{node}) }

// Quorum is Web with pods that never share a node. With one on every node, an evicted pod has to wait.
func Quorum(nodes ...string) Part {
	return deployment("quorum", workload.Pod{AntiAffinity: true}, "1", nodes)
}

// Tolerating is Quorum with pods that tolerate every taint, and so may return to a cordoned node.
func Tolerating(nodes ...string) Part {
	return deployment("tolerating", workload.Pod{AntiAffinity: true, Tolerations: tolerateAll()}, "1", nodes)
}

// ClosedBudget is a plain Deployment under a budget that never allows anything.
func ClosedBudget(nodes ...string) Part {
	return deployment("closed-budget", workload.Pod{}, "0", nodes)
}

// Sidecars is Web in a service mesh, which gives each pod an emptyDir in memory, and one on disk
// that the cluster autoscaler's annotation releases.
func Sidecars(nodes ...string) Part {
	part := deployment("sidecars", workload.Pod{
		Annotations: map[string]string{workload.ReleasedVolumes: "proxy-data"},
		Volumes: []corev1.Volume{
			workload.EmptyDir("proxy-config", corev1.StorageMediumMemory), workload.EmptyDir("proxy-data", corev1.StorageMediumDefault),
		},
		Edit: func(spec *corev1.PodSpec) {
			spec.Containers = append(spec.Containers, corev1.Container{Name: "proxy", Image: "sandbox.invalid/proxy:1"})
		},
	}, "1", nodes)
	part.scratch = true
	return part
}

// LocalVolumes is a StatefulSet of which one pod may be down, each tied to its node by a local volume.
func LocalVolumes(nodes ...string) Part {
	const name = "local-volumes"
	return Part{Name: fmt.Sprint(name, " on ", nodes), install: func(ctx context.Context, client kubernetes.Interface) error {
		for i, node := range nodes {
			err := workload.Bind(ctx, client, fmt.Sprintf("data-%s-%d", name, i), corev1.PersistentVolumeSpec{
				PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/data"}},
				NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{workload.OnHost(node)}}},
			})
			if err != nil {
				return err
			}
		}
		set := workload.StatefulSet(name, int32(len(nodes)), quick(workload.Pod{}))
		// The claims exist, so the template only names them.
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: workload.ClaimSpec()}}
		return workload.Create(ctx, client, set, workload.PDB(name, "1"))
	}}
}

// EmptyDirData is a pod whose only copy of its data is in an emptyDir on disk.
func EmptyDirData(node string) Part {
	part := deployment("emptydir-data", workload.Pod{Volumes: []corev1.Volume{workload.EmptyDir("data", corev1.StorageMediumDefault)}}, "", []string{node})
	part.loss = lossOfPod("emptydir-data-1")
	return part
}

// BarePod is a pod that nothing would replace.
func BarePod(node string) Part {
	return Part{Name: "bare on " + node, loss: lossOfPod("bare"), install: func(ctx context.Context, client kubernetes.Interface) error {
		return workload.Create(ctx, client, workload.BarePod("bare", quick(workload.Pod{Node: node})))
	}}
}

func lossOfPod(name string) func(context.Context, kubernetes.Interface) (string, error) {
	return func(ctx context.Context, client kubernetes.Interface) (string, error) {
		pod, err := client.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && pod.DeletionTimestamp != nil {
			return "pod " + name + " was deleted, and nothing brings back what it held", nil
		}
		return "", err
	}
}

// Job is a Job that needs a time to finish, and may fail as often as it has retries.
func Job(node string, needs time.Duration, retries int32) Part {
	const name = "batch"
	return Part{
		Name:  fmt.Sprintf("a Job of %s with %d retries on %s", needs, retries, node),
		timed: true,
		install: func(ctx context.Context, client kubernetes.Interface) error {
			job := workload.Job(name, quick(workload.Pod{Prefer: node, RunFor: needs}))
			job.Spec.BackoffLimit = &retries
			return workload.Create(ctx, client, job)
		},
		loss: func(ctx context.Context, client kubernetes.Interface) (loss string, err error) {
			// The Job's status lags, so only a living pod or a final count is an answer.
			err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
				job, err := client.BatchV1().Jobs(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
				if err != nil {
					return false, err
				}
				if job.Status.Failed > retries {
					loss = "Job " + name + " lost its last attempt"
				}
				if loss != "" || job.Status.Succeeded > 0 || job.Status.Failed < retries {
					return true, nil
				}
				return runsAPod(ctx, client, job)
			})
			return loss, err
		},
	}
}

func runsAPod(ctx context.Context, client kubernetes.Interface, job *batchv1.Job) (bool, error) {
	pods, err := client.CoreV1().Pods(job.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)})
	return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }), err
}
