package inventory

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func ansibleProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("POOLWRIGHT_RACK") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("needs %s, from Debian's ansible-core", name)
	}
	return path
}

// listWithAnsible leaves FOLDER.json and FOLDER.err beside each folder.
func listWithAnsible(t *testing.T, folders []string) {
	t.Helper()
	program, err := os.ReadFile(ansibleProgram(t, "ansible-inventory"))
	check(t, err)
	firstLine, _, _ := strings.Cut(string(program), "\n")
	python := strings.Fields(strings.TrimPrefix(firstLine, "#!"))
	cmd := exec.CommandContext(t.Context(), python[0], append(append(python[1:], "testdata/list_each.py"), folders...)...)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=1", "ANSIBLE_INVENTORY_ENABLED=yaml,ini", "ANSIBLE_HOME="+t.TempDir())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestGeneratedInventoriesAgreeWithAnsible(t *testing.T) {
	t.Parallel()
	sound, faulty := 500, 45
	if testing.Short() {
		sound, faulty = 50, 5
	}
	root, folders := t.TempDir(), make([]string, sound+faulty)
	for seed := range folders {
		g := newGenerator(uint64(seed))
		files := g.inventory()
		if g.faulty = seed >= sound; g.faulty {
			files["hosts"] = g.ini()
		}
		folders[seed] = filepath.Join(root, strconv.Itoa(seed))
		files.writeTo(t, folders[seed])
	}
	listWithAnsible(t, folders)
	for seed, folder := range folders {
		theirs, _ := os.ReadFile(folder + ".json")
		complaint, _ := os.ReadFile(folder + ".err")
		text, _ := os.ReadFile(filepath.Join(folder, "hosts"))
		switch inv, err := Load(filepath.Join(folder, "hosts"), nil); {
		case seed >= sound && (err == nil || len(theirs) > 0):
			t.Fatalf("seed %d has a fault; we say %v, and Ansible %s\n%s", seed, err, complaint, text)
		case seed >= sound:
		case err != nil || len(theirs) == 0:
			t.Fatalf("seed %d is sound; we say %v, and Ansible %s\n%s", seed, err, complaint, text)
		default:
			if diff := cmp.Diff(decode(t, theirs), listingOf(t, inv)); diff != "" {
				t.Fatalf("seed %d (-Ansible +we):\n%s\n%s", seed, diff, text)
			}
		}
	}
}

func TestVaultWorksBothWaysWithAnsible(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tree{"password": "open sesame\n", "hosts": "[nodes]\n[new_nodes]\nn1 x=1\n", "group_vars/all": "whole: from a file\n"}.writeTo(t, dir)
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), ansibleProgram(t, "ansible-vault"), append(args, "--vault-id", "prod@password")...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C.UTF-8")
		out, err := cmd.Output()
		check(t, err)
		return string(out)
	}
	run("encrypt", "hosts", "group_vars/all")
	tree{"host_vars/n1.yml": run("encrypt_string", "sixteen bytes ok", "--name", "inline")}.writeTo(t, dir)
	vault, err := OpenVault(t.Context(), filepath.Join(dir, "password"))
	check(t, err)
	inv, err := Load(filepath.Join(dir, "hosts"), vault)
	check(t, err)
	for name, want := range map[string]string{"x": "1", "whole": "from a file", "inline": "sixteen bytes ok"} {
		if got, err := inv.Host("n1").Vars().Get(name).Text(); got != want || err != nil {
			t.Errorf("%s is %q (%v), want %q", name, got, err, want)
		}
	}
	if printed := fmt.Sprint(listingOf(t, inv)); strings.Contains(printed, "sixteen") || !strings.Contains(printed, vaultedKey) {
		t.Errorf("the listing should keep an encrypted value encrypted: %s", printed)
	}
	rewrite, err := inv.Move([]Move{{"n1", "new_nodes", "nodes"}}, RefuseGains)
	check(t, err)
	check(t, rewrite.Save())
	if got := run("view", "hosts"); got != "[nodes]\nn1 x=1\n[new_nodes]\n" {
		t.Errorf("Ansible reads the rewritten file as %q", got)
	}
}

func upstream(t *testing.T) string {
	t.Helper()
	if os.Getenv("POOLWRIGHT_UPSTREAM") == "" {
		t.Skip("needs the vendors' files; set POOLWRIGHT_UPSTREAM")
	}
	return filepath.Join(os.Getenv("POOLWRIGHT_UPSTREAM"), "inventories")
}

func TestRealInventoriesGiveTheirExpectedJSONOrError(t *testing.T) {
	expectations, _ := filepath.Glob(filepath.Join(upstream(t), "*.expected.json"))
	if len(expectations) == 0 {
		t.Fatal("there are no inventories")
	}
	for _, expectation := range expectations {
		file := strings.TrimSuffix(expectation, ".expected.json")
		t.Run(filepath.Base(file), func(t *testing.T) {
			inv, err := Load(file, nil)
			if refusal, _ := os.ReadFile(file + ".expected.error.txt"); refusal != nil {
				line := strings.Split(string(refusal), ":")[1]
				if problem, ok := errors.AsType[*Problem](err); !ok || problem.String() != file+":"+line {
					t.Fatalf("got %v, want an error at line %s", err, line)
				}
				return
			}
			check(t, err)
			want, err := os.ReadFile(expectation)
			check(t, err)
			var got strings.Builder
			check(t, inv.WriteAnsibleJSON(&got))
			if diff := cmp.Diff(string(want), got.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRealInstallerFile(t *testing.T) {
	installer, err := LoadInstaller(filepath.Join(upstream(t), "official-installer.cfg.yml"), nil)
	check(t, err)
	inv, err := installer.Inventory(func(string) bool { return false })
	check(t, err)
	masters, nodes := inv.Group("masters").Hosts(), inv.Group("nodes").Hosts()
	if len(masters) != 1 || len(nodes) != 3 || masters[0] != nodes[0] || masters[0].At("masters").Line != 7 {
		t.Fatalf("masters %v, nodes %v", names(masters), names(nodes))
	}
	if name, _ := masters[0].Vars().Get("openshift_hostname").Text(); !strings.HasPrefix(name, "master-") {
		t.Errorf("the master's host name is %q", name)
	}
}
