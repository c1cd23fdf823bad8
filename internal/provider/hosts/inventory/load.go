package inventory

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Load reads an inventory file or folder, and the group_vars and host_vars there. The vault may be nil.
func Load(path string, vault *Vault) (*Inventory, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return loadFolder(path, vault)
	}
	s, err := readSource(path, vault)
	if err != nil {
		return nil, err
	}
	inv, err := parse(s, vault)
	if err != nil {
		return nil, err
	}
	inv.warnOfNoBreakSpace(s)
	return inv, inv.readVarFiles()
}

func (inv *Inventory) warnOfNoBreakSpace(s source) {
	if before, _, found := strings.Cut(s.text, "\u00a0"); found {
		at := Position{s.file, strings.Count(before, "\n") + 1}
		inv.Warnings = append(inv.Warnings, at.Problemf("a no-break space here is read as part of a word; if it was pasted in, retype it"))
	}
}

var (
	yamlExtensions = []string{"", ".yml", ".yaml", ".json"}
	// yamlOpening matches a first line, after comments, that no INI inventory has.
	yamlOpening = regexp.MustCompile(`\A(?:\s*#.*\n)*\s*(?:---|\{|[^\s=\[]+:(?:\s|\z))`)
)

// parse tries YAML first where the file's name allows it, as Ansible does, and then INI.
func parse(s source, vault *Vault) (*Inventory, error) {
	extension := filepath.Ext(s.file)
	switch {
	case extension == ".toml":
		return nil, Position{File: s.file}.Problemf("TOML inventories are not read; convert it with ansible-inventory --list --export --yaml")
	case strings.HasPrefix(s.text, "#!") && isExecutable(s.file):
		return nil, Position{s.file, 1}.Problemf("this is a dynamic inventory, which cannot be rewritten; save its hosts with ansible-inventory --list --export --yaml")
	case yamlOpening.MatchString(s.text):
		return parseYAML(s, vault)
	case slices.Contains(yamlExtensions, extension):
		if inv, err := parseYAML(s, vault); err == nil && len(inv.Hosts) > 0 {
			return inv, nil
		}
	}
	return parseINI(s, vault)
}
