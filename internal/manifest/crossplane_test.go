package manifest_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/manifest"
)

const (
	crossplaneGroup   = "k8s.ionoscloud.crossplane.io"
	crossplaneVersion = crossplaneGroup + "/v1alpha1"
	externalName      = "crossplane.io/external-name"
)

// crossplaneFile returns the sample with each old text replaced by the new one after it.
func crossplaneFile(t *testing.T, oldAndNew ...string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/crossplane.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(oldAndNew...).Replace(string(text))
}

// withProperties adds lines to forProvider, from line 14 on.
func withProperties(t *testing.T, lines ...string) string {
	t.Helper()
	return crossplaneFile(t, "    clusterConfig:", "    "+strings.Join(lines, "\n    ")+"\n    clusterConfig:")
}

func TestCrossplaneNodePoolBecomesThePoolThatSaysTheSame(t *testing.T) {
	set := mustRead(t, withProperties(t, "cpuFamily: AUTO", "autoScaling: {minNodeCount: 1, maxNodeCount: 2}", "maintenanceWindow: {}",
		`lans: [{lanConfig: {lanId: "3"}, datacenterID: ""}]`, "publicIpsConfigs: {ips: [192.0.2.1, 192.0.2.2, 192.0.2.3], ipsBlockConfigs: [{ipBlockIdRef: {name: x}}]}"))
	want := v1alpha1.PoolSpec{PoolName: "Web_Nodes", Size: new(int32(2)), Autoscaling: &v1alpha1.Autoscaling{Min: 1, Max: 2}, IONOS: &v1alpha1.IONOSPool{
		Cluster: "shop-production", Datacenter: "5a0f3c1e-7b2d-4e69-8c14-0d9e6f2a7b31", AvailabilityZone: "ZONE_1", CoresCount: 2, RAMSize: 4096,
		StorageType: "SSD", StorageSize: 40, LANs: []v1alpha1.IONOSLAN{{LAN: "3", DHCP: new(false)}}, KeepTaints: true,
		PublicIPs: &v1alpha1.PublicIPs{IPs: []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}}, Crossplane: &v1alpha1.CrossplaneResource{Name: "shop-web"},
	}}
	if diff := cmp.Diff(want, set.Pools[0].Spec); diff != "" {
		t.Error(diff)
	}
	if got := set.Omissions.Error(); got != "stdin:18: spec.forProvider.publicIpsConfigs.ipsBlockConfigs: ips is set too, and Crossplane goes by that alone" {
		t.Error(got)
	}
}

func TestCrossplaneFaultsNameTheUsersOwnLineAndField(t *testing.T) {
	for want, text := range map[string]string{
		`10: spec.forProvider.ramSize: "5000" is not a multiple of 1024; use 4096 or 5120`: crossplaneFile(t, "4096", "5000"),
		"10: spec.forProvider.ramsize: unknown key; did you mean ramSize?":                 crossplaneFile(t, "ramSize", "ramsize"),
		"6: spec.forProvider.nodeCount: missing":                                           crossplaneFile(t, "nodeCount: 2", "#"),
		"8: spec.forProvider.nodeCount: a pool on IONOS Cloud has at least one node":       crossplaneFile(t, "nodeCount: 2", "nodeCount: 0"),
		"7: spec.forProvider.name: not a name that IONOS Cloud takes":                      crossplaneFile(t, "Web_Nodes", "web_"),
		"14: spec.forProvider.clusterConfig.clusterId: missing; set it, or clusterIdRef":   crossplaneFile(t, "clusterIdRef: {name: shop}", `clusterId: ""`),
		`6: spec.managementPolicies: Crossplane's IONOS provider takes only "*"`:           crossplaneFile(t, "  forProvider:\n", "  managementPolicies: [Observe]\n  forProvider:\n"),
		"5: metadata.annotations[crossplane.io/external-name]: \"web\" is not a pool's id": crossplaneFile(t, "shop-web", "shop-web\n  annotations: {crossplane.io/external-name: web}"),
		"14: spec.forProvider.taints: unknown key; remove it":                              withProperties(t, "taints: []"),
		"15: spec.forProvider.autoScaling.maxNodeCount: it is below min":                   withProperties(t, "autoScaling: {minNodeCount: 3,", " maxNodeCount: 2}"),
		"14: spec.forProvider.labels[a b]: ":                                               withProperties(t, "labels: {a b: c}"),
		"14: spec.forProvider.maintenanceWindow.time: missing":                             withProperties(t, "maintenanceWindow: {dayOfTheWeek: Monday}"),
		"14: spec.forProvider.publicIpsConfigs.ips: too few addresses":                     withProperties(t, "publicIpsConfigs: {ips: [192.0.2.1, 192.0.2.2]}"),
		"14: spec.forProvider.publicIpsConfigs.ipsBlockConfigs[0].indexes[1]: -1":          withProperties(t, "publicIpsConfigs: {ipsBlockConfigs: [{ipBlockId: b, indexes: [0, -1, 2]}]}"),
		"16: spec.forProvider.lans[1].routes[0].network: \"x\" is not a network":           withProperties(t, "lans:", `- lanConfig: {lanId: "1"}`, `- {lanConfig: {lanId: "2"}, routes: [{network: x, gatewayIp: 192.0.2.1}]}`),
	} {
		if _, err := readText(text); err == nil || !strings.HasPrefix(err.Error(), "stdin:"+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v\nwant only %s", err, want)
		}
	}
}

