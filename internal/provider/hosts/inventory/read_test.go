package inventory

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"h[01:03]": "h01 h02 h03", "h[1:7:3]": "h1 h4 h7", "h[:2]": "h0 h1 h2", "h[y:B]": "hy hz hA hB", "h[3:1]": "",
		"r[1:2]n[a:b]": "r1na r1nb r2na r2nb", "h:2222": "h@2222", "h[1:2]:23": "h1@23 h2@23",
		"2001:db8::2": "2001:db8::2", "[2001:db8::1]:2200": "2001:db8::1@2200",
		"h\nh:22": "h", "h:22\nh:23": "h@22", "h:22 ansible_port=24": "h@24", "h\nH": "h H",
	} {
		var got []string
		for _, host := range mustLoad(t, tree{"hosts": pattern}).Hosts {
			port, _ := host.Vars().Get(portVar).Text()
			got = append(got, strings.TrimSuffix(host.Name+"@"+port, "@"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q gives %q, want %q", pattern, got, want)
		}
	}
}

func TestValues(t *testing.T) {
	const onHost, inVars, inYAML = "h k=%s", "h\n[all:vars]\nk=%s", "all: \n  hosts:\n    h:\n      k: %s"
	for _, c := range []struct{ layout, text, want string }{
		{onHost, `"1"`, `1`}, {onHost, `"'1'"`, `"1"`}, {onHost, `"{'a': 'b'}"`, `{"a":"b"}`}, {onHost, `{'a':'b'}`, `"{a:b}"`},
		{onHost, ``, `""`}, {onHost, `a#b other`, `"a"`}, {onHost, "1\nh k=2", `2`},
		{inVars, `"3.10"`, `"3.10"`}, {inVars, `1 # c`, `1`}, {inVars, `hello # c`, `"hello # c"`}, {inVars, `True`, `true`}, {inVars, `None`, `null`},
		{inVars, `true`, `"true"`}, {inVars, `yes`, `"yes"`}, {inVars, `010`, `"010"`}, {inVars, `3.10`, `3.1`}, {inVars, `0x10`, `16`}, {inVars, `1_000`, `1000`},
		{inVars, `1e3`, `1000.0`}, {inVars, `1,2`, `[1,2]`}, {inVars, `{"a": true}`, `"{\"a\": true}"`}, {inVars, `{{ x }}`, `"{{ x }}"`},
		{inYAML, `yes`, `true`}, {inYAML, `010`, `8`}, {inYAML, `1e3`, `"1e3"`}, {inYAML, "&a {b: 1}\n      j: {<<: *a}", `{"b":1}`},
	} {
		inv := mustLoad(t, tree{"hosts": fmt.Sprintf(c.layout, c.text)})
		if got, _ := json.Marshal(inv.Host("h").Vars().merged()["k"].value); string(got) != c.want {
			t.Errorf("%q is %s, want %s", fmt.Sprintf(c.layout, c.text), got, c.want)
		}
	}
}

func TestPrecedence(t *testing.T) {
	// Each place sets the variables of the stronger places too, so each variable shows who won.
	inv := mustLoad(t, tree{
		"hosts":              "[g]\nh e=line f=line\n[g:vars]\nb=group\nc=group\nd=group\ne=group\n[all:vars]\na=all\nb=all\n",
		"group_vars/all":     "c: all file\nd: all file",
		"group_vars/g/1.yml": "d: group file\ne: group file",
		"host_vars/h.json":   `{"f": "host file"}`,
	})
	want := map[string]any{"a": "all", "b": "group", "c": "all file", "d": "group file", "e": "line", "f": "host file"}
	if diff := cmp.Diff(want, listingOf(t, inv).hostVars()["h"]); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsCarryTheirLineAndNoValue(t *testing.T) {
	bomb := []byte("all:\n  vars:\n    a0: &a0 [x, x, x, x, x, x, x, x]\n")
	for i := range 9 {
		bomb = fmt.Appendf(bomb, "    a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	var chain strings.Builder
	for i := range 200 {
		fmt.Fprintf(&chain, "[g%d:children]\ng%d\n", i, i+1)
	}
	for text, want := range map[string]string{
		"[a]\n[a:other]":                            ":2: section [a:other] has an unknown suffix",
		"[a b]":                                     ":1: this is no valid section header",
		"[a:children]\n\nb":                         ":3: [a:children] lists b, which has no section",
		"h\n[a:vars]\nx=1":                          ":2: [a:vars] is for a group that has no section",
		"[a:children]\nb\n[b:children]\na":          ":4: group a cannot be a child of b",
		"[a:children]\nall":                         "cannot be a child of",
		"[a:children]\nh x=1":                       ":2: [a:children] takes one group name a line",
		"h password='hunter2":                       ":1: a quote is not closed",
		"h password=my hunter2":                     ":1: word 3 of the line is not name=value",
		"[all:vars]\nx=['a',\n'hunter2']":           ":3: [all:vars] takes name=value lines",
		"[a]\nh:":                                   ":2: a host's name cannot end in a colon",
		"[a]\nh[c:a]":                               ":2: range [c:a] of h[c:a]: letters run",
		"[a]\nh[01:100]":                            "both ends need as many digits",
		"[a]\nh[1:3:0]":                             "the step must be",
		"[a]\n[2001:db8::1]":                        ":2: this is no valid section header",
		"[a]\nh[0:100000]":                          ":2: the inventory expands to more than 100000 hosts",
		"[a]\nh[1:999]-[1:999]-[1:999]":             "more than 100000 hosts",
		"[a]\nh[1:99999999999999999999]":            "more than 100000 hosts",
		"[a]\nh[1:60000]\ni[1:60000]":               ":3: the inventory expands to more than 100000 hosts",
		"h x=" + strings.Repeat("[", 1_000_000):     ":1: x: the value is nested more than 100 deep",
		chain.String() + "[g200]":                   "groups are nested more than 100 deep",
		string(bomb):                                "repeat more than 1000000 values",
		"all:\n  hosts:\n  - h":                     ":2: hosts of group all is a list",
		"all:\n  hosts:\n    h: hunter2":            ":3: host h must hold variables",
		"all:\n  hosts:\n    10: ":                  ":3: YAML does not read this name as text",
		"all:\n  vars:\n    p: *hunter2":            "an alias has no anchor",
		"all:\n  vars:\n    p: !hunter2":            ":3: a value begins with !",
		"all:\n  hosts: a\n   b: c":                 ":3: not valid YAML",
		"a:\n---\nb:":                               ":2: a second YAML document",
		"# ours\n$ANSIBLE_VAULT;1.1;AES256\n00":     ":2: an encrypted file must begin with this line",
		"plugin: aws_ec2":                           ":1: this configures a dynamic inventory",
		"$ANSIBLE_VAULT;1.1;AES256\n00":             ":1: this is encrypted with Ansible Vault; pass --vault-password-file",
		strings.Repeat("#", maxFileBytes+1):         "larger than 16 MiB",
		"version: v2\ndeployment:\n  hosts:\n  - a": "pass it with -c",
	} {
		_, err := tree{"hosts": text}.load(t, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheLargestInventoryIsAccepted(t *testing.T) {
	if inv := mustLoad(t, tree{"hosts": "h[1:100000]"}); len(inv.Hosts) != MaxHosts {
		t.Errorf("it has %d hosts", len(inv.Hosts))
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, clean := range []string{"[nodes]\nn1 x=é\n", "nodes:\n  hosts:\n    n1:\n      x: é\n"} {
		want := listingOf(t, mustLoad(t, tree{"hosts": clean}))
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		check(t, err)
		saved := []string{
			"\ufeff" + clean, "\ufeff# a note\n" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
			strings.ReplaceAll(clean, "\n", " \n\n"), strings.TrimSpace(clean), wide,
		}
		if clean[0] != '[' {
			saved = append(saved, "---\n---\n"+clean+"---\n# the end\n")
		}
		for _, text := range saved {
			files := tree{"hosts": text, "group_vars/all.yml": "\ufeff---\r\n# nothing yet\r\n", "host_vars/n1": ""}
			if diff := cmp.Diff(want, listingOf(t, mustLoad(t, files))); diff != "" {
				t.Errorf("%q: %s", text, diff)
			}
		}
	}
}

func TestNoBreakSpaceWarns(t *testing.T) {
	if got := mustLoad(t, tree{"hosts": "[nodes]\nn1\u00a0x=1\n"}).Warnings; len(got) != 1 || got[0].Line != 2 {
		t.Errorf("got %v", got)
	}
}

func TestINIUnderAYAMLNameLoads(t *testing.T) {
	dir := t.TempDir()
	tree{"hosts.yaml": "[nodes]\nn1\n"}.writeTo(t, dir)
	inv, err := Load(filepath.Join(dir, "hosts.yaml"), nil)
	if err != nil || inv.Host("n1") == nil {
		t.Fatal(err)
	}
}

func TestTemplateIsAnErrorOnlyWhereItIsNeeded(t *testing.T) {
	vars := mustLoad(t, tree{"hosts": "[g]\nh fine=1\n[g:vars]\nansible_user={{ admin | lower }}\nlabels={'zone': '{{ z.name }}'}"}).Host("h").Vars()
	if _, err := vars.Get("ansible_user").Text(); err == nil || !strings.Contains(err.Error(), "hosts:4: ansible_user holds a Jinja template") {
		t.Errorf("got %v", err)
	}
	fields, err := vars.Get("labels").Fields()
	check(t, err)
	if _, err := fields["zone"].Text(); err == nil || !strings.Contains(err.Error(), "hosts:5: labels.zone holds a Jinja template") {
		t.Errorf("got %v", err)
	}
}

func TestPlainReferencesAreFilledIn(t *testing.T) {
	vars := mustLoad(t, tree{
		"hosts": "[g]\nh.example.com own=2\n",
		"group_vars/g": `
own: 1
chain: "{{ text }}"
text: "{{own}}-{{ inventory_hostname_short }}"
odd: !unsafe "{{ own }}"
quoted: "{{ odd }}"
labels: "{{ shared }}"
shared: {zone: "{{ own }}"}
circle: "{{ circle }}{{ circle }}"
missing: "{{ nowhere }}"
`,
	}).Host("h.example.com").Vars()
	for name, want := range map[string]string{"chain": "2-h", "quoted": "{{ own }}", "circle": "circle refers to itself", "missing": "g:10: missing refers to nowhere"} {
		if got, err := vars.Get(name).Text(); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s is %q (%v), want %q", name, got, err, want)
		}
	}
	fields, err := vars.Get("labels").Fields()
	check(t, err)
	if zone, err := fields["zone"].Text(); zone != "2" || err != nil {
		t.Errorf("the zone is %q (%v)", zone, err)
	}
}

func TestVaultPasswords(t *testing.T) {
	sealed, err := (&seal{"$ANSIBLE_VAULT;1.1;AES256", "right"}).close("x: 1\n")
	check(t, err)
	dir := t.TempDir()
	tree{"wrong": "wrong\n", "windows": "\ufeffright\r\n", "script": "#!/bin/sh\necho right\n"}.writeTo(t, dir)
	check(t, os.Chmod(filepath.Join(dir, "script"), 0o700))
	t.Chdir(dir)
	for passwords, want := range map[string]string{"wrong": "all:1: no vault password opens this", "wrong windows": "<nil>", "script": "<nil>"} {
		vault, err := OpenVault(t.Context(), strings.Fields(passwords)...)
		check(t, err)
		if _, err := (tree{"hosts": "h", "group_vars/all": string(sealed)}).load(t, vault); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %s: got %v, want %s", passwords, err, want)
		}
	}
}

// FuzzInventory also moves and removes whatever it can read, since a rewrite trusts the reader's positions.
func FuzzInventory(f *testing.F) {
	for seed := range uint64(30) {
		f.Add(newGenerator(seed).inventory()["hosts"])
	}
	f.Add("version: v1\nhosts:\n- connect_to: a\n  node: true\n- connect_to: b\n  master: true\n")
	file := filepath.Join(f.TempDir(), "hosts")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := newSource(file, []byte(text), nil)
		if err != nil {
			return
		}
		if installer, err := parseInstaller(s, nil); err == nil {
			_, _ = installer.Inventory(func(string) bool { return true })
			_, _, _ = installer.Add([]NewNode{{ConnectTo: "new"}})
			_, _ = installer.Remove(installer.hosts[0].name)
		}
		inv, err := parse(s, nil)
		if problem, ok := err.(*Problem); err != nil && (!ok || problem.Line < 1) { //nolint:errorlint // It must not be wrapped.
			t.Fatalf("the error has no line: %v", err)
		}
		if err != nil || len(inv.Hosts) == 0 || len(inv.Hosts) > 200 {
			return
		}
		listingOf(t, inv)
		_, _ = inv.Remove(inv.Hosts[0].Name)
		var moves []Move
		for _, host := range inv.Group("new_nodes").Hosts() {
			moves = append(moves, Move{host.Name, "new_nodes", "nodes"})
		}
		_, _ = inv.Move(moves, AcceptGains)
	})
}

// BenchmarkLoad reads 2,000 hosts, each on its own line with labels, and works out every host's variables.
func BenchmarkLoad(b *testing.B) {
	ini, yaml := "[OSEv3:children]\nnodes\n[OSEv3:vars]\n", "OSEv3:\n  vars:\n"
	for i := range 50 {
		ini, yaml = ini+fmt.Sprintf("setting_%d=value\n", i), yaml+fmt.Sprintf("    setting_%d: value\n", i)
	}
	var iniHosts, yamlHosts strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&iniHosts, "node%d.example.com ansible_host=10.0.%d.%d openshift_node_labels=\"{'region': 'primary', 'rack': 'r%[2]d'}\"\n", i, i/250, i%250)
		fmt.Fprintf(&yamlHosts, "        node%d.example.com:\n          ansible_host: 10.0.%d.%d\n          openshift_node_labels: {region: primary, rack: r%[2]d}\n", i, i/250, i%250)
	}
	for format, text := range map[string]string{"INI": ini + "[nodes]\n" + iniHosts.String(), "YAML": yaml + "  children:\n    nodes:\n      hosts:\n" + yamlHosts.String()} {
		b.Run(format, func(b *testing.B) {
			dir := b.TempDir()
			tree{"hosts": text}.writeTo(b, dir)
			for b.Loop() {
				inv, err := Load(filepath.Join(dir, "hosts"), nil)
				check(b, err)
				for _, host := range inv.Hosts {
					if labels, _ := host.Vars().Get("openshift_node_labels").Fields(); len(labels) != 2 {
						b.Fatal("a host lacks its labels")
					}
				}
			}
		})
	}
}
