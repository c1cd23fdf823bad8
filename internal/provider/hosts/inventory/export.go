package inventory

import (
	"fmt"
	"strings"
)

// YAML returns the groups, with each host's variables in effect, as an inventory for ansible-playbook.
func (inv *Inventory) YAML() []byte {
	var text strings.Builder
	for _, g := range inv.Groups {
		fmt.Fprintf(&text, "%s:\n  children:\n", yamlKey(g.Name))
		for _, child := range g.children {
			fmt.Fprintf(&text, "    %s:\n", yamlKey(child.Name))
		}
		text.WriteString("  hosts:\n")
		for _, host := range g.members {
			fmt.Fprintf(&text, "    %s: %s\n", yamlKey(host.Name), spell(host.Vars().merged().values(), yamlScalar))
		}
	}
	return []byte(text.String())
}
