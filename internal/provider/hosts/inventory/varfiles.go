package inventory

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (inv *Inventory) readVarFiles() error {
	inv.varFolder = inv.Folder()
	groups, err := openVarFolder(filepath.Join(inv.varFolder, "group_vars"), inv.vault)
	if err != nil {
		return err
	}
	for _, g := range inv.Groups {
		if g.fileVars, err = groups.read(g.Name); err != nil {
			return err
		}
	}
	hosts, err := openVarFolder(filepath.Join(inv.varFolder, "host_vars"), inv.vault)
	if err != nil {
		return err
	}
	for _, h := range inv.Hosts {
		if h.fileVars, err = hosts.read(h.Name); err != nil {
			return err
		}
	}
	return nil
}

// varFolder is listed once, so that a host costs no system call and no name can lead out of it.
type varFolder struct {
	path  string
	names map[string]bool
	vault *Vault
}

func openVarFolder(path string, vault *Vault) (varFolder, error) {
	folder := varFolder{path, map[string]bool{}, vault}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return folder, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return folder, fileProblem(path, err)
	}
	for _, entry := range entries {
		folder.names[entry.Name()] = true
	}
	return folder, nil
}

// read takes the first of name, name.yml, name.yaml and name.json, and no other.
func (f varFolder) read(name string) (layer, error) {
	for _, extension := range yamlExtensions {
		if f.names[name+extension] {
			vars := layer{}
			return vars, f.readInto(vars, filepath.Join(f.path, name+extension), nil)
		}
	}
	return nil, nil
}

func (f varFolder) readInto(vars layer, path string, above []fs.FileInfo) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fileProblem(path, err)
	case info.Mode().IsRegular():
		return f.readFileInto(vars, path)
	case !info.IsDir() || len(above) > 0 && filepath.Ext(path) != "":
		return nil
	case len(above) > maxDepth || slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }):
		return Position{File: path}.Problemf("folders are nested in a loop, or more than %d deep; remove the link", maxDepth)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return fileProblem(path, err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || !slices.Contains(yamlExtensions, filepath.Ext(name)) {
			continue
		}
		if err := f.readInto(vars, filepath.Join(path, name), append(above, info)); err != nil {
			return err
		}
	}
	return nil
}

func (f varFolder) readFileInto(vars layer, path string) error {
	s, err := readSource(path, f.vault)
	if err != nil {
		return err
	}
	doc, err := readDocument(s)
	if err != nil || doc.root == nil {
		return err
	}
	if doc.root.Kind != yaml.MappingNode {
		return doc.at(doc.root).Problemf("a variable file is YAML; write name: value, and not name=value")
	}
	read, err := doc.variables(doc.root)
	maps.Copy(vars, read)
	return err
}
