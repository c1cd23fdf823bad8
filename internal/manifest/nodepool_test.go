package manifest_test

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/internal/manifest"
)

// renderedNodePool is laid out as hcp --render prints one.
//
//go:embed testdata/nodepool.yaml
var renderedNodePool string

const samePool = `apiVersion: poolwright.dev/v1alpha1
kind: Pool
metadata: {name: train}
spec:
  size: 2
  labels: {team: vision}
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  hypershift:
    cluster: ml
    namespace: research
    arch: amd64
    instanceType: p5.48xlarge
    releaseImage: registry.example/ocp-release:4.20.2-multi
    rootVolume: {size: 200, type: gp3}
    subnet: subnet-0a1b2c
    instanceProfile: ml-x7k2p-worker
    tags: {cost-centre: "42"}
    autoRepair: false
    upgradeType: Replace
    capacityReservation: {id: cr-0123456789abcdef0}
`

func editNodePool(oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(renderedNodePool)
}

func TestNodePoolReadsAsThePoolThatSaysTheSame(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(renderedNodePool))
	if err != nil {
		t.Fatal(err)
	}
	replace := func(pace string) string {
		return editNodePool("    upgradeType", "    replace: {strategy: RollingUpdate, rollingUpdate: "+pace+"}\n    upgradeType")
	}
	for name, c := range map[string]struct{ nodePool, pool string }{
		"rendered":         {renderedNodePool, samePool},
		"JSON":             {string(asJSON), samePool},
		"saved on Windows": {"\ufeff# mine\r\n---\r\n" + strings.ReplaceAll(renderedNodePool, "\n", "\r\n") + "---\r\n", samePool},
		"in a list":        {"apiVersion: v1\nkind: List\nitems:\n" + indent(renderedNodePool), samePool},
		"no replicas":      {editNodePool("  replicas: 2\n", ""), strings.Replace(samePool, "size: 2", "size: 0", 1)},
		"autoscaled":       {editNodePool("replicas: 2", "autoScaling: {min: 1, max: 3}"), strings.Replace(samePool, "size: 2", "autoscaling: {min: 1, max: 3}", 1)},
		"surge first":      {replace("{maxSurge: 2, maxUnavailable: 0}"), samePool + "  rollout: {maxSurge: 2, maxUnavailable: 2}"},
		"delete first":     {replace("{maxSurge: 0, maxUnavailable: 25%}"), samePool + "  rollout: {maxSurge: 0, maxUnavailable: 25%}"},
		"in place": {
			editNodePool("upgradeType: Replace", "upgradeType: InPlace\n    inPlace: {maxUnavailable: 3}\n    replace: {strategy: RollingUpdate}"),
			strings.Replace(samePool, "Replace", "InPlace", 1) + "  rollout: {maxUnavailable: 3}",
		},
		"protected": {editNodePool("  name: train", "  name: train\n  annotations: {poolwright.dev/deletion-protection: 'true'}"), samePool + "  deletionProtection: true"},
	} {
		if diff := cmp.Diff(mustRead(t, c.pool), mustRead(t, c.nodePool), cmpopts.IgnoreUnexported(manifest.Set{})); diff != "" {
			t.Errorf("%s (-Pool +NodePool):\n%s", name, diff)
		}
	}
}

func TestFieldThatNoPoolStatesIsNamedAndMarksThePool(t *testing.T) {
	set := mustRead(t, editNodePool("0s", "5m", "      subnet:", "      ami: ami-1\n      subnet:"))
	want := "stdin:13: spec.nodeDrainTimeout: a Pool cannot state this; it is left as it is on a NodePool that exists"
	if len(set.Omissions) != 2 || set.Omissions[0].String() != want {
		t.Errorf("the omissions are %q", set.Omissions)
	}
	if got := set.Pools[0].Annotations["poolwright.dev/omitted"]; got != "spec.nodeDrainTimeout, spec.platform.aws.ami" {
		t.Errorf("the Pool's annotation is %q", got)
	}
}

func TestConvertPassesOverTheRestOfARenderedClusterWithoutQuotingIt(t *testing.T) {
	text := "kind: Secret\nstringData: {key: hunter2}\n---\nkind: ConfigMap\n---\n" + renderedNodePool
	set, err := convert(text)
	if err != nil || len(set.Pools) != 1 || len(set.Omissions) != 2 || strings.Contains(set.Omissions.Error(), "hunter2") {
		t.Errorf("got %+v, %v", set, err)
	}
	if _, err := readText(text); err == nil {
		t.Error("plan would pass over a Secret in silence")
	}
}

func TestFaultOfAHyperShiftFileIsPlacedOnItsLine(t *testing.T) {
	block := func(more string) string {
		return strings.Replace(samePool, "capacityReservation: {id: cr-0123456789abcdef0}", "capacityBlock: {request: a, maxFee: '1', currency: USD, "+more+"}", 1)
	}
	for want, text := range map[string]string{
		`stdin:32: spec.platform.type: "KubeVirt" is not a platform`:                     editNodePool("type: AWS", "type: KubeVirt"),
		`stdin:22: spec.platform.aws.placement.capacityReservation.id: "${ID}" is not`:   editNodePool("cr-0123456789abcdef0", "${ID}"),
		`stdin:35: spec.replicas: "2" is not a whole number`:                             editNodePool("replicas: 2", `replicas: "2"`),
		"stdin:24: spec.platform.aws.resourceTags: not a list of tags":                   editNodePool(`        value: "42"`+"\n", ""),
		"stdin:36: spec.replicas: repeats the key of line 35":                            editNodePool("  replicas: 2\n", "  replicas: 2\n  replicas: 3\n"),
		`stdin:1: apiVersion: "karpenter.sh/v1" is not a version`:                        editNodePool("hypershift.openshift.io/v1beta1", "karpenter.sh/v1"),
		"NodePool research/train is already declared at stdin:5":                         renderedNodePool + "---\n" + strings.NewReplacer("train", "b", "  size", "  poolName: train\n  size").Replace(samePool),
		`stdin:20: spec.hypershift.capacityBlock.duration: "36h" is not a length`:        block("duration: 36h"),
		`stdin:20: spec.hypershift.capacityBlock.startAfter: "2026-07-21" is not a time`: block("duration: 24h, startAfter: 2026-07-21"),
		`stdin:17: spec.hypershift.tags[a b]: "a b" is not a key`:                        strings.Replace(samePool, "cost-centre", "a b", 1),
	} {
		if _, err := readText(text); err == nil || strings.Contains(err.Error(), "\n") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want one line with %s", err, want)
		}
	}
}
