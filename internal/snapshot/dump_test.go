package snapshot

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
	"sigs.k8s.io/yaml/kyaml"

	"poolwright.dev/poolwright/internal/view"
)

func dumpYAML(t *testing.T) string { return string(must(os.ReadFile("testdata/dump.yaml"))(t)) }

func dumpJSON(t *testing.T) string {
	var out bytes.Buffer
	if err := json.Indent(&out, must(yaml.YAMLToJSON([]byte(dumpYAML(t))))(t), "", "    "); err != nil {
		t.Fatal(err)
	}
	return out.String() + "\n"
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	w.Close()
	return out.String()
}

func TestDumpGivesNodesPodsAndBudgets(t *testing.T) {
	s := must(parse(dumpYAML(t)))(t)
	node, pod := s.View.Node("worker-1"), s.View.Pod(onePod)
	if len(s.View.Nodes()) != 1 || !node.Ready || node.Free().MilliCPU != 3410 || len(node.Pods()) != 2 {
		t.Errorf("got node %+v with %d pods", node, len(node.Pods()))
	}
	if pod.Workload != (view.Workload{Kind: "Deployment", Key: checkout}) || pod.Startup != 12*time.Second || pod.Grace != 45*time.Second {
		t.Errorf("got pod %+v", pod)
	}
	if budgets := pod.Budgets(); len(budgets) != 1 || budgets[0].Capacity() != 0 {
		t.Errorf("got budgets %v", budgets)
	}
	if got := s.View.Deployments[checkout]; got.Replicas != 1 {
		t.Errorf("the pods imply a Deployment of one replica; got %+v", got)
	}
	// The last thing that happened is the deletion of pod debug, an hour before its grace period ends.
	if want := friday.Add(-time.Minute); !s.Taken.Equal(want) {
		t.Errorf("taken %s, want %s", s.Taken, want)
	}
	want := []string{
		"configmaps", "cronjobs", "csinodes", "daemonsets", "deployments", "jobs", "mutatingwebhookconfigurations", "namespaces",
		"persistentvolumeclaims", "persistentvolumes", "replicasets", "statefulsets", "validatingwebhookconfigurations", "volumeattachments",
	}
	if !slices.Equal(s.View.Unseen, want) || !s.View.Offline {
		t.Errorf("unseen: got %v, want %v", s.View.Unseen, want)
	}
}

func TestDumpReadsTheSameHoweverItWasSaved(t *testing.T) {
	asYAML, asJSON := dumpYAML(t), dumpJSON(t)
	var list struct{ Items []map[string]any }
	if err := json.Unmarshal([]byte(asJSON), &list); err != nil {
		t.Fatal(err)
	}
	toYAML := func(value any) string { return string(must(yaml.Marshal(value))(t)) }
	toJSON := func(value any) string { return string(must(json.Marshal(value))(t)) }
	each := func(separator string, format func(map[string]any) string) string {
		var parts []string
		for _, item := range list.Items {
			parts = append(parts, format(item))
		}
		return strings.Join(parts, separator)
	}
	listOf := func(items ...map[string]any) any {
		return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
	}
	yamlList := func(item map[string]any) string { return toYAML(listOf(item)) }
	typedList := func(item map[string]any) string {
		bare := map[string]any{"metadata": item["metadata"], "spec": item["spec"], "status": item["status"]}
		return `{"kind":"` + item["kind"].(string) + `List","items":[` + toJSON(bare) + `]}`
	}
	items, _, _ := strings.Cut(strings.TrimPrefix(asYAML, "apiVersion: v1\nitems:\n"), "kind: List")
	indented := func(text string) string { return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(text, "  $1") }
	var flow bytes.Buffer
	if err := new(kyaml.Encoder).FromYAML(strings.NewReader(asYAML), &flow); err != nil {
		t.Fatal(err)
	}

	want := must(parse(asYAML))(t)
	for name, text := range map[string]string{
		"JSON":                        asJSON,
		"KYAML":                       flow.String(),
		"CRLF":                        crlf(asYAML),
		"byte order mark":             "\uFEFF" + asYAML,
		"JSON with a byte order mark": "\uFEFF" + asJSON,
		"PowerShell YAML":             utf16(crlf(asYAML)),
		"PowerShell JSON":             utf16(crlf(asJSON)),
		"Latin-1":                     strings.Replace(asYAML, "é", "\xe9", 1),
		"gzip":                        gzipped(asYAML),
		"no last newline":             strings.TrimSpace(asYAML),
		"comments":                    "# prod\n\n" + strings.NewReplacer("\n- api", "\n\n# next\n- api", "\nitems:", "\nitems: # all").Replace(asYAML) + "# end",
		"document markers":            "%YAML 1.1\n--- # prod\n" + asYAML + "...\n---\n",
		"kind first, items indented":  "kind: List\nitems:\n" + indented(items),
		"all indented":                indented(asYAML),
		"dashes on their own lines":   strings.ReplaceAll(asYAML, "\n- api", "\n-\n  api"),
		"items in flow style":         "kind: List\nitems:\n  " + toJSON(list.Items),
		"bare sequence":               items,
		"bare array":                  toJSON(list.Items),
		"a document each":             each("---\n", func(item map[string]any) string { return toYAML(item) }),
		"objects appended":            each("", func(item map[string]any) string { return toYAML(item) }),
		"JSON lines":                  each("\n", func(item map[string]any) string { return toJSON(item) }),
		"Lists as documents":          each("---\n", yamlList),
		"Lists appended":              each("", yamlList) + toYAML(listOf([]map[string]any{}...)),
		"files with marks joined":     each("\uFEFF", yamlList),
		"JSON Lists appended":         each("\n", func(item map[string]any) string { return toJSON(listOf(item)) }) + toJSON(listOf()),
		"lists of the API server":     each("\n", typedList),
		"twice":                       asYAML + asYAML,
		"other kinds": asYAML + "---\napiVersion: config.openshift.io/v1\nkind: Node\nmetadata: {name: cluster}\n" +
			"---\napiVersion: example.com/v1\nkind: Report\nspec: [1]\nmetadata: {name: weekly}\n",
		"other kinds in JSON": asJSON + `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"key"},"data":{"a":"Yg=="}}`,
	} {
		t.Run(name, func(t *testing.T) { wantSame(t, want, text) })
	}
}

