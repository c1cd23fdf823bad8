// Command generate writes the references of commands and fields in docs/, from the program's
// help and from the CRD. Run it from the root of the checkout.
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	if err := errors.Join(write("docs/commands.md", commands), write("docs/fields.md", fields), write("docs/rollout-fields.md", rolloutFields)); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func write(path string, page func() (string, error)) error {
	text, err := page()
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte("<!-- Written by make generate. -->\n\n"+text), 0o644) //nolint:gosec // a page of the manual
}
