package inventory

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// tree is files by their paths.
type tree map[string]string

func (files tree) writeTo(t failer, dir string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

// load reads the file "hosts", whose format is found from its text.
func (files tree) load(t *testing.T, vault *Vault) (*Inventory, error) {
	t.Helper()
	dir := t.TempDir()
	files.writeTo(t, dir)
	return Load(filepath.Join(dir, "hosts"), vault)
}

func mustLoad(t *testing.T, files tree) *Inventory {
	t.Helper()
	inv, err := files.load(t, nil)
	check(t, err)
	return inv
}

type listing map[string]any

func decode(t failer, text []byte) (l listing) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	// As text, so that 1 and 1.0 differ.
	decoder.UseNumber()
	check(t, decoder.Decode(&l))
	return l
}

func listingOf(t failer, inv *Inventory) listing {
	t.Helper()
	var out bytes.Buffer
	check(t, inv.WriteAnsibleJSON(&out))
	return decode(t, out.Bytes())
}

func (l listing) hostVars() map[string]any {
	return l["_meta"].(map[string]any)["hostvars"].(map[string]any)
}

func names(hosts []*Host) (names []string) {
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}