func TestOtherKindsArePassedOverOnlyBesideACrossplaneNodePool(t *testing.T) {
	const others = "---\n{apiVersion: v1, kind: Secret, stringData: {token: s3cret}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}\n"
	notes := mustRead(t, others+"---\n"+crossplaneFile(t)).Omissions.Error()
	if notes != "stdin:2: \"Secret\" is no pool, so it is passed over\nstdin:4: \"ConfigMap\" is no pool, so it is passed over" {
		t.Error(notes)
	}
	if _, err := readText(cleanPool + others); err == nil {
		t.Error("a Secret beside a Pool is no fault")
	}
}

func TestReferencesResolveInCrossplanesOrder(t *testing.T) {
	cluster := func(name, metadata, forProvider string) string {
		return fmt.Sprintf(`{"apiVersion": %q, "kind": "Cluster", "metadata": {"name": %q, %s}, "spec": {"forProvider": {%s}}}`, crossplaneVersion, name, metadata, forProvider)
	}
	external := func(id string) string { return fmt.Sprintf(`"annotations": {%q: %q}`, externalName, id) }
	const owned = `"ownerReferences": [{"uid": "u1", "controller": true}]`
	files := "---\n" + strings.Join([]string{
		cluster("c", `"labels": {"env": "prod"}, `+owned+", "+external("id-c"), ""), cluster("b", `"labels": {"env": "prod"}, `+external("id-b"), `"name": "unused"`),
		cluster("self", external("self"), `"name": "by-name"`), cluster("blank", `"labels": {}`, ""),
	}, "\n---\n")
	management := func(string) ([]byte, error) {
		return []byte(`{"items": [` + cluster("far", `"labels": {"env": "test"}, `+external("id-far"), "") + "]}"), nil
	}
	noCluster := func(string) ([]byte, error) { return nil, nil }
	const always, prod = "policy: {resolve: Always}", "matchLabels: {env: prod}"
	for _, c := range []struct {
		config, metadata string
		lookup           manifest.Lookup
		want             string
	}{
		{config: "clusterId: id, clusterIdRef: {name: c}", want: "id"},
		{config: "clusterId: id, clusterIdRef: {name: c, " + always + "}", want: "id-c"},
		{config: "clusterId: id, clusterIdRef: {name: c, " + always + "}", metadata: "deletionTimestamp: 2026-01-01T00:00:00Z", want: "id"},
		{config: "clusterId: id, clusterIdRef: {name: c, " + always + "}, clusterIdSelector: {" + prod + "}", want: "id"},
		{config: "clusterId: id, clusterIdRef: {name: c}, clusterIdSelector: {" + prod + ", " + always + "}", want: "id-b"},
		{config: "clusterIdRef: {name: c}, clusterIdSelector: {" + prod + "}", want: "id-c"},
		{config: "clusterIdSelector: {" + prod + ", matchControllerRef: true}", metadata: owned, want: "id-c"},
		{config: "clusterIdSelector: {" + prod + ", matchControllerRef: true}", lookup: management, want: "no Cluster that it selects in the files or the management cluster"},
		{config: "clusterIdRef: {name: self}", want: "by-name"},
		{config: "clusterIdRef: {name: blank}", want: "has neither an external name nor a forProvider.name"},
		{config: "clusterIdRef: {name: far}", want: "far"},
		{config: "clusterIdRef: {name: far}", lookup: noCluster, want: "far"},
		{config: "clusterIdRef: {name: far}", lookup: management, want: "id-far"},
		{config: "clusterIdSelector: {matchLabels: {env: test}}", lookup: management, want: "id-far"},
		{config: "clusterIdRef: {name: gone, policy: {resolution: Optional}}", lookup: management, want: `no Cluster named "gone"`},
		{config: "clusterIdRef: {name: far}", lookup: func(string) ([]byte, error) { return nil, errors.New("forbidden") }, want: "cannot be asked (forbidden)"},
	} {
		text := crossplaneFile(t, "clusterIdRef: {name: shop}", "{"+c.config+"}", "name: shop-web", "{name: shop-web, "+c.metadata+"}")
		set, err := readWith(text+files, c.lookup)
		if refuses := strings.Contains(c.want, " "); refuses != (err != nil) || refuses && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got error %v, want %s", c.config, err, c.want)
		} else if !refuses && (set.Pools[0].Spec.IONOS.Cluster != c.want || (len(set.Omissions) > 0) != (c.want == "far")) {
			t.Errorf("%s: got %s with warnings %v, want %s", c.config, set.Pools[0].Spec.IONOS.Cluster, set.Omissions, c.want)
		}
	}
}

