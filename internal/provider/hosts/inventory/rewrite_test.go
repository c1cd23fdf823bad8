package inventory

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func toNodes(hosts string) (moves []Move) {
	for host := range strings.FieldsSeq(hosts) {
		moves = append(moves, Move{host, "new_nodes", "nodes"})
	}
	return moves
}

func TestMove(t *testing.T) {
	for name, c := range map[string]struct{ before, hosts, after string }{
		"keeps comments, and the empty section": {
			"[nodes]\nn1 # old\n\n# soon\n[new_nodes]\n# ordered in May\nn2  x=\"a b\" # rack 7\n", "n2",
			"[nodes]\nn1 # old\nn2  x=\"a b\" # rack 7\n\n# soon\n[new_nodes]\n# ordered in May\n",
		},
		"keeps the BOM, CRLF and the missing last line end": {"\ufeff[nodes]\r\n[new_nodes]\r\nn2", "n2", "\ufeff[nodes]\r\nn2\r\n[new_nodes]"},
		"keeps UTF-16":            {"\xff\xfe" + wide("[nodes]\n[new_nodes]\nn\n"), "n", "\xff\xfe" + wide("[nodes]\nn\n[new_nodes]\n")},
		"keeps a Latin-1 comment": {"# caf\xe9\n[nodes]\n[new_nodes]\nn\n", "n", "# caf\xe9\n[nodes]\nn\n[new_nodes]\n"},
		"splits a range": {
			"[nodes]\n[new_nodes]\nn[08:12]:22 x=1\n", "n08 n09 n11",
			"[nodes]\nn[08:09]:22 x=1\nn11:22 x=1\n[new_nodes]\nn10:22 x=1\nn12:22 x=1\n",
		},
		"writes what the old group gave on the line": {
			"[nodes]\n[new_nodes]\nn[1:2] # why\n[new_nodes:vars]\nlabels={'a': 'b'}\nuser=core\n", "n1 n2",
			"[nodes]\nn[1:2] labels=\"{'a': 'b'}\" user=core # why\n[new_nodes]\n[new_nodes:vars]\nlabels={'a': 'b'}\nuser=core\n",
		},
		"makes the group, under the same parent": {
			"[OSEv3:children]\nnew_nodes\n[new_nodes]\nn\n", "n", "[OSEv3:children]\nnew_nodes\nnodes\n[new_nodes]\n\n[nodes]\nn\n",
		},
		"lists no host twice": {"[nodes]\nn\n[new_nodes]\nn\n", "n", "[nodes]\nn\n[new_nodes]\n"},
		"moves a child group whole": {
			"[nodes]\n[new_nodes:children]\nrack\n[rack]\nn[1:2]\n", "n1 n2", "[nodes]\n[new_nodes:children]\n[rack]\nn[1:2]\n\n[nodes:children]\nrack\n",
		},
		"YAML, to another depth": {
			"all:\n  children:\n    nodes:\n      hosts:\n        n1:\nnew_nodes:\n  hosts:\n    n[2:3]: # why\n      x: 1\n", "n2",
			"all:\n  children:\n    nodes:\n      hosts:\n        n1:\n        n2: # why\n          x: 1\nnew_nodes:\n  hosts:\n    n3: # why\n      x: 1\n",
		},
		"YAML, where a piece of a range has a key already": {
			"nodes:\nnew_nodes:\n  hosts:\n    n[1:2]: {x: 1}\n    n1: {y: 2}\n", "n2",
			"nodes:\n  hosts:\n    n2: {x: 1}\nnew_nodes:\n  hosts:\n    n[1:1:1]: {x: 1}\n    n1: {y: 2}\n",
		},
		"YAML, from a bare name to empty braces": {
			"nodes: {} # none yet\nnew_nodes:\n  hosts: n1\n  vars: {x: yes}\n", "n1",
			"nodes: # none yet\n  hosts:\n    n1:\n      x: true\nnew_nodes:\n  hosts:\n  vars: {x: yes}\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			rewrite, err := mustLoad(t, tree{"hosts": c.before}).Move(toNodes(c.hosts), RefuseGains)
			check(t, err)
			if diff := cmp.Diff(c.after, string(rewrite.after)); diff != "" || len(rewrite.Stuck) > 0 {
				t.Error(diff, rewrite.Stuck)
			}
		})
	}
}

