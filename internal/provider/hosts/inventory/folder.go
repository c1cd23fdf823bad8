package inventory

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// What Ansible passes over in a folder, beside hidden files.
var (
	ignoredNames   = []string{"group_vars", "host_vars", "vars_plugins"}
	ignoredEndings = []string{".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".md", ".txt", ".rst", ".orig", ".ini", ".cfg", ".retry"}
)

// Folder returns the folder that the inventory is, or is in.
func (inv *Inventory) Folder() string {
	if inv.parts != nil {
		return inv.File
	}
	return cmp.Or(inv.source.partOf, filepath.Dir(inv.File))
}

func loadFolder(folder string, vault *Vault) (*Inventory, error) {
	files, skipped, err := listFolder(folder, 0)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, Position{File: folder}.Problemf("this folder holds no inventory, as Ansible passes over names that end in .ini; name a file in it")
	}
	parts := make([]source, len(files))
	for i, file := range files {
		if parts[i], err = readSource(file, vault); err != nil {
			return nil, err
		}
		parts[i].partOf = folder
	}
	inv, err := merge(folder, parts, vault)
	if err != nil {
		return nil, err
	}
	inv.Warnings = append(inv.Warnings, skipped...)
	return inv, nil
}

// listFolder returns the files in the order in which Ansible reads them.
func listFolder(folder string, depth int) (files []string, skipped []*Problem, _ error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, nil, fileProblem(folder, err)
	}
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(folder, name)
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(name, "."), slices.Contains(ignoredNames, name):
		case strings.HasSuffix(name, ".ini"):
			skipped = append(skipped, Position{File: path}.Problemf("in a folder, a name that ends in .ini is skipped, as by Ansible before 2.19; to have it read, rename it"))
		case slices.ContainsFunc(ignoredEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
		case err != nil:
			return nil, nil, fileProblem(path, err)
		case info.Mode().IsRegular():
			files = append(files, path)
		case !info.IsDir():
		case depth == maxFolderDepth:
			return nil, nil, Position{File: path}.Problemf("folders are nested in a loop, or more than %d deep; remove the link", maxFolderDepth)
		default:
			inner, innerSkipped, err := listFolder(path, depth+1)
			if err != nil {
				return nil, nil, err
			}
			files, skipped = append(files, inner...), append(skipped, innerSkipped...)
		}
	}
	return files, skipped, nil
}

const maxFolderDepth = 8

func merge(folder string, parts []source, vault *Vault) (*Inventory, error) {
	b := newBuilder(source{file: folder}, vault)
	b.parts = parts
	for _, s := range parts {
		alone, err := parse(s, vault)
		if err != nil {
			return nil, err
		}
		read := b.readINI
		if alone.isYAML {
			read = b.readYAML
		}
		b.File, b.source = s.file, s
		if err := read(s); err != nil {
			return nil, err
		}
		b.warnOfNoBreakSpace(s)
	}
	b.File, b.source = folder, source{file: folder}
	inv, err := b.finish()
	if err != nil {
		return nil, err
	}
	return inv, inv.readVarFiles()
}

// editParts edits each file of a folder by itself, and returns the folder as it would then read.
func (inv *Inventory) editParts(edit func(*Inventory) (*Rewrite, error)) (*Inventory, *Rewrite, error) {
	whole := &Rewrite{Stuck: map[string]*Problem{}, Pinned: map[string][]string{}}
	parts := slices.Clone(inv.parts)
	for i, s := range parts {
		alone, err := parse(s, inv.vault)
		if err == nil {
			err = alone.readVarFiles()
		}
		if err != nil {
			return nil, nil, err
		}
		r, err := edit(alone)
		if err != nil {
			return nil, nil, err
		}
		maps.Copy(whole.Stuck, r.Stuck)
		maps.Copy(whole.Pinned, r.Pinned)
		whole.parts, parts[i].text = append(whole.parts, r), r.text
	}
	after, err := merge(inv.File, parts, inv.vault)
	return after, whole, err
}

// moveInFolder leaves each host in its file. Only the whole folder shows what it gains or loses.
func (inv *Inventory) moveInFolder(moves []Move, gains Gains, stuck map[string]*Problem) (*Rewrite, error) {
	after, rewrite, err := inv.editParts(func(part *Inventory) (*Rewrite, error) { return part.Move(moves, AcceptGains) })
	if err != nil {
		return nil, err
	}
	if maps.Copy(stuck, rewrite.Stuck); len(rewrite.Stuck) > 0 {
		return rewrite, nil
	}
	if err := inv.checkMoved(after, moves, stuck); err != nil {
		return nil, err
	}
	for _, m := range moves {
		if _, gained := compareVars(inv.hosts[m.Host], after.hosts[m.Host]); len(gained) > 0 && gains == RefuseGains {
			stuck[m.Host] = gainProblem(gained[0], m.Host)
		}
	}
	rewrite.Stuck = stuck
	return rewrite, nil
}