func TestOptionalReferenceToNothingIsLeftOutButNotOffline(t *testing.T) {
	text := withProperties(t, "lans: [{lanConfig: {lanIdRef: {name: gone, policy: {resolution: Optional}}}}]")
	set, err := readWith(text, func(string) ([]byte, error) { return []byte(`{"items": []}`), nil })
	if err != nil || len(set.Pools[0].Spec.IONOS.LANs) > 0 || !strings.Contains(set.Omissions.Error(), "it is left out") {
		t.Errorf("got %+v, %v", set, err)
	}
	if lans := mustRead(t, text).Pools[0].Spec.IONOS.LANs; len(lans) != 1 || lans[0].LAN != "gone" {
		t.Errorf("offline, the LANs are %v", lans)
	}
}

func vendorsForProvider(t *testing.T) apiextensionsv1.JSONSchemaProps {
	t.Helper()
	upstream := os.Getenv("POOLWRIGHT_UPSTREAM")
	if upstream == "" {
		t.Skip("POOLWRIGHT_UPSTREAM does not name the folder of the vendors' files")
	}
	text, err := os.ReadFile(filepath.Join(upstream, "ionos", "crds", crossplaneGroup+"_nodepools.yaml"))
	var crd apiextensionsv1.CustomResourceDefinition
	if err = errors.Join(err, yaml.Unmarshal(text, &crd)); err != nil {
		t.Fatal(err)
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["forProvider"]
}

func leavesOf(path string, s apiextensionsv1.JSONSchemaProps) (leaves []string) {
	if s.Items != nil {
		s = *s.Items.Schema
	}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		leaves = append(leaves, leavesOf(strings.TrimPrefix(path+"."+key, "."), s.Properties[key])...)
	}
	if len(leaves) == 0 {
		return []string{path}
	}
	return leaves
}

