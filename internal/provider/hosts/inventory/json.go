package inventory

import (
	"encoding/json"
	"io"
	"slices"
)

const vaultedKey = "__ansible_vault"

// MarshalJSON leaves the value encrypted, as Ansible does.
func (v vaulted) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{vaultedKey: string(v)})
}

// MarshalJSON marks the text as Ansible does.
func (v verbatim) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"__ansible_unsafe": string(v)})
}

// ansible-inventory drops these names, which Ansible sets itself, whoever set them.
var reservedVars = []string{
	"group_names", "groups", "inventory_dir", "inventory_file", "inventory_hostname", "inventory_hostname_short", "omit", "playbook_dir",
	"ansible_config_file", "ansible_diff_mode", "ansible_facts", "ansible_forks", "ansible_inventory_sources", "ansible_limit",
	"ansible_playbook_python", "ansible_run_tags", "ansible_skip_tags", "ansible_verbosity", "ansible_version",
}

func (l layer) values() map[string]any {
	values := make(map[string]any, len(l))
	for name, v := range l {
		if !slices.Contains(reservedVars, name) {
			values[name] = v.value
		}
	}
	return values
}

// WriteAnsibleJSON writes what ansible-inventory --list prints.
func (inv *Inventory) WriteAnsibleJSON(w io.Writer) error {
	type listing struct {
		Children []string `json:"children,omitempty"`
		Hosts    []string `json:"hosts,omitempty"`
	}
	top := map[string]any{}
	for _, g := range inv.Groups {
		var l listing
		for _, child := range g.children {
			l.Children = append(l.Children, child.Name)
		}
		for _, host := range g.members {
			if g.Name != all {
				l.Hosts = append(l.Hosts, host.Name)
			}
		}
		if len(l.Children)+len(l.Hosts) > 0 {
			top[g.Name] = l
		}
	}
	hostVars := map[string]any{}
	for _, host := range inv.Hosts {
		if values := host.Vars().merged().values(); len(values) > 0 {
			hostVars[host.Name] = values
		}
	}
	top["_meta"] = map[string]any{"hostvars": hostVars}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(top)
}
