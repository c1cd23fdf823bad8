package hypershift_test

import (
	"slices"
	"strings"
	"testing"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/hypershift"
	"poolwright.dev/poolwright/test/rig"
)

// Before v0.1.64, HyperShift hashes the tags into the name of the machine template.
func TestTagEditOnAnOldOperatorIsRolledByUs(t *testing.T) {
	w := start(t, rig.HyperShiftConfig{OldSchema: true, Version: "4.19.3"})
	spec := w.busyPool(2, budget(1, 0))
	spec.HyperShift.InstanceType, spec.HyperShift.Tags = "", map[string]v1alpha1.InstanceTag{"cost": "ml"}
	before := w.Nodes(name)
	judge := w.witness(1)
	if result := w.Must(0, w.on("apply --yes", spec)); !strings.Contains(result.Out, "before v0.1.64") || strings.Contains(result.Out, "No running pod is disturbed") {
		t.Errorf("the plan does not say what may follow:\n%s", result)
	}
	judge()
	w.wantMachines(2, func(m hypershift.Machine) bool { return !slices.Contains(before, m.Node) })
	w.wantField("spec.management.replace", defaultStrategy)
}

func TestTagEditOnANewOperatorReplacesNoNode(t *testing.T) {
	w := start(t)
	w.seed(name, 1)
	before, spec := w.Nodes(name), w.Spec(1)
	spec.HyperShift.Tags = map[string]v1alpha1.InstanceTag{"cost": "ml"}
	w.Must(0, w.on("apply --yes", spec))
	w.wantMachines(1, func(m hypershift.Machine) bool { return m.Node == before[0] })
	w.wantField("spec.management.replace", defaultStrategy)
}

// HyperShift holds a pool to the minor version that its cluster last completed.
func TestReleaseIsHeldToTheLastCompletedVersion(t *testing.T) {
	w := start(t)
	w.Check(w.Cluster.BeginUpgrade(t.Context(), "4.21.0"))
	w.EC2.AddOffering(ec2.Offering{})
	spec := w.blockSpec(1)
	spec.HyperShift.ReleaseImage = hypershift.Image("4.21.0")
	w.refuses(w.on("apply --yes --buy", spec), "has completed only "+hypershift.Version)
	w.wantUntouched()

	w.Must(0, w.on("apply --yes", w.Spec(1)))
	w.wantField("spec.release.image", hypershift.Image(hypershift.Version))
}

// HyperShift reports it as UpdatingVersion False, for the reason InplaceUpgradeFailed.
func TestFailedUpgradeInPlaceIsAFailure(t *testing.T) {
	w := start(t)
	spec := w.Spec(1)
	spec.HyperShift.UpgradeType, spec.HyperShift.ReleaseImage = "InPlace", hypershift.Image(hypershift.OlderVersion)
	w.Must(0, w.on("apply --yes", spec))
	w.Cluster.FailUpgrades("Node is degraded: the disk is full")
	spec.HyperShift.ReleaseImage = hypershift.Image(hypershift.Version)
	w.refuses(w.on("apply --yes", spec), "the disk is full")
}

// No HyperShift operator that serves these NodePools takes a release before 4.14.
func TestHostedClusterOfAnUnsupportedReleaseIsRefused(t *testing.T) {
	w := start(t, rig.HyperShiftConfig{Version: "4.13.9"})
	w.refuses(w.on("apply --yes", w.Spec(1)), "is at OpenShift 4.13.9", "4.14 or later")
	w.wantUntouched()
}

// HyperShift copies a label to each Machine behind a prefix of 32 characters, and stalls if that is no valid key.
func TestLabelThatWouldStallHyperShiftIsRefused(t *testing.T) {
	w := start(t)
	spec := w.Spec(1)
	spec.Labels = map[string]string{strings.Repeat("a", 32): "x"}
	w.refuses(w.on("apply --yes", spec), "too long for HyperShift")
	w.wantUntouched()
}
