package manifest_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/manifest"
)

func withRollout(setting string) string {
	return cleanPool + "  rollout: {" + setting + "}\n"
}

func TestEachFaultGetsOneLineWithItsPlaceCauseAndRemedy(t *testing.T) {
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ibm-cluster-update-configuration}\n"
	for name, c := range map[string]struct{ text, want string }{
		"size over zones":   {edit("size: 6", "size: 4"), "6: spec.size: 4 nodes cannot be spread over 3 zones; use 3 or 6"},
		"one node":          {edit("size: 6", "size: 1"), "6: spec.size: 1 node cannot be spread over 3 zones; use 0 or 3"},
		"no size":           {edit("  size: 6\n", ""), "5: spec.size: missing; set size or ibm.sizePerZone"},
		"two sizes":         {cleanPool + "    sizePerZone: 2\n", "6: spec.size: ibm.sizePerZone is set too;"},
		"negative size":     {edit("size: 6", "size: -3"), "6: spec.size: -3 is too small; use 0 or more"},
		"quoted size":       {edit("size: 6", `size: "6"`), `6: spec.size: "6" is not a whole number;`},
		"octal size":        {edit("size: 6", "size: 011"), "6: spec.size: YAML does not read 011 as a decimal number;"},
		"huge size":         {edit("size: 6", "size: 6000000000"), "6: spec.size: 6000000000 is too large;"},
		"misspelt key":      {edit("size:", "szie:"), "6: spec.szie: unknown key; did you mean size?"},
		"misspelt required": {edit("flavor:", "flavour:"), "13: spec.ibm.flavour: unknown key; did you mean flavor?"},
		"key in wrong case": {edit("{name: a}", `{name: a, privateVlan: "1"}`), "14: spec.ibm.zones[0].privateVlan: unknown key; did you mean privateVLAN?"},
		"misplaced key":     {cleanPool + "  entitlement: cloud_pak\n", "15: spec.entitlement: unknown key here; it belongs under spec.ibm,"},
		"foreign key":       {edit("effect:", "ttl: 3, effect:"), "9: spec.taints[0].ttl: unknown key; remove it, or use effect, key or value"},
		"repeated key":      {cleanPool + "  size: 3\n", "15: spec.size: repeats the key of line 6; keep one"},
		"repeated label":    {edit("team: shop", "team: shop, team: b"), "7: spec.labels[team]: repeats the key of line 7;"},
		"repeated zone":     {edit("name: b", "name: a"), `14: spec.ibm.zones[1]: repeats name "a" of line 14;`},
		"no zones":          {edit("{name: a}, {name: b}, {name: c}", ""), "14: spec.ibm.zones: the list has 0 entries; give at least 1"},
		"subnet and VLAN":   {edit("{name: a}", `{name: a, subnet: s, publicVLAN: "1"}`), "14: spec.ibm.zones[0]: a subnet is for VPC"},
		"no provider":       {strings.Split(cleanPool, "  ibm:")[0], "5: spec: no provider is named;"},
		"enum":              {edit("NoSchedule", "noschedule"), "9: spec.taints[0].effect: \"noschedule\" is not one of NoSchedule, PreferNoSchedule, NoExecute; did you mean NoSchedule?"},
		"no effect":         {edit(", effect: NoSchedule", ""), "9: spec.taints[0].effect: missing; set it to NoSchedule, PreferNoSchedule or NoExecute"},
		"two effects":       {edit("  deletion", "  - {key: dedicated, effect: NoExecute}\n  deletion"), "8: spec.taints: one key has two effects"},
		"taint as text":     {edit("{key: dedicated, value: web, effect: NoSchedule}", "a=b:NoSchedule"), `9: spec.taints[0]: "a=b:NoSchedule" stands where keys belong;`},
		"taint key":         {edit("dedicated", "a/b/c"), `9: spec.taints[0].key: "a/b/c" is not a valid key;`},
		"unquoted true":     {edit("value: web", "value: true"), `9: spec.taints[0].value: YAML reads true as a boolean, and text is needed; write "true", in quotes`},
		"label key":         {edit("team:", "my team:"), `7: spec.labels[my team]: "my team" is not a valid key;`},
		"label value":       {edit("shop", "a/b"), `7: spec.labels[team]: "a/b" is not a valid value;`},
		"label of no value": {edit("shop", ""), "7: spec.labels[team]: no value;"},
		"escape in key":     {edit("team:", `"\e[2J":`), `7: spec.labels[\x1b[2J]: "\x1b[2J" is not a valid key;`},
		"name":              {edit("name: web", "name: Web_1"), `4: metadata.name: "Web_1" is not a valid name;`},
		"quantity":          {cleanPool + "  ready: {allocatable: {cpu: 1e999999999}}\n", `15: spec.ready.allocatable[cpu]: "1e999999999" is not an amount;`},
		"quoted boolean":    {edit("true", `"no"`), `10: spec.deletionProtection: "no" is not true or false;`},
		"one name twice":    {cleanPool + "---\n" + cleanPool, `19: metadata.name: a Pool named "web" is already declared at stdin:4;`},
		"one pool twice":    {cleanPool + "---\n" + edit("name: web", "name: b", "  size", "  poolName: web\n  size"), `19: metadata.name: pool "web" of cluster "prod" is already declared at stdin:4;`},
		"other version":     {edit("v1alpha1", "v2", "size", "replicas"), `1: apiVersion: "poolwright.dev/v2" is not a version`},
		"no version":        {edit("apiVersion: poolwright.dev/v1alpha1\n", ""), "1: apiVersion: missing;"},
		"other kind":        {edit("kind: Pool", "kind: Deployment"), `2: kind: "Deployment" is not a kind`},
		"no kind":           {edit("kind: Pool\n", ""), "1: kind: missing;"},
		"tab":               {edit("  size", "\tsize"), "6: not valid YAML or JSON: found character that cannot start any token; indent with spaces"},
		"nothing":           {"# to do\n", " there is no document in it;"},
		"Latin-1":           {"# caf\xe9\n" + cleanPool, " not valid YAML or JSON: invalid trailing UTF-8 octet; save the file as UTF-8"},
		"percentage":        {withRollout("maxUnavailable: 120%"), `15: spec.rollout.maxUnavailable: "120%" is not a count or a percentage;`},
		"fraction":          {withRollout("maxUnavailable: 0.2"), `15: spec.rollout.maxUnavailable: "0.2" is not a count or a percentage;`},
		"duration":          {withRollout("drainTimeout: 30"), `15: spec.rollout.drainTimeout: "30" is not a duration above zero;`},
		"endless duration":  {withRollout("drainTimeout: 9999999h"), `1: time: invalid duration "9999999h"; use a smaller value`},
		"no failures":       {withRollout("maxFailures: 0"), "15: spec.rollout.maxFailures: 0 is too small; use 1 or more"},
		"selector":          {withRollout("waitFor: {selector: a in b}"), `15: spec.rollout.waitFor.selector: "a in b" is not a label selector;`},
		"selector as a tag": {withRollout("waitFor: {selector: !spot }"), "15: spec.rollout.waitFor.selector: YAML reads !spot as a tag;"},
		"empty budget":      {withRollout("budgets: [{maxUnavailable: 1}]"), "15: spec.rollout.budgets[0]: the budget names no nodes;"},
		"time zone":         {withRollout("windows: [{start: 22:00, duration: 1h, timeZone: Berlin}]"), `15: spec.rollout.windows[0].timeZone: "Berlin" is not a known time zone;`},
		"time of day":       {withRollout("windows: [{start: 24:00, duration: 1h}]"), `15: spec.rollout.windows[0].start: "24:00" is not a time of day;`},
		"weekday":           {withRollout("windows: [{start: 22:00, duration: 1h, days: [Saturday]}]"), `15: spec.rollout.windows[0].days[0]: "Saturday" is not one of Mon, Tue, Wed, Thu, Fri, Sat, Sun; did you mean Sat?`},
		"hook of two":       {withRollout("beforeDrain: [{exec: a, waitForPods: {namespace: b, selector: c}}]"), "15: spec.rollout.beforeDrain[0]: a hook does one thing;"},
		"other ConfigMap":   {strings.Replace(configMap, "ibm-", "", 1), `3: metadata.name: "cluster-update-configuration" is not a ConfigMap that Poolwright reads;`},
		"other namespace":   {strings.Replace(configMap, "}", ", namespace: default}", 1), `3: metadata.namespace: the ConfigMap has no effect in "default"; use kube-system`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readText(c.text)
			if err == nil || strings.Contains(err.Error(), "\n") || !strings.HasPrefix(err.Error(), "stdin:"+c.want) {
				t.Errorf("got:\n%v\nwant one line that starts:\nstdin:%s", err, c.want)
			}
		})
	}
}

