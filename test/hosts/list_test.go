package hosts_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"poolwright.dev/poolwright/test/rig"
)

func (w world) roles() string {
	var listings []struct {
		Host  string
		Roles []string
	}
	w.Check(json.Unmarshal([]byte(w.Must(0, w.Command("list --offline -o json")).Out), &listings))
	return fmt.Sprint(listings)
}

func TestGroupsOfK3sAndRKE2GiveRoles(t *testing.T) {
	w := begin(t, "")
	for text, want := range map[string]string{
		"server:\n  hosts:\n    s1:\nagent:\n  hosts:\n    a1:\n": "[{s1 [master]} {a1 [node]}]",
		"[rke2_servers]\ns1\n[rke2_agents]\na1\n":                 "[{s1 [master]} {a1 [node]}]",
		rig.Founders + "[server]\nmail\n":                         "[{m1 [master]} {n1 [node]} {mail []}]",
	} {
		w.List(text)
		w.want("the roles", want, w.roles())
	}
}

func TestInventoryMayBeAFolder(t *testing.T) {
	w := begin(t, "", "w1")
	w.Write("site/group_vars/all", "ansible_ssh_common_args: -F "+w.Site.SSHConfig()+"\n")
	w.Write("site/10-masters", "[kube_control_plane]\nm1\n")
	nodes, added := w.Write("site/20-nodes", "[kube_node]\nn1\n"), w.Write("site/30-new", "[new_nodes]\nw1\n")
	w.Inventory = filepath.Dir(nodes)
	w.want("the roles", "[{m1 [master]} {n1 [node]} {w1 [new-node]}]", w.roles())
	w.scaleup(0, "now in kube_node")
	w.Must(0, w.Command("remove n1 --yes"))
	for file, want := range map[string]string{nodes: "[kube_node]\n", added: "[new_nodes]\n\n[kube_node]\nw1\n"} {
		got, err := os.ReadFile(file)
		w.Check(err)
		w.want(file, want, string(got))
	}
}
