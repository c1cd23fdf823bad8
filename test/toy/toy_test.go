// Package toy_test follows docs/providers.md on a copy of the project, and so shows that it leaves nothing out.
package toy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// edits are all that a provider changes outside its folder: its field, and its row.
var edits = []struct{ file, old, new string }{
	{"api/v1alpha1/pool.go", "type PoolSpec struct {\n", "type PoolSpec struct {\n\tToy *ToyPool `json:\"toy,omitempty\" provider:\"true\"`\n\n"},
	{"api/v1alpha1/pool.go", "// Autoscaling bounds the size", "type ToyPool struct {\n\tCluster string `json:\"cluster\"`\n\tFlavor string `json:\"flavor\"`\n}\n\n// Autoscaling bounds the size"},
	{"api/v1alpha1/pool.go", `|| has(self.hosts)",`, `|| has(self.hosts) || has(self.toy)",`},
	{"api/v1alpha1/pool.go", `(has(self.hosts) ? 1 : 0)`, `(has(self.hosts) ? 1 : 0) + (has(self.toy) ? 1 : 0)`},
	{"internal/provider/table.go", "import (\n", "import (\n\t\"poolwright.dev/poolwright/internal/provider/toy\"\n"},
	{"internal/provider/table.go", "\t\tibm.Name:", "\t\ttoy.Name: toy.Provider{},\n\t\tibm.Name:"},
}

func TestToyProviderNeedsOnlyItsFolderItsFieldAndItsRow(t *testing.T) {
	project := t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range []string{"api", "deploy", "internal", "sandbox", "test/conformance", "test/rig"} {
		check(os.CopyFS(filepath.Join(project, folder), os.DirFS("../../"+folder)))
	}
	check(os.CopyFS(filepath.Join(project, "internal/provider/toy"), os.DirFS("testdata/toy")))
	for _, file := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile("../../" + file)
		check(err)
		check(os.WriteFile(filepath.Join(project, file), text, 0o600))
	}
	for _, edit := range edits {
		path := filepath.Join(project, edit.file)
		text, err := os.ReadFile(path)
		check(err)
		if strings.Count(string(text), edit.old) != 1 {
			t.Fatalf("%s does not hold %q exactly once", edit.file, edit.old)
		}
		check(os.WriteFile(path, []byte(strings.Replace(string(text), edit.old, edit.new, 1)), 0o600))
	}
	for _, args := range [][]string{{"generate", "./api/..."}, {"test", "-vet", "off", "-count", "1", "./internal/provider/toy"}} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = project
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
	}
}
