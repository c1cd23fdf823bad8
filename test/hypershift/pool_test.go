package hypershift_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/hypershift"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func TestNewPoolGetsTheDefaultsOfHCPAndNeedsNoAWS(t *testing.T) {
	w := start(t)
	spec := w.Spec(1)
	spec.HyperShift.Arch = "arm64"
	want := fmt.Sprintf(`{aws: {instanceType: m6g.large, instanceProfile: %s-worker, subnet: {id: %s}, rootVolume: {size: 120, type: gp3}}, type: AWS}`, w.Cluster.InfraID(), w.Cluster.Subnet())

	var plan struct {
		Clusters []struct {
			Pools []struct {
				Object struct {
					Kind string
					Spec struct{ Platform any }
				}
			}
		}
	}
	w.Check(yaml.Unmarshal([]byte(w.Must(0, w.on("plan -o yaml", spec)).Out), &plan))
	if shown := plan.Clusters[0].Pools[0].Object; shown.Kind != "NodePool" || !cmp.Equal(shown.Spec.Platform, parse(t, want)) {
		t.Errorf("the plan holds %+v, want a NodePool with %s", shown, want)
	}
	w.wantUntouched()

	w.Must(0, w.on("apply --yes", spec), "is ready, with 1 node", poolLabel+": "+name)
	w.wantField("spec.platform", want)
	w.wantField("spec.release.image", hypershift.Image(hypershift.Version))
	w.wantField("spec.management", "{upgradeType: Replace, autoRepair: false, replace: "+defaultStrategy+"}")
	table := strings.Split(w.Must(0, w.at("get pools")).Out, "\n")
	for i, want := range []string{
		"NAME CLUSTER STATE READY OUTDATED TYPE ZONES DESIRED CURRENT AUTOSCALING AUTOREPAIR VERSION UPDATINGVERSION UPDATINGCONFIG MESSAGE",
		"gpu ml ready 1/1 0 m6g.large <none> 1 1 False False 4.20.2 False False <none>",
	} {
		if got := strings.Join(strings.Fields(table[i]), " "); got != want {
			t.Errorf("get pools prints %q, want %q", got, want)
		}
	}
	w.Must(0, w.at("get nodes"), "us-east-1a", "Ready")
	if calls := w.EC2.Calls(); len(calls) > 0 {
		t.Errorf("EC2 got %+v", calls)
	}
}

func TestChangeLeavesOtherFieldsAndTheNodesAlone(t *testing.T) {
	w := start(t, rig.HyperShiftConfig{Version: "4.21.0"})
	w.seed(name, 1)
	w.edit(`{metadata: {annotations: {team: a}}, spec: {nodeDrainTimeout: 5m0s, config: [{name: chrony}], platform: {aws: {securityGroups: [{id: sg-1}]}}}}`)
	before := w.Nodes(name)
	spec := w.Spec(1)
	spec.DeletionProtection, spec.HyperShift.AutoRepair, spec.HyperShift.Tags = true, new(true), map[string]v1alpha1.InstanceTag{"cost": "ml"}

	w.Must(0, w.on("apply --yes", spec), "No running pod is disturbed")
	for path, want := range map[string]string{
		"spec.management.autoRepair": "true", "spec.platform.aws.resourceTags": "[{key: cost, value: ml}]", "metadata.annotations.team": "a",
		"spec.nodeDrainTimeout": "5m0s", "spec.config": "[{name: chrony}]", "spec.platform.aws.securityGroups": "[{id: sg-1}]",
	} {
		w.wantField(path, want)
	}
	if after := w.Nodes(name); !slices.Equal(after, before) {
		t.Errorf("the nodes went from %v to %v", before, after)
	}
	w.refuses(w.at("delete --yes "+name), "protected from deletion")
	spec.HyperShift.UpgradeType = "InPlace"
	w.refuses(w.on("apply --yes", spec), "upgradeType", "cannot change in place")
}