func TestEveryFaultIsReportedAtOnceInLineOrder(t *testing.T) {
	_, err := readText(edit("size: 6", "size: 4", "shop", "a b", "NoSchedule", "Never", "flavor", "flavour") + "---\nkind: Pod\n")
	if err == nil {
		t.Fatal("the file passed")
	}
	var places []string
	for line := range strings.Lines(err.Error()) {
		places = append(places, strings.Fields(line)[0])
	}
	if got, want := strings.Join(places, " "), "stdin:6: stdin:7: stdin:9: stdin:13: stdin:16:"; got != want {
		t.Errorf("got:\n%v\nwant %s", err, want)
	}
}

func TestMalformedUpdateCheckIsPlacedAndDoesNotVoidTheFile(t *testing.T) {
	set := mustRead(t, `apiVersion: v1
kind: ConfigMap
metadata: {name: ibm-cluster-update-configuration}
data:
  defaultcheck.json: '{"MaxUnavailablePercentage": 20}'
  CHECK_NAME: '{"MaxUnavailablePercentage": VALUE}'
`)
	if len(set.UpdateConfig) != 2 || len(set.Malformed) != 1 || !strings.HasPrefix(set.Malformed.Error(), "stdin:6: data[CHECK_NAME]: ") {
		t.Errorf("data %v, malformed: %v", set.UpdateConfig, set.Malformed)
	}
}

