package inventory

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// Rewrite is a file's next version, not yet saved.
type Rewrite struct {
	// Stuck says, by host, why it was not moved.
	Stuck map[string]*Problem
	// Pinned names, by host, the variables that now stand on its own line.
	Pinned map[string][]string

	file, text    string
	before, after []byte
	// parts are those of a folder's files.
	parts []*Rewrite
}

func (inv *Inventory) rewriteTo(after *Inventory, stuck map[string]*Problem, pins map[*Host][]Variable) (*Rewrite, error) {
	r, err := inv.source.rewrite(after.source.text)
	r.Stuck, r.Pinned = stuck, map[string][]string{}
	for host, vars := range pins {
		for _, v := range vars {
			r.Pinned[host.Name] = append(r.Pinned[host.Name], v.Name)
		}
	}
	return r, err
}

func (s *source) rewrite(text string) (r *Rewrite, err error) {
	r = &Rewrite{file: s.file, text: text, before: s.stored, after: s.stored}
	if text != s.text {
		r.after, err = s.store(text)
	}
	return r, err
}

// Save replaces the file in one step, unless it has changed since it was read.
func (r *Rewrite) Save() error {
	for _, part := range r.parts {
		if err := part.Save(); err != nil {
			return err
		}
	}
	if bytes.Equal(r.before, r.after) {
		return nil
	}
	// A link stays a link.
	path, err := filepath.EvalSymlinks(r.file)
	if err != nil {
		return fileProblem(r.file, err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return fileProblem(r.file, err)
	}
	if now, err := readFile(path); err != nil || !bytes.Equal(now, r.before) {
		return Position{File: r.file}.Problemf("the file changed while this command ran, so it was left alone; run the command again")
	}
	if err := maybe.WriteFile(path, r.after, info.Mode().Perm()); err != nil {
		return fileProblem(r.file, err)
	}
	restoreOwner(path, info)
	return nil
}