// HyperShift's users found that a label never reached the nodes that existed.
func TestLabelsAndTaintsReachExistingNodesAndLeaveThem(t *testing.T) {
	w := start(t, slow)
	spec := w.Spec(1)
	spec.Labels, spec.Taints = map[string]string{"old": "x"}, []v1alpha1.Taint{{Key: "old", Effect: corev1.TaintEffectNoSchedule}}
	w.Must(0, w.on("apply --yes", spec))
	_, err := w.Plane.Client.CoreV1().Nodes().Patch(t.Context(), w.Nodes(name)[0], types.MergePatchType, []byte(`{"metadata":{"labels":{"theirs":"x"}}}`), metav1.PatchOptions{})
	w.Check(err)

	// The second node is met before HyperShift has labelled it, when a taint of ours would make that fail.
	spec.Size, spec.Labels, spec.Taints = new(int32(2)), map[string]string{"new": "x"}, []v1alpha1.Taint{{Key: "new", Effect: corev1.TaintEffectNoSchedule}}
	w.Must(0, w.on("apply --yes", spec))
	for i, node := range w.Nodes(name) {
		n := w.Node(node)
		if n.Labels["new"] != "x" || n.Labels["old"] != "" || i == 0 && n.Labels["theirs"] != "x" || len(n.Spec.Taints) != 1 || n.Spec.Taints[0].Key != "new" {
			t.Errorf("node %s has labels %v and taints %v", node, n.Labels, n.Spec.Taints)
		}
	}
	w.wantField("metadata.annotations", "null")
}

func TestAutoscalingComesAndGoesAndItsShrinkIsDrained(t *testing.T) {
	w := start(t)
	spec := w.Spec(0)
	spec.Size, spec.Autoscaling = nil, &v1alpha1.Autoscaling{Min: 1, Max: 4}
	w.Must(0, w.on("apply --yes", spec), "autoscaling: 1 to 4 nodes")
	w.wantMachines(1, nil)
	w.Cluster.Autoscale(name, 4)
	w.Check(w.Cluster.Settle(t.Context(), name))
	w.Occupy("web", workload.Pod{}, w.Nodes(name)...)
	w.Must(0, w.on("plan --detailed-exitcode", spec))
	w.refuses(w.at("scale --yes --size 2 "+name), "the cluster autoscaler sizes it")

	spec.Autoscaling.Max, spec.Rollout = 2, budget(2, 0)
	w.Must(0, w.on("apply --yes", spec), "4 → 2 nodes", "drains and removes")
	w.wantMachines(2, nil)
	w.wantField("spec.autoScaling", "{min: 1, max: 2}")

	w.Must(0, w.on("apply --yes", w.Spec(1)))
	w.wantMachines(1, nil)
	w.wantField("spec.autoScaling", "null")
}

// With Karpenter, deleting a pool took all its nodes out together.
func TestDeleteDrainsAtThePaceOfTheBudget(t *testing.T) {
	w := start(t)
	w.seed("other", 1)
	w.seed(name, 3)
	w.Occupy("web", workload.Pod{Stop: slow.Delays.Terminate}, w.Nodes(name)...)
	spec := w.Spec(3)
	spec.Rollout = budget(1, 0)
	judge := w.witness(3)

	w.Must(0, w.on("delete --yes", spec), "is gone")
	w.wantMachines(0, nil)
	turns := judge().Turns
	for i := 1; i < len(turns); i++ {
		if turns[i].Cordoned.Before(turns[i-1].Cordoned.Add(slow.Delays.Terminate / 2)) {
			t.Errorf("node %s was cordoned while %s still drained", turns[i].Node, turns[i-1].Node)
		}
	}
	if len(turns) != 3 {
		t.Errorf("want three drains, got %+v", turns)
	}
}

func TestWaitShowsTheNodePoolsFailingCondition(t *testing.T) {
	w := start(t)
	w.seed(name, 1)
	w.edit("spec: {release: {image: registry.example/no-such-release}}")
	waiting := w.begin(w.at("wait " + name))
	w.Await(waiting, "ValidReleaseImage is False, ValidationFailed: Failed to get release image registry.example/no-such-release")
	w.edit(fmt.Sprintf("spec: {release: {image: %q}}", hypershift.Image(hypershift.Version)))
	w.Finish(waiting)

	w.edit(`spec: {pausedUntil: "true"}`)
	w.Eventually("the pause", func() bool { return strings.Contains(w.Must(0, w.at("describe")).Out, "ReconciliationPaused") })
	w.refuses(w.on("apply --yes", w.Spec(0)), "is paused", "pausedUntil")
}