func wide(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }

func TestHostsThatCannotKeepTheirVariablesStay(t *testing.T) {
	sealed, err := (&seal{"$ANSIBLE_VAULT;1.1;AES256", "p"}).close("token: hunter2\n")
	check(t, err)
	for want, files := range map[string]tree{
		"hosts:3: x would begin to apply to n1":           {"hosts": "[nodes]\n[nodes:vars]\nx=1\n[new_nodes]\nn1\n"},
		"new_nodes:1: token is encrypted":                 {"hosts": "[nodes]\n[new_nodes]\nn1\n", "group_vars/new_nodes": string(sealed)},
		"ansible_become_password may be a secret":         {"hosts": "[nodes]\n[new_nodes]\nn1\n", "group_vars/new_nodes": "ansible_become_password: hunter2"},
		"new_nodes:1: x cannot be written on the line":    {"hosts": "[nodes]\n[new_nodes]\nn1\n", "group_vars/new_nodes": "x: !vault abc"},
		"hosts:3: n1 is in new_nodes through group rack,": {"hosts": "[nodes]\n[new_nodes:children]\nrack\n[rack]\nn[1:2]\n"},
	} {
		inv, err := files.load(t, &Vault{passwords: []string{"p"}})
		check(t, err)
		rewrite, err := inv.Move(toNodes("n1"), RefuseGains)
		check(t, err)
		if stuck := rewrite.Stuck["n1"]; stuck == nil || !strings.Contains(stuck.Error(), want) || string(rewrite.after) != files["hosts"] {
			t.Errorf("got %v and %q, want %q and no change", stuck, rewrite.after, want)
		}
	}
}

func TestSaveKeepsTheModeAndTheLinkAndRefusesAChangedFile(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "real"), filepath.Join(dir, "hosts")
	tree{"real": "[nodes]\n[new_nodes]\nn1\nn2\n"}.writeTo(t, dir)
	check(t, os.Chmod(file, 0o662))
	check(t, os.Symlink(file, link))
	inv, err := Load(link, nil)
	check(t, err)
	first, err := inv.Move(toNodes("n1"), RefuseGains)
	check(t, err)
	second, err := inv.Move(toNodes("n2"), RefuseGains)
	check(t, err)
	check(t, first.Save())
	if err := second.Save(); err == nil || !strings.Contains(err.Error(), "changed while this command ran") {
		t.Errorf("the second save: %v", err)
	}
	text, _ := os.ReadFile(file)
	info, _ := os.Stat(file)
	entries, _ := os.ReadDir(dir)
	if _, err := os.Readlink(link); err != nil || info.Mode() != 0o662 || len(entries) != 2 || string(text) != "[nodes]\nn1\n[new_nodes]\nn2\n" {
		t.Errorf("link: %v, mode %v, files %v, text %q", err, info.Mode(), entries, text)
	}
}

