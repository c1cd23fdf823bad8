package inventory

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var site = tree{
	"10-masters":           "[masters]\nm1:2222 x=1\n[nodes]\nn1\n[nodes:vars]\npods=50\n",
	"20-new.yml":           "new_nodes:\n  vars: {rack: 7, ansible_group_priority: 5}\n  hosts:\n    w1: {pods: 50}\n    w2:\n",
	"30-more/cluster":      "[OSEv3:children]\nmasters\nnodes\nnew_nodes\n[masters:vars]\ny=2\n[etcd]\nm1 x=3\n",
	"group_vars/OSEv3.yml": "user: ops\n",
	"host_vars/w1":         "own: true\n",
	"old.ini":              "[nodes]\nskipped\n",
	"notes.md":             "# [",
	".hidden":              "[",
}

func ansibleListing(t *testing.T, path string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), ansibleProgram(t, "ansible-inventory"), "--list", "--inventory", path)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_HOME="+t.TempDir())
	out, err := cmd.Output()
	check(t, err)
	return out
}

func loadSite(t *testing.T) *Inventory {
	t.Helper()
	dir := t.TempDir()
	site.writeTo(t, dir)
	inv, err := Load(dir, nil)
	check(t, err)
	return inv
}

func TestFolderAndItsCopyAgreeWithAnsible(t *testing.T) {
	t.Parallel()
	inv := loadSite(t)
	copied, err := inv.Export(t.TempDir(), Regrouping{})
	check(t, err)
	for _, path := range []string{inv.File, copied} {
		if diff := cmp.Diff(decode(t, ansibleListing(t, path)), listingOf(t, inv)); diff != "" {
			t.Errorf("%s (-Ansible +we):\n%s", path, diff)
		}
	}
	if len(inv.Warnings) != 1 || !strings.Contains(inv.Warnings[0].Error(), "old.ini") {
		t.Errorf("the warnings are %v", inv.Warnings)
	}
}

func TestCopyHasOnlyTheKeptHostsInItsNewGroups(t *testing.T) {
	file, err := loadSite(t).Export(t.TempDir(), Regrouping{Groups: []string{"new_nodes"}, Keep: []string{"w1"}, Add: map[string][]string{"nodes": {"w2"}}})
	check(t, err)
	copied, err := Load(file, nil)
	check(t, err)
	if got := slices.Concat(names(copied.Group("new_nodes").Hosts()), names(copied.Group("nodes").Hosts())); !slices.Equal(got, []string{"w1", "n1", "w2"}) {
		t.Errorf("the new nodes and the nodes are %v", got)
	}
}

func TestMoveInAFolderSeesTheVariablesOfOtherFiles(t *testing.T) {
	inv := loadSite(t)
	rewrite, err := inv.Move([]Move{{"w1", "new_nodes", "nodes"}, {"w2", "new_nodes", "nodes"}}, RefuseGains)
	check(t, err)
	if len(rewrite.Stuck) != 1 || !strings.Contains(rewrite.Stuck["w2"].Error(), "10-masters:6: pods would begin to apply to w2") {
		t.Fatalf("stuck are %v", rewrite.Stuck)
	}
	check(t, rewrite.Save())
	after, err := Load(inv.File, nil)
	check(t, err)
	if lost, gained := compareVars(inv.Host("w1"), after.Host("w1")); len(lost)+len(gained) > 0 || !slices.Equal(names(after.Group("nodes").Hosts()), []string{"n1", "w1"}) {
		t.Errorf("w1 lost %v and gained %v, and is in %v", lost, gained, after.Host("w1").Groups())
	}
	if text, _ := os.ReadFile(filepath.Join(inv.File, "10-masters")); string(text) != site["10-masters"] {
		t.Errorf("another file became %q", text)
	}
}