func TestImportAndConvertAgreeAndPlanNoChange(t *testing.T) {
	w := start(t)
	w.seed(name, 1)
	w.edit(`spec: {config: [{name: chrony}], platform: {aws: {resourceTags: [{key: b, value: "2"}, {key: a, value: "1"}]}}}`)
	live, err := w.Cluster.NodePool(t.Context(), name)
	w.Check(err)
	text, err := yaml.Marshal(live)
	w.Check(err)
	exported := w.File(string(text))

	var imported, converted v1alpha1.Pool
	w.Check(yaml.UnmarshalStrict([]byte(w.Must(0, w.at("import")).Out), &imported))
	w.Check(yaml.UnmarshalStrict([]byte(w.Must(0, rig.Line("convert -f", exported), "spec.config: a Pool cannot state this").Out), &converted))
	if diff := cmp.Diff(imported.Spec.HyperShift, converted.Spec.HyperShift); diff != "" {
		t.Errorf("(-import +convert):\n%s", diff)
	}
	w.Must(0, rig.Line("plan --detailed-exitcode -f", exported), "no change")
	w.refuses(rig.Line("apply --yes -f", w.File(strings.Replace(string(text), "name: "+name, "name: twin", 1))), "would lack spec.config")
	w.wantUntouched()
}

func TestWrongPlaceOrSettingIsOneError(t *testing.T) {
	w := start(t)
	for complaint, change := range map[string]func(*v1alpha1.HyperShiftPool){
		`no HostedCluster "prod", only ml`: func(h *v1alpha1.HyperShiftPool) { h.Cluster = "prod" },
		"check the namespace":              func(h *v1alpha1.HyperShiftPool) { h.Namespace = "nowhere" },
		"upgrade the cluster first":        func(h *v1alpha1.HyperShiftPool) { h.ReleaseImage = hypershift.Image("4.21.0") },
		"arch: arm64":                      func(h *v1alpha1.HyperShiftPool) { h.InstanceType = "c7gn.large" },
	} {
		spec := w.Spec(1)
		change(spec.HyperShift)
		w.refuses(w.on("apply --yes", spec), complaint)
	}
	w.wantUntouched()
	w.Kubeconfig = w.Plane.Kubeconfig
	w.refuses(w.on("plan", w.Spec(1)), "has no HyperShift", "not the hosted one")
}

func TestHostedKubeconfigRunsNoCommandAndIsNeverPrinted(t *testing.T) {
	w := start(t)
	secrets := w.Management.Client.CoreV1().Secrets(w.Namespace)
	for complaint, kubeconfig := range map[string]string{
		"would run a command": "{apiVersion: v1, kind: Config, users: [{name: a, user: {exec: {command: hunter2}}}]}",
		"cannot be read":      "users: hunter2",
	} {
		secret, err := secrets.Get(t.Context(), rig.HostedCluster+"-admin-kubeconfig", metav1.GetOptions{})
		w.Check(err)
		secret.Data["kubeconfig"] = []byte(kubeconfig)
		_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
		w.Check(err)
		if result := w.Must(1, w.on("plan", w.Spec(1)), complaint); strings.Contains(result.String(), "hunter2") {
			t.Errorf("the Secret's text was printed:\n%s", result)
		}
	}
}

func TestPoolLivesOnTheSchemaOf419(t *testing.T) {
	w := start(t, rig.HyperShiftConfig{OldSchema: true, Version: "4.19.3"})
	spec := w.Spec(2)
	spec.Labels = map[string]string{"team": "ml"}
	w.Must(0, w.on("apply --yes", spec))
	spec.HyperShift.InstanceType, spec.Size, spec.Rollout = "m5.xlarge", new(int32(1)), budget(1, 1)
	w.Must(0, w.on("apply --yes", spec))
	w.wantMachines(1, ofType("m5.xlarge"))
	w.wantField("spec.management.replace", defaultStrategy)
	w.Must(0, w.on("delete --yes", spec))
	w.wantMachines(0, nil)
}
