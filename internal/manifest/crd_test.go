package manifest_test

import (
	"maps"
	"os"
	"slices"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func deployedCRD(t *testing.T, plural string) *apiextensions.CustomResourceDefinition {
	t.Helper()
	data, err := os.ReadFile("../../deploy/chart/poolwright.dev_" + plural + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	var external apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(data, &external); err != nil {
		t.Fatal(err)
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&external)
	var crd apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(&external, &crd, nil); err != nil {
		t.Fatal(err)
	}
	return &crd
}

func TestAPIServerAcceptsTheCRDAndTheCostOfItsRules(t *testing.T) {
	for _, plural := range []string{"pools", "rollouts"} {
		for _, err := range crdvalidation.ValidateCustomResourceDefinition(t.Context(), deployedCRD(t, plural)) {
			t.Error(err)
		}
	}
}

func TestReaderAndAPIServerGiveTheSameVerdict(t *testing.T) {
	props := deployedCRD(t, "pools").Spec.Validation.OpenAPIV3Schema
	structure, err := structural.NewStructural(props)
	if err != nil {
		t.Fatal(err)
	}
	openAPI, _, err := validation.NewSchemaValidator(props)
	if err != nil {
		t.Fatal(err)
	}
	rules := cel.NewValidator(structure, true, celconfig.PerCallLimit)
	agreed := map[string]bool{}
	compare := func(t *rapid.T, text string) {
		if agreed[text] {
			return
		}
		var object map[string]any
		if err := utilyaml.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		errs := validation.ValidateCustomResource(nil, object, openAPI)
		errs = append(errs, listtype.ValidateListSetsAndMaps(nil, structure, object)...)
		if len(errs) == 0 {
			errs, _ = rules.Validate(t.Context(), nil, structure, object, nil, celconfig.RuntimeCELCostBudget)
		}
		if _, err := readText(text); (err == nil) != (len(errs) == 0) {
			t.Fatalf("%s\nreader: %v\nAPI server: %v", text, err, errs)
		}
		agreed[text] = true
	}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		share := func() string { return pick("0", "3", "-1", "0%", "100%", "101%", `"3"`, "1.5", "true") }
		duration := func() string { return pick("0s", `"0"`, "1h30m", "1.5s", "-1s", "1d", "5", `""`) }
		for _, text := range []string{
			edit("size: 6", pick("size: 0", "size: 4", "size: -3", "size: 9", "context: c")) + pick("", "    sizePerZone: 1\n"),
			edit("{name: c}", pick("{name: a}", "{}", `{name: ""}`, "{name: c, subnet: s}", "{name: c, subnet: s, privateVLAN: v}")),
			edit("  deletion", "  - {key: "+pick("dedicated", "other")+", effect: "+pick("NoSchedule", "NoExecute", "No")+"}\n  deletion"),
			cleanPool + "    " + pick("isolation: private", "isolation: own", "securityGroups: [a, a]", "securityGroups: [a, b]", "diskEncryption: 1"),
			cleanPool + "  ready: {allocatable: {cpu: " + pick("1", "500m", "lots") + "}}",
			withRollout(pick("maxUnavailable: ", "maxSurge: ", "maxFailures: ") + share()),
			withRollout(pick("drainTimeout: ", "updateTimeout: ", "loadBalancerDelay: ") + duration()),
			withRollout("budgets: [{" + pick("", "each: a, ", "selector: a, ", `selector: "", `) + "maxUnavailable: " + share() + "}]"),
			withRollout("windows: [{start: " + pick(`"00:00"`, `"23:59"`, `"7:00"`) + ", days: [" + pick("", "Mon", "mon") + "], duration: " + duration() + "}]"),
			withRollout("afterUpdate: [{" + pick("", "exec: a, ") + pick("", "restartPods: {namespace: a, selector: b}", "waitForPods: {namespace: a}") + "}]"),
			withRollout("exceptions: [{" + pick("", "namespace: a, ", "selector: a, ", `selector: "", `) + pick("", "allowPending: false", "onDrainTimeout: Force", "budgetOpens: 1") + "}]"),
			pick(slices.Sorted(maps.Values(ionosFaults()))...),
			ionosPool + "    publicIps: {blocks: [{block: a, indexes: [0]}, {block: b, indexes: [" + pick("", "0", "0, 1") + "]}]}",
		} {
			compare(t, text)
		}
	})
}
