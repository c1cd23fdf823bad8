package inventory

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func loadInstaller(t *testing.T, text string) (*Installer, error) {
	t.Helper()
	dir := t.TempDir()
	tree{"installer.cfg.yml": text}.writeTo(t, dir)
	return LoadInstaller(filepath.Join(dir, "installer.cfg.yml"), nil)
}

var installerFiles = map[string]string{
	"v2": `version: v2
variant: origin
deployment:
  ansible_ssh_user: ops
  proxy_https: http://proxy.example.com
  hosts:
    - connect_to: m1 # the first
      roles: [master, node, storage]
    - connect_to: n1
      ip: 192.0.2.7
      node_labels: "{'region': 'infra'}"
      roles:
        - node
  roles:
    master:
    node: {osm_setting: 1}
`,
	"v1":   "version: v1\nansible_ssh_user: ops\nhosts:\n- connect_to: m1\n  master: true\n  node: true\n- connect_to: n1\n  node: true\n",
	"bare": "ansible_ssh_user: ops\nmasters:\n- m1\nnodes:\n- m1\n- n1\n",
}

func TestInstallerFilesGainAndLoseNodes(t *testing.T) {
	for format, text := range installerFiles {
		t.Run(format, func(t *testing.T) {
			installer, err := loadInstaller(t, text)
			check(t, err)
			grown, _, err := installer.Add([]NewNode{{ConnectTo: "192.0.2.8"}})
			check(t, err)
			inv, err := grown.Inventory(func(host string) bool { return host == "192.0.2.8" })
			check(t, err)
			for group, want := range map[string]string{"masters": "m1", "nodes": "m1 n1", "new_nodes": "192.0.2.8"} {
				if got := strings.Join(names(inv.Group(group).Hosts()), " "); got != want || !inv.Group(group).Within("OSEv3") {
					t.Errorf("%s holds %q, want %q under OSEv3", group, got, want)
				}
			}
			if become, _ := inv.Host("n1").Vars().Get("ansible_become").Bool(); !become {
				t.Error("a user other than root implies ansible_become")
			}
			shrunk, err := grown.Remove("192.0.2.8")
			check(t, err)
			if diff := cmp.Diff(text, string(shrunk.after)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestInstallerSettingsReachThePlaybook(t *testing.T) {
	installer, err := loadInstaller(t, installerFiles["v2"])
	check(t, err)
	inv, err := installer.Inventory(func(host string) bool { return host == "n1" })
	check(t, err)
	want := map[string]any{
		"ansible_become": true, "ansible_ssh_user": "ops", "deployment_type": "origin", "openshift_deployment_type": "origin",
		"openshift_https_proxy": "http://proxy.example.com", "openshift_ip": "192.0.2.7", "openshift_node_labels": "{'region': 'infra'}",
		"osm_setting": decode(t, []byte(`{"n": 1}`))["n"],
	}
	exported := mustLoad(t, tree{"hosts": inv.asYAML(Regrouping{})})
	if diff := cmp.Diff(want, listingOf(t, exported).hostVars()["n1"]); diff != "" || !exported.Group("new_nodes").Within("OSEv3") {
		t.Error(diff)
	}
}

func TestInstallerErrors(t *testing.T) {
	for text, want := range map[string]string{
		"version: v3":                         ":1: this version is not known",
		"hosts:\n- ip: 192.0.2.1\n  node: on": ":2: this host has no connect_to",
		"hosts:\n- connect_to: a":             ":2: this host has no role",
		"hosts: a":                            ":1: hosts is not a list",
		"[nodes]":                             "pass it with -i",
		"":                                    "lists no hosts",
	} {
		if _, err := loadInstaller(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
