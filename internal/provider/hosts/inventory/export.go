package inventory

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Regrouping is how a copy of an inventory differs from it.
type Regrouping struct {
	// Groups and their descendants lose all hosts but those of Keep.
	Groups, Keep []string
	// Add holds more hosts, by group.
	Add map[string][]string
}

// Export writes a copy for ansible-playbook into a folder, and returns its path. The variable files are
// linked, and the copy is encrypted if the inventory is, so no secret is written in the clear.
func (inv *Inventory) Export(folder string, change Regrouping) (file string, err error) {
	for _, name := range []string{"group_vars", "host_vars"} {
		target, err := filepath.Abs(filepath.Join(inv.varFolder, name))
		if _, absent := os.Stat(target); err == nil && absent == nil && inv.varFolder != "" {
			err = os.Symlink(target, filepath.Join(folder, name))
		}
		if err != nil {
			return "", err
		}
	}
	text := inv.asYAML(change)
	stored := []byte(text)
	for _, s := range append([]source{inv.source}, inv.parts...) {
		if s.seal != nil {
			if stored, err = s.seal.close(text); err != nil {
				return "", err
			}
			break
		}
	}
	file = filepath.Join(folder, "hosts.yml")
	return file, os.WriteFile(file, stored, 0o600)
}

func (inv *Inventory) asYAML(change Regrouping) string {
	var text strings.Builder
	groups := slices.Clone(inv.Groups)
	for _, name := range slices.Sorted(maps.Keys(change.Add)) {
		if inv.groups[name] == nil {
			groups = append(groups, &Group{Name: name, priority: 1})
		}
	}
	for _, g := range groups {
		vars := g.vars.values()
		if g.priority != 1 {
			vars["ansible_group_priority"] = fmt.Sprint(g.priority)
		}
		fmt.Fprintf(&text, "%s:\n  vars: %s\n  children:\n", yamlKey(g.Name), spell(vars, yamlScalar))
		for _, child := range g.children {
			fmt.Fprintf(&text, "    %s:\n", yamlKey(child.Name))
		}
		text.WriteString("  hosts:\n")
		for _, host := range change.membersOf(g, inv) {
			fmt.Fprintf(&text, "    %s: %s\n", yamlKey(host.Name), spell(Vars{layers: host.ownLayers()}.merged().values(), yamlScalar))
		}
	}
	return text.String()
}

func (r Regrouping) membersOf(g *Group, inv *Inventory) []*Host {
	hosts := slices.Clone(g.members)
	if slices.ContainsFunc(r.Groups, g.Within) {
		hosts = slices.DeleteFunc(hosts, func(h *Host) bool { return !slices.Contains(r.Keep, h.Name) })
	}
	for _, name := range r.Add[g.Name] {
		if host := inv.hosts[name]; host != nil && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
