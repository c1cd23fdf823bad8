package snapshot

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestDumpCutAnywhereIsRefused(t *testing.T) {
	asYAML, asJSON := dumpYAML(t), strings.TrimSpace(dumpJSON(t))
	for name, c := range map[string]struct {
		text        string
		first, last int
	}{
		"YAML": {asYAML, len("apiVersion: v1\nitems:"), strings.Index(asYAML, "kind: List") + len("kind: Lis")},
		"JSON": {asJSON, 1, len(asJSON) - 1},
		"gzip": {gzipped(asYAML), 2, len(gzipped(asYAML)) - 1},
	} {
		for end := c.first; end <= c.last; end++ {
			if _, err := parse(c.text[:end]); !errors.Is(err, errTruncated) {
				t.Fatalf("%s cut after %q: got %v", name, c.text[max(0, end-30):end], err)
			}
		}
	}
}

func TestFaultNamesItsPlaceAndRemedy(t *testing.T) {
	asYAML, asJSON, saved := dumpYAML(t), dumpJSON(t), written(t, sample())
	edited := func(old, changed string) string { return strings.Replace(asYAML, old, changed, 1) }
	firstPod, budget := strings.Index(asYAML, "- apiVersion: v1\n  kind: Pod"), strings.Index(asYAML, "- apiVersion: policy")
	for name, c := range map[string]struct{ text, want string }{
		"empty":           {"", "prod: the file holds no Nodes and no Pods; save it again with poolwright snapshot"},
		"no pods":         {asYAML[:firstPod] + asYAML[budget:], "holds no Pods; save it again"},
		"no nodes":        {"apiVersion: v1\nitems:\n" + asYAML[firstPod:], "holds no Nodes; save it again"},
		"kubectl's table": {"NAME       STATUS   AGE\nworker-1   Ready    5d\n", "neither a snapshot nor the YAML or JSON of kubectl get"},
		"other JSON":      {`{"name": "shop", "version": "1.0"}`, "neither a snapshot nor"},
		"numbers":         {"[1, 2]", "neither a snapshot nor"},
		"bad indentation": {edited("      pool: workers", "     pool: workers"), "line 8: the YAML breaks off or is malformed"},
		"stray line":      {edited("  spec: {}\n", "Connection to bastion closed\n  spec: {}\n"), "malformed"},
		"bad quantity":    {edited("3910m", "lots"), "line 3: Node worker-1: quantities must match"},
		"bad type":        {edited("Seconds: 45", "Seconds: soon"), "line 23: Pod shop/checkout-7d9f-abcde: spec.terminationGracePeriodSeconds cannot be this string"},
		"manifest":        {"apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n", "Pod web has no status"},
		"tab":             {edited("  kind: Node", "\tkind: Node"), "line 4 is indented with a tab"},
		"no name":         {edited("    name: worker-1\n", ""), "line 3: a Node has no name"},
		"nameless node":   {strings.Replace(saved, `"name":"worker-1",`, "", 1), "view.nodes: a node has no name"},
		"nameless pod":    {strings.Replace(saved, `"name":"debug",`, "", 1), "a pod of namespace shop has no name"},
		"no format":       {`{"view": {}}`, "neither a snapshot nor"},
		"no kind":         {edited("  kind: Node\n", ""), "line 3: an object has no kind"},
		"cut, then more":  {asYAML[:budget] + asYAML, "the file is truncated: a list breaks off at line 77"},
		"bad JSON":        {strings.Replace(asJSON, `"kind": "Node",`, `"kind" "Node",`, 1), "the JSON breaks off or is malformed after byte"},
		"later format":    {strings.Replace(saved, "snapshot/v1", "snapshot/v2", 1), `format "v2", which this Poolwright cannot read; upgrade`},
		"no view":         {`{"format": "poolwright.dev/snapshot/v2", "parts": []}`, `format "v2"`},
		"null view":       {`{"format": "poolwright.dev/snapshot/v1", "view": null}`, "truncated"},
		"bad record":      {strings.Replace(saved, `"45s"`, `"soon"`, 1), `view.podGroups: time: invalid duration "soon"`},
		"bad header":      {strings.Replace(saved, `"4m30s"`, `"soon"`, 1), "the snapshot's header"},
		"two snapshots":   {saved + saved, "keep each snapshot in a file of its own"},
		"mixed":           {saved + asJSON, "keep each snapshot in a file of its own"},
	} {
		if _, err := parse(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v\nwant %s", name, err, c.want)
		}
	}
}

func TestStreamPastTheLimitIsRefused(t *testing.T) {
	for _, text := range []string{dumpYAML(t), dumpJSON(t), written(t, sample())} {
		if _, err := read(strings.NewReader(text), "prod", int64(len(text))); err != nil {
			t.Errorf("at the limit: %v", err)
		}
		for _, r := range []io.Reader{iotest.OneByteReader(strings.NewReader(text)), strings.NewReader(gzipped(text))} {
			if _, err := read(r, "prod", int64(len(text)-100)); !errors.Is(err, errTooLarge) {
				t.Errorf("past the limit: got %v", err)
			}
		}
	}
}

func TestFilePast4GiBIsRefusedUnread(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "sparse")))(t)
	defer file.Close()
	if err := file.Truncate(4<<30 + 1); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(file, "prod"); err == nil || !strings.HasPrefix(err.Error(), "prod: the file is larger than 4 GiB") {
		t.Errorf("got %v", err)
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		n += copy(p[n:], e)
	}
	return n, nil
}

func TestEndlessObjectIsRefusedBeforeItFillsMemory(t *testing.T) {
	for start, filler := range map[string]endless{
		`{"items":[{"kind":"`:  endless(strings.Repeat("x", 512)),
		"items:\n- note: ":     endless(strings.Repeat("x", 512)),
		"items:\n- note: |\n ": endless("   " + strings.Repeat("x", 508) + "\n"),
	} {
		if _, err := Read(io.MultiReader(strings.NewReader(start), filler), "prod"); !errors.Is(err, errObjectTooLarge) {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func TestFailedReadIsNotTakenForTheEnd(t *testing.T) {
	for _, text := range []string{dumpYAML(t), dumpJSON(t)} {
		_, err := Read(io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrClosedPipe)), "prod")
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"testdata/dump.yaml", "testdata/v1.json"} {
		f.Add(string(must(os.ReadFile(name))(f)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parse(text)
		if err != nil && !strings.HasPrefix(err.Error(), "prod: ") || err == nil && s.View == nil {
			t.Errorf("got %v, %v", s, err)
		}
	})
}
