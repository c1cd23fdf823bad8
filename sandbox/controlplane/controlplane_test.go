package controlplane_test

import (
	"context"
	"os/exec"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// settledWith returns a plane that has the nodes n-1 and n-2, and the objects.
func settledWith(t *testing.T, objects ...runtime.Object) *controlplane.Plane {
	t.Helper()
	plane := controlplane.Shared(t)
	must(t, workload.Create(t.Context(), plane.Client, append(workload.Nodes("n", 2, nil), objects...)...))
	must(t, workload.Settle(t.Context(), plane.Client))
	return plane
}

// awaitPod waits until the pod, or nil once it is gone, meets the condition.
func awaitPod(t *testing.T, plane *controlplane.Plane, name string, condition func(*corev1.Pod) bool) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		pod, err := plane.Client.CoreV1().Pods("default").Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return condition(nil), nil
		}
		return err == nil && condition(pod), err
	}))
}

func gone(pod *corev1.Pod) bool { return pod == nil }

func TestPodsTakeTheirTimeToStartAndStop(t *testing.T) {
	plane := settledWith(t)
	const start, stop = 700 * time.Millisecond, 400 * time.Millisecond
	began := time.Now()
	must(t, workload.Create(t.Context(), plane.Client, workload.BarePod("slow", workload.Pod{Start: start, Stop: stop})))
	awaitPod(t, plane, "slow", workload.Ready)
	if took := time.Since(began); took < start {
		t.Errorf("the pod started in %s, want at least %s", took, start)
	}
	began = time.Now()
	must(t, plane.Client.CoreV1().Pods("default").Delete(t.Context(), "slow", metav1.DeleteOptions{}))
	awaitPod(t, plane, "slow", gone)
	if took := time.Since(began); took < stop {
		t.Errorf("the pod stopped in %s, want at least %s", took, stop)
	}
}

func TestPodsCanFinishStayUnreadyOrHang(t *testing.T) {
	plane := settledWith(t,
		workload.BarePod("sick", workload.Pod{NeverReady: true}),
		workload.BarePod("stuck", workload.Pod{StuckTerminating: true}),
	)
	must(t, plane.Client.CoreV1().Pods("default").Delete(t.Context(), "stuck", metav1.DeleteOptions{}))
	must(t, workload.Create(t.Context(), plane.Client, workload.BarePod("brief", workload.Pod{RunFor: 300 * time.Millisecond})))
	awaitPod(t, plane, "brief", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
	awaitPod(t, plane, "sick", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && !workload.Ready(pod) })
	awaitPod(t, plane, "stuck", func(pod *corev1.Pod) bool { return pod != nil && pod.DeletionTimestamp != nil })
}

func TestPodsOfAPoweredOffMachineWaitForItsBoot(t *testing.T) {
	plane := settledWith(t, workload.BarePod("stays", workload.Pod{Node: "n-1"}), workload.BarePod("leaves", workload.Pod{Node: "n-1"}))
	ctx, client := t.Context(), plane.Client
	before, err := client.CoreV1().Nodes().Get(ctx, "n-1", metav1.GetOptions{})
	must(t, err)

	must(t, machine.PowerOff(ctx, client, "n-1"))
	awaitPod(t, plane, "stays", func(pod *corev1.Pod) bool { return !workload.Ready(pod) })
	must(t, client.CoreV1().Pods("default").Delete(ctx, "leaves", metav1.DeleteOptions{}))
	must(t, workload.Create(ctx, client, workload.BarePod("elsewhere", workload.Pod{Node: "n-2", Start: 300 * time.Millisecond})))
	awaitPod(t, plane, "elsewhere", workload.Ready)
	if _, err := client.CoreV1().Pods("default").Get(ctx, "leaves", metav1.GetOptions{}); err != nil {
		t.Errorf("a pod stopped on a machine that is off: %v", err)
	}

	must(t, machine.Boot(ctx, client, "n-1"))
	must(t, machine.SetAllocatable(ctx, client, "n-1", corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("2")}))
	awaitPod(t, plane, "stays", workload.Ready)
	awaitPod(t, plane, "leaves", gone)
	after, err := client.CoreV1().Nodes().Get(ctx, "n-1", metav1.GetOptions{})
	must(t, err)
	if after.Status.NodeInfo.BootID == before.Status.NodeInfo.BootID {
		t.Error("the boot id did not change")
	}
	if gpus, cpus := after.Status.Allocatable["nvidia.com/gpu"], after.Status.Allocatable.Cpu(); gpus.Value() != 2 || cpus.Value() != 16 {
		t.Errorf("allocatable = %v, want 2 GPUs beside the 16 CPUs", after.Status.Allocatable)
	}

	must(t, machine.Remove(ctx, client, "n-1"))
	awaitPod(t, plane, "stays", gone)
}

func TestResetEmptiesTheCluster(t *testing.T) {
	elsewhere := workload.Deployment("web", 3, workload.Pod{StuckTerminating: true})
	elsewhere.Namespace = "shop"
	plane := settledWith(t, elsewhere, workload.DaemonSet("agent", workload.Pod{}), workload.StatefulSet("db", 2, workload.Pod{}),
		workload.Job("train", workload.Pod{}), workload.PDB("db", "1"))
	must(t, plane.Reset(t.Context()))
	out, err := exec.CommandContext(t.Context(), plane.Kubectl, "--kubeconfig", plane.Kubeconfig, "--cache-dir", t.TempDir(),
		"get", "nodes,pods,deployments,replicasets,daemonsets,statefulsets,jobs,pdb", "-A", "-o", "name").Output()
	if err != nil || len(out) > 0 {
		t.Errorf("kubectl get = %q, %v; want nothing", out, err)
	}
}

func TestLesserUserHasOnlyItsRights(t *testing.T) {
	plane := settledWith(t)
	path, err := plane.KubeconfigFor(t.Context(), "reader", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"list"}})
	must(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", path)
	must(t, err)
	nodes := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes()
	_, err = nodes.List(t.Context(), metav1.ListOptions{})
	must(t, err)
	if err := nodes.Delete(t.Context(), "n-1", metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("delete = %v, want forbidden", err)
	}
}

func TestClusterWorksOnAfterAnAPIServerRestart(t *testing.T) {
	plane := settledWith(t, workload.Deployment("before", 1, workload.Pod{}))
	must(t, plane.RestartAPIServer(t.Context(), 0))
	must(t, workload.Create(t.Context(), plane.Client, workload.Deployment("after", 1, workload.Pod{})))
	must(t, workload.Settle(t.Context(), plane.Client))
	pods, err := plane.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	if len(pods.Items) != 2 {
		t.Errorf("%d pods, want one from before the restart and one from after", len(pods.Items))
	}
}
