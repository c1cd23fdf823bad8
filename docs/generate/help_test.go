package main

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The references are also the golden files of the commands' flags and of a Pool's fields.
func TestHelpAndFieldsAreAsTheReferencesSay(t *testing.T) {
	t.Chdir("../..")
	for path, page := range map[string]func() (string, error){"docs/commands.md": commands, "docs/fields.md": fields, "docs/rollout-fields.md": rolloutFields} {
		golden, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text, err := page()
		if err != nil {
			t.Fatal(err)
		}
		_, want, _ := strings.Cut(string(golden), "\n\n")
		if diff := cmp.Diff(want, text); diff != "" {
			t.Errorf("%s differs. What a release had must stay; for the rest, run make generate:\n%s", path, diff)
		}
	}
}