// rewritten saves a rewrite of a generated inventory, and checks what holds for every rewrite.
func rewritten(t *rapid.T, dir string, edit func(*Inventory, generator) *Rewrite) (before, after *Inventory) {
	g := newGenerator(rapid.Uint64().Draw(t, "seed"))
	files := g.inventory()
	check(t, os.RemoveAll(dir))
	files.writeTo(t, dir)
	t.Log(files["hosts"])
	before, err := Load(filepath.Join(dir, "hosts"), nil)
	check(t, err)
	check(t, edit(before, g).Save())
	after, err = Load(before.File, nil)
	check(t, err)
	t.Log(after.source.text)
	was, is := listingOf(t, before).hostVars(), listingOf(t, after).hostVars()
	for _, host := range after.Hosts {
		if diff := cmp.Diff(was[host.Name], is[host.Name]); diff != "" {
			t.Fatalf("the variables of %s changed: %s", host.Name, diff)
		}
	}
	text := after.source.text
	if crlf := strings.Contains(files["hosts"], "\r"); crlf && strings.Count(text, "\n") != strings.Count(text, "\r\n") || !crlf && strings.Contains(text, "\r") {
		t.Fatalf("the line ends changed")
	}
	for _, comment := range []string{"a note", "# hosts", "# child", "# a group"} {
		if strings.Count(text, comment) != strings.Count(files["hosts"], comment) {
			t.Fatalf("a comment %q came or went", comment)
		}
	}
	return before, after
}

// someHosts leaves out those of the next test.
func (g generator) someHosts(hosts []*Host, most int) []string {
	return slices.DeleteFunc(g.some(names(hosts), most), func(name string) bool { return name == "c0:22" || name == "c1:22" })
}

// Ansible takes no port off a range without a start, so its hosts have names that no other line can spell.
func TestRangeThatCannotBeSplitIsRefused(t *testing.T) {
	if _, err := mustLoad(t, tree{"hosts": "c[:1]:22"}).Remove("c0:22"); err == nil || !strings.Contains(err.Error(), "edit it by hand") {
		t.Errorf("got %v", err)
	}
}

func directGroups(host *Host) (groups []string) {
	for _, m := range host.Mentions() {
		groups = append(groups, m.Group)
	}
	return slices.Compact(slices.Sorted(slices.Values(groups)))
}

func TestMoveChangesNothingButMembership(t *testing.T) {
	dir, moved, stuck := t.TempDir(), 0, 0
	rapid.Check(t, func(t *rapid.T) {
		var chosen []string
		before, after := rewritten(t, dir, func(inv *Inventory, g generator) *Rewrite {
			chosen = g.someHosts(inv.Group("new_nodes").Hosts(), 20)
			rewrite, err := inv.Move(toNodes(strings.Join(chosen, " ")), RefuseGains)
			check(t, err)
			chosen = slices.DeleteFunc(chosen, func(name string) bool { return rewrite.Stuck[name] != nil })
			moved, stuck = moved+len(chosen), stuck+len(rewrite.Stuck)
			return rewrite
		})
		if len(after.Hosts) != len(before.Hosts) || after.Group("new_nodes") == nil {
			t.Fatalf("a host, or the empty group, came or went")
		}
		for _, host := range before.Hosts {
			now := after.Host(host.Name)
			elsewhere := func(h *Host) []string {
				return slices.DeleteFunc(directGroups(h), func(g string) bool { return g == "nodes" || g == "new_nodes" })
			}
			ok := slices.Equal(host.Groups(), now.Groups())
			if slices.Contains(chosen, host.Name) {
				ok = slices.Contains(now.Groups(), "nodes") && !slices.Contains(now.Groups(), "new_nodes") && slices.Equal(elsewhere(host), elsewhere(now))
			}
			if !ok {
				t.Fatalf("%s was in %v and is in %v; moved: %v", host.Name, host.Groups(), now.Groups(), chosen)
			}
		}
	})
	if moved < stuck/2 {
		t.Errorf("only %d hosts moved and %d stayed, which shows little", moved, stuck)
	}
}

func TestRemoveChangesNoOtherHost(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var chosen []string
		before, after := rewritten(t, dir, func(inv *Inventory, g generator) *Rewrite {
			chosen = g.someHosts(inv.Hosts, 4)
			rewrite, err := inv.Remove(chosen...)
			check(t, err)
			return rewrite
		})
		want := slices.DeleteFunc(names(before.Hosts), func(name string) bool { return slices.Contains(chosen, name) })
		if diff := cmp.Diff(want, names(after.Hosts)); diff != "" && len(want) > 0 {
			t.Fatalf("%s", diff)
		}
	})
}