func TestPolicyFileIsRefusedWithItsOwnFieldNames(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "stdin: there is no setting in it;",
		"\ufeff \r\n":                         "stdin: there is no setting in it;",
		"# maxUnavailable: 1\n":               "stdin: there is no setting in it;",
		"---\n# none\n---\nnull\n":            "stdin: there is no setting in it;",
		"maxUnavailible: 1":                   "stdin:1: maxUnavailible: unknown key; did you mean maxUnavailable?",
		"oneAtATime: a b":                     `stdin:1: oneAtATime: "a b" is not a valid key;`,
		"maxFailures: 1\n---\nmaxFailures: 2": "stdin:3: a policy file holds one document",
		cleanPool:                             `stdin:1: this is a "Pool", not a policy;`,
	} {
		if _, err := manifest.ReadPolicy("-", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestExceptionMustSelectPodsAndChangeSomething(t *testing.T) {
	for exception, want := range map[string]string{
		"{namespace: db, budgetOpens: true}":           "",
		"{selector: app=web, allowPending: false}":     "",
		"{allowPending: true}":                         "stdin:2: exceptions[0]: the exception names no pods;",
		"{namespace: db}":                              "stdin:2: exceptions[0]: the exception changes nothing;",
		"{namespace: db, allowPending: }":              "stdin:2: exceptions[0]: the exception changes nothing;",
		`{selector: "app in web", allowPending: true}`: `stdin:2: exceptions[0].selector: "app in web" is not a label selector;`,
		`{selector: " ", allowPending: true}`:          "stdin:2: exceptions[0].selector: it is blank;",
		`{selector: "", allowPending: true}`:           "stdin:2: exceptions[0].selector: ",
		"{namespace: DB, allowPending: true}":          `stdin:2: exceptions[0].namespace: "DB" is not a valid namespace;`,
		"{namespace: db, onDrainTimeout: force}":       `stdin:2: exceptions[0].onDrainTimeout: "force" is not one of`,
		"{namespace: db, budgetOpen: true}":            "stdin:2: exceptions[0].budgetOpen: unknown key; did you mean budgetOpens?",
	} {
		_, err := manifest.ReadPolicy("-", strings.NewReader("exceptions:\n- "+exception))
		if (err == nil) != (want == "") || err != nil && (!strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n")) {
			t.Errorf("%s: got %v, want %q", exception, err, want)
		}
	}
}

func TestDamagedFileGivesValidPoolsOrPlacedProblems(t *testing.T) {
	scraps := []string{"", "\n", "  ", ":", "- ", "[", "{", "&a ", "*a", "<<: ", "~", "!!binary ", "\"", "---\n", "0", "? ", "\x1b"}
	rapid.Check(t, func(t *rapid.T) {
		text := withRollout("budgets: [{each: zone, maxUnavailable: 1}], canary: {nodes: 1, soak: 1m}")
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			from := rapid.IntRange(0, len(text)).Draw(t, "from")
			to := min(len(text), from+rapid.IntRange(0, 12).Draw(t, "length"))
			text = text[:from] + rapid.SampledFrom(scraps).Draw(t, "scrap") + text[to:]
		}
		set, err := readText(text)
		if err != nil {
			for line := range strings.Lines(err.Error()) {
				if !strings.HasPrefix(line, "stdin:") || !strings.Contains(line, "; ") {
					t.Fatalf("no place or no remedy in %q", line)
				}
			}
			return
		}
		for _, pool := range set.Pools {
			if err := files().CheckPool(&pool); err != nil {
				t.Fatalf("read a Pool that breaks the rules: %v", err)
			}
		}
	})
}
