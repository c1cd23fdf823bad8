package controlplane_test

import (
	"context"
	"os/exec"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
)

func getNode(t *testing.T, plane *controlplane.Plane, name string) *corev1.Node {
	t.Helper()
	node, err := plane.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return node
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }))
}

func TestHeartbeatsEndWithTheKubeletWhileTheNodeReadsReady(t *testing.T) {
	plane, ctx := settledWith(t), t.Context()
	stop, err := machine.SendHeartbeats(ctx, plane.Client, 20*time.Millisecond)
	must(t, err)
	defer stop()
	heardSince := func(node string, since time.Time) bool {
		lease, err := plane.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
		must(t, err)
		return lease.Spec.RenewTime.After(since)
	}

	must(t, machine.StopKubelet(ctx, plane.Client, "n-1"))
	stopped := time.Now()
	eventually(t, func() bool { return heardSince("n-2", stopped.Add(100*time.Millisecond)) })
	if heardSince("n-1", stopped) {
		t.Error("a stopped kubelet renewed its Lease")
	}
	if !slices.ContainsFunc(getNode(t, plane, "n-1").Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		t.Error("the Node does not read Ready")
	}
	must(t, machine.Boot(ctx, plane.Client, "n-1"))
	eventually(t, func() bool { return heardSince("n-1", stopped) })
}

func TestCommandReturnsBeforeItsRebootUnlessItWaits(t *testing.T) {
	plane, ctx := settledWith(t), t.Context()
	for node, delay := range map[string]time.Duration{"n-1": time.Hour, "n-2": 100 * time.Millisecond} {
		rebooter, err := machine.StartRebooter(ctx, plane.Client, machine.Reboot{Delay: delay, NotReady: delay})
		must(t, err)
		command, waits := rebooter.Command(), delay < time.Hour
		if waits {
			command = rebooter.WaitingCommand()
		}
		before := getNode(t, plane, node).Status.NodeInfo.BootID
		must(t, exec.CommandContext(ctx, "sh", "-c", "POOLWRIGHT_NODE="+node+"; "+command).Run())
		if rebooted := getNode(t, plane, node).Status.NodeInfo.BootID != before; rebooted != waits {
			t.Errorf("%s: rebooted = %t when the command returned, want %t", node, rebooted, waits)
		}
		eventually(t, func() bool { return slices.Equal(rebooter.Ordered(), []string{node}) })
		must(t, rebooter.Stop())
	}
}