// probes holds, for each property, a text whose @ stands for two values that must give two Pools.
func probes() map[string][3]string {
	const lan, block = `lans: [{lanConfig: {lanId: "1"}, `, "publicIpsConfigs: {ipsBlockConfigs: ["
	all := map[string][3]string{
		"annotations": {"annotations: {a: @}", "x", "z"}, "labels": {"labels: {a: @}", "x", "z"},
		"autoScaling.minNodeCount":                 {"autoScaling: {minNodeCount: @, maxNodeCount: 3}", "1", "2"},
		"autoScaling.maxNodeCount":                 {"autoScaling: {minNodeCount: 1, maxNodeCount: @}", "1", "2"},
		"maintenanceWindow.dayOfTheWeek":           {"maintenanceWindow: {dayOfTheWeek: @, time: '01:00:00Z'}", "Monday", "Friday"},
		"maintenanceWindow.time":                   {"maintenanceWindow: {dayOfTheWeek: Monday, time: '@:00:00Z'}", "01", "02"},
		"lans.dhcp":                                {lan + "dhcp: @}]", "true", "false"},
		"lans.datacenterID":                        {lan + "datacenterID: @}]", "a", "b"},
		"lans.routes.network":                      {lan + "routes: [{network: 192.0.2.0/@, gatewayIp: 192.0.2.1}]}]", "24", "25"},
		"lans.routes.gatewayIp":                    {lan + "routes: [{network: 192.0.2.0/24, gatewayIp: 192.0.2.@}]}]", "1", "2"},
		"publicIpsConfigs.ips":                     {"publicIpsConfigs: {ips: [192.0.2.1, 192.0.2.@]}", "2", "3"},
		"publicIpsConfigs.ipsBlockConfigs.indexes": {block + "{ipBlockId: a, indexes: [0, @]}]}", "1", "2"},
	}
	for key, values := range map[string][2]string{
		"name": {"a", "b"}, "nodeCount": {"1", "2"}, "coresCount": {"1", "2"}, "ramSize": {"2048", "3072"}, "storageSize": {"10", "11"},
		"availabilityZone": {"AUTO", "ZONE_2"}, "storageType": {"HDD", "SSD"}, "serverType": {"VCPU", "DedicatedCore"},
		"cpuFamily": {"A", "B"}, "k8sVersion": {"1.33.1", "1.33.2"},
	} {
		all[key] = [3]string{key + ": @", values[0], values[1]}
	}
	for id, frame := range map[string]string{
		"clusterConfig.clusterId": "clusterConfig: {%s}", "datacenterConfig.datacenterId": "datacenterConfig: {%s}",
		"lans.lanConfig.lanId": "lans: [{lanConfig: {%s}}]", "publicIpsConfigs.ipsBlockConfigs.ipBlockId": block + "{%s}]}",
	} {
		for suffix, probe := range map[string][3]string{
			"":                            {"$: @", "a", "b"},
			"Ref.name":                    {"$Ref: {name: @}", "a", "b"},
			"Ref.policy.resolve":          {"$: c, $Ref: {name: a, policy: {resolve: @}}", "Always", "IfNotPresent"},
			"Ref.policy.resolution":       {"$Ref: {name: gone, policy: {resolution: @}}", "Required", "Optional"},
			"Selector.matchLabels":        {"$Selector: {matchLabels: {is: @}}", "a", "b"},
			"Selector.matchControllerRef": {"$Selector: {matchControllerRef: @}", "true", "false"},
			"Selector.policy.resolve":     {"$: c, $Selector: {policy: {resolve: @}}", "Always", "IfNotPresent"},
			"Selector.policy.resolution":  {"$Selector: {matchLabels: {is: gone}, policy: {resolution: @}}", "Required", "Optional"},
		} {
			probe[0] = fmt.Sprintf(frame, strings.ReplaceAll(probe[0], "$", id[strings.LastIndex(id, ".")+1:]))
			all[id+suffix] = probe
		}
	}
	return all
}

func TestConversionDropsNoPropertyOfTheVendorsCRD(t *testing.T) {
	const owned = "ownerReferences: [{uid: u, controller: true}]"
	lookup := func(string) ([]byte, error) {
		return []byte(`items: [{metadata: {name: a, labels: {is: a}}, spec: {forProvider: {name: a}}},
 {metadata: {name: b, labels: {is: b}, ` + owned + `}, spec: {forProvider: {name: b}}}]`), nil
	}
	convert := func(line string) string {
		set, err := readWith((`{apiVersion: ` + crossplaneVersion + `, kind: NodePool, metadata: {name: p, ` + owned + `},
 spec: {forProvider: {` + line + `, <<: {name: p, nodeCount: 1, coresCount: 1, ramSize: 2048, availabilityZone: AUTO, storageType: HDD, storageSize: 10,
 clusterConfig: {clusterId: c}, datacenterConfig: {datacenterId: d}}}}}`), lookup)
		if err == nil {
			text, _ := yaml.Marshal(set.Pools)
			return string(text)
		}
		// Only a reference to nothing may fail, and a required one fails in other words than an optional one.
		if !strings.Contains(line, "gone") {
			t.Errorf("%s: %v", line, err)
		}
		return err.Error()
	}
	leaves := leavesOf("", vendorsForProvider(t))
	for _, leaf := range leaves {
		probe, known := probes()[leaf]
		if !known || convert(strings.ReplaceAll(probe[0], "@", probe[1])) == convert(strings.ReplaceAll(probe[0], "@", probe[2])) {
			t.Errorf("conversion drops forProvider.%s", leaf)
		}
	}
	if len(leaves) != len(probes()) {
		t.Errorf("the CRD has %d properties, and there are %d probes", len(leaves), len(probes()))
	}
}

func TestConvertKeepsOrphanAndLeavesOutCrossplanesDefaultDeletionPolicy(t *testing.T) {
	for stated, want := range map[string]string{"Delete": "", "Orphan": "Orphan"} {
		text := crossplaneFile(t, "  forProvider:", "  deletionPolicy: "+stated+"\n  forProvider:")
		set, err := convert(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, told := set.Pools[0].Spec.DeletionPolicy, strings.Contains(set.Omissions.Error(), "spec.deletionPolicy: left out"); got != want || told != (want == "") {
			t.Errorf("%s became %q, with the warnings %v", stated, got, set.Omissions)
		}
		if got := mustRead(t, text).Pools[0].Spec.DeletionPolicy; got != stated {
			t.Errorf("applied as it is, %s became %q", stated, got)
		}
	}
}