func TestDumpWithMoreKindsLeavesNothingUnseen(t *testing.T) {
	v := must(parse(dumpYAML(t) + `---
- {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: checkout}, spec: {replicas: 3, strategy: {type: Recreate}}}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: shop, name: checkout}, spec: {template: {spec: {nodeSelector: {pool: gpu}}}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: retail}}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: checkout}, spec: {volumeName: disk}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, labels: {tier: fast}}}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: csi-1}, spec: {nodeName: worker-1, source: {persistentVolumeName: disk}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: ibm-cluster-update-configuration}}
- {apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: other}, data: {a: b}}
- {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: ibm-cluster-update-configuration}, data: {a: b}}
- {apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: debug}, status: {phase: Succeeded}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: shop, name: loose, ownerReferences: [{apiVersion: example.com/v1, kind: Canary, name: a}]}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: shop, name: db, ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: b}]}}
- {apiVersion: batch/v1, kind: CronJob, metadata: {namespace: shop, name: nightly, ownerReferences: [{apiVersion: example.com/v1, kind: Backup, name: c}]}}
- apiVersion: batch/v1
  kind: Job
  metadata: {namespace: shop, name: checkout, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, controller: true}]}
  spec: {backoffLimit: 3}
  status: {failed: 1}
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: injector}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: interceptor}
  webhooks: [{name: evictions.example.com, rules: [{operations: [CREATE], apiGroups: [""], resources: [pods/eviction]}]}]
- {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: worker-1}, spec: {drivers: [{name: block.example.com, allocatable: {count: 25}}]}}
- {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}}
- {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: a}, spec: {nodeName: worker-1, devices: [{name: gpu-0}]}}
- {apiVersion: resource.k8s.io/v1beta1, kind: ResourceSlice, metadata: {name: b}, spec: {nodeName: worker-1, devices: [{name: gpu-1, basic: {}}]}}
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: shop, name: checkout}, spec: {devices: {requests: [{exactly: {count: 2}}]}}}
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {namespace: shop, name: checkout}, spec: {spec: {devices: {requests: [{exactly: {}}]}}}}
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfigPool
  metadata: {name: worker}
  spec: {nodeSelector: {matchLabels: {pool: workers}}}
  status: {conditions: [{type: Updating, status: "True"}]}
`))(t).View
	operatorOf := func(kind, name string) string {
		return v.OperatorOf(&view.Pod{Key: onePod, Workload: view.Workload{Kind: kind, Key: view.Key{Namespace: "shop", Name: name}}}).Kind
	}
	for fact, holds := range map[string]bool{
		"the owners lead to operators":  operatorOf("ReplicaSet", "loose")+operatorOf("StatefulSet", "db")+operatorOf("Job", "checkout") == "CanaryDatabaseBackup",
		"the Job has two retries left":  v.Jobs[checkout].Retries == 2,
		"a webhook sees evictions":      v.WebhookOf(v.Pod(onePod)) == "evictions.example.com",
		"the node has its volume limit": v.AttachLimits["worker-1"]["block.example.com"] == 25,
		"the node has its device":       len(v.DevicesOf(v.Node("worker-1"))) == 1,
		"the claims ask for devices":    v.DeviceClaims[checkout].Requests[0][0].Count == 2 && v.DeviceTemplates[checkout].Requests[0][0].Count == 1,
		"nothing is unseen":             len(v.Unseen) == 0,
		"the Deployment is as stated":   v.Deployments[checkout] == view.Deployment{Replicas: 3, Recreate: true},
		"the DaemonSet has a selector":  v.DaemonSets[checkout].Needs.NodeSelector["pool"] == "gpu",
		"the namespace has its labels":  v.Namespaces["shop"]["team"] == "retail",
		"the claim leads to the volume": v.Volumes[v.VolumeClaims[checkout].Volume].Labels["tier"] == "fast",
		"the volume is attached":        v.Attachments["worker-1"]["csi-1"] == "disk",
		"the update ConfigMap is empty": v.UpdateConfig != nil && len(v.UpdateConfig) == 0,
		"the finished pod is gone":      len(v.Node("worker-1").Pods()) == 1,
		"the config pool is updating":   v.ConfigPools["worker"].Updating && v.ConfigPools["worker"].Nodes.String() == "pool=workers",
	} {
		if !holds {
			t.Errorf("not true: %s", fact)
		}
	}
}
