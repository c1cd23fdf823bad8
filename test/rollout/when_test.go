package rollout_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/sandbox/machine"
)

func TestWhenChoosesTheNodesAndAnyOtherStatusIsABlocker(t *testing.T) {
	r := newRig(t, 3)
	const when = `case $POOLWRIGHT_NODE in n-1) exit 0 ;; n-2) exit 1 ;; esac; [ -e mended ] && exit 1; echo hunter2 has expired; exit 255`
	untouched := r.node("n-2").ResourceVersion
	r.roll("--when", when, "--dry-run").exits(3, "No update is needed on: n-2", "--when exited with status 255", "hunter2 has expired")
	r.expectUpdated("")
	r.roll("--when", when).exits(3, "node n-3 did not say whether it needs the update", "Rolled 1 of 2 nodes")
	if status := r.start("rollout", "status").exits(0, "status 255"); strings.Contains(status.out.String(), "hunter2") {
		t.Error("the record holds the command's output")
	}
	r.write("mended", "")
	r.roll("--when", when).exits(0, "Needed no update: n-2, n-3")
	r.expectUpdated("n-1")
	r.roll("--when", "false").exits(0, "no node needs the update")
	if r.node("n-2").ResourceVersion != untouched {
		t.Error("a node that needed nothing was written to")
	}
}

func TestPrepareRunsOnceAheadOfEachTurnAndOutsideTheBudget(t *testing.T) {
	r := newRig(t, 3)
	const prepare = `echo "$POOLWRIGHT_NODE$(kubectl get node $POOLWRIGHT_NODE -o 'jsonpath={.spec.unschedulable}')" >>prepared`
	check := r.watch(1)
	r.write("hold", "")
	p := r.roll("--prepare", prepare)
	r.untilUpdating(1)
	r.until("every preparation", func() bool { return strings.Count(r.read("prepared"), "\n") == 3 })
	p.kill()
	r.remove("hold")
	r.roll("--prepare", prepare).exits(0)
	check()
	if got := slices.Sorted(slices.Values(strings.Fields(r.read("prepared")))); !slices.Equal(got, []string{"n-1", "n-2", "n-3"}) {
		t.Errorf("prepared: %v; want each once, and not cordoned", got)
	}
	r.expectUpdated("n-1 n-2 n-3")
}

func TestFailedPreparationDrainsNothingAndIsTriedAgain(t *testing.T) {
	r := newRig(t, 1)
	r.roll("--prepare", "test -e mended").exits(1, "n-1: preparation: the command exited with status 1")
	r.expectCordoned("")
	r.write("mended", "")
	r.roll("--prepare", "test -e mended").exits(0)
	r.expectUpdated("n-1")
}

func TestImageBasedSystemIsRefusedWithTheWayThatSuitsIt(t *testing.T) {
	r := newRig(t, 2)
	for image, way := range map[string]string{
		"Red Hat Enterprise Linux CoreOS 9.6.20250826-1 (Plow)": "oc adm upgrade",
		"Talos (v1.11.2)":                                    "talosctl upgrade",
		"Bottlerocket OS 1.47.0 (aws-k8s-1.33)":              "update operator",
		"Flatcar Container Linux by Kinvolk 4230.2.3 (Oklo)": "update_engine",
	} {
		r.must(machine.Report(r.ctx, r.Client, "n-2", func(node *corev1.Node) { node.Status.NodeInfo.OSImage = image }))
		r.start("roll", "--yes", "--packages").exits(1, "node n-2 runs "+image, way)
		r.start("roll", "--dry-run", "--kubernetes", "1.35.0").exits(1, way)
	}
	r.start("roll", "--yes", "--kubernetes", "1.35.0", "--node", "n-1").exits(1, "has no ConfigMap kubeadm-config")
	r.expectCordoned("")
}

func TestPlanNamesThePodAndItsRightsAndARefusedPodDrainsNothing(t *testing.T) {
	r := newRig(t, 2)
	r.actAs("reader", r.documentedRules("forecast.md")...)
	r.start("roll", "--dry-run", "--reboot", "if-required").exits(0, "privileged pod of", "pods/exec", "not probed, as that takes a pod: n-1, n-2")

	r.actAs("roller", append(r.documentedRules("forecast.md"), r.documentedRules("rollouts.md")...)...)
	r.start("roll", "--yes", "--reboot", "always").exits(3, `cannot create resource "pods"`, "docs/updates.md")
	r.expectCordoned("")
}
