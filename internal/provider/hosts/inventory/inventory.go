// Package inventory reads Ansible inventories as ansible-core 2.14 does, and moves hosts between
// their groups without disturbing the rest of the file.
package inventory

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// The groups that every inventory has.
const (
	all       = "all"
	ungrouped = "ungrouped"
)

// Inventory is the hosts and groups of a file or a folder, with the variable files beside them.
type Inventory struct {
	File string
	// Hosts and Groups are in order of first mention.
	Hosts  []*Host
	Groups []*Group
	// Warnings name what was skipped, as Ansible skips it.
	Warnings []*Problem

	hosts   map[string]*Host
	groups  map[string]*Group
	entries []*entry
	source  source
	// parts are the files of a folder, which has no source of its own.
	parts []source
	// varFolder holds group_vars and host_vars, or is empty if none are read.
	varFolder string
	isYAML    bool
	vault     *Vault
}

// Group is a named set of hosts and other groups.
type Group struct {
	Name string
	At   Position

	members  []*Host
	children []*Group
	parents  []*Group
	links    []*link
	// places are where the file lists the group's hosts and children, in order.
	places          []place
	vars, fileVars  layer
	depth, priority int
}

// Host is a machine under its inventory name.
type Host struct {
	Name string

	entries  []*entry
	groups   []*Group
	fileVars layer
	vault    *Vault
	inFolder bool
}

// section is one of a group's lists.
type section string

const (
	hostsSection    section = "hosts"
	childrenSection section = "children"
	varsSection     section = "vars"
	// wholeGroup marks the place of a YAML group's own key.
	wholeGroup section = ""
)

// place is a piece of the file: an INI line, or a YAML key with its value.
type place struct {
	section    section
	line       int
	key, value *yaml.Node
	// inFlow is set inside braces, where lines mean nothing.
	inFlow bool
}

// entry is one pattern under a group, with the variables that it gives its hosts.
type entry struct {
	place
	group   *Group
	pattern pattern
	hosts   []*Host
	vars    layer
	at      Position
}

// link is one mention of a child under its parent.
type link struct {
	place
	child *Group
}

// Host returns the host of a name, or nil.
func (inv *Inventory) Host(name string) *Host { return inv.hosts[name] }

// Group returns the group of a name, or nil. A nil Group has no hosts.
func (inv *Inventory) Group(name string) *Group { return inv.groups[name] }

// Hosts returns the group's own hosts, and then those of its descendants.
func (g *Group) Hosts() []*Host {
	if g == nil {
		return nil
	}
	var hosts []*Host
	seen := map[*Host]bool{}
	for _, group := range reach([]*Group{g}, func(g *Group) []*Group { return g.children }) {
		for _, host := range group.members {
			if !seen[host] {
				seen[host] = true
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// Within reports whether the group is the named one, or descends from it.
func (g *Group) Within(name string) bool {
	return g != nil && slices.ContainsFunc(ancestry([]*Group{g}), func(a *Group) bool { return a.Name == name })
}

// Groups names every group that holds the host, directly or not, weakest variables first.
func (h *Host) Groups() []string {
	var names []string
	for _, group := range h.lineage() {
		names = append(names, group.Name)
	}
	return names
}

// Mention is a line that lists a host.
type Mention struct {
	Group string `json:"group"`
	// File is set if the inventory is a folder.
	File string `json:"file,omitempty"`
	Line int    `json:"line"`
}

// Mentions returns the lines that list the host.
func (h *Host) Mentions() []Mention {
	mentions := make([]Mention, len(h.entries))
	for i, e := range h.entries {
		mentions[i] = Mention{Group: e.group.Name, Line: e.at.Line}
		if h.inFolder {
			mentions[i].File = e.at.File
		}
	}
	return mentions
}

// At returns the first line that puts the host in a group, or else its first line of all.
func (h *Host) At(group string) Position {
	for _, e := range h.entries {
		if e.group.Within(group) {
			return e.at
		}
	}
	return h.entries[0].at
}

func (h *Host) lineage() []*Group {
	groups := ancestry(h.groups)
	slices.SortFunc(groups, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.Name, b.Name))
	})
	return groups
}

func ancestry(groups []*Group) []*Group {
	return reach(groups, func(g *Group) []*Group { return g.parents })
}

// reach returns some groups and all that next leads to from them, nearest first.
func reach(from []*Group, next func(*Group) []*Group) []*Group {
	var found []*Group
	seen := map[*Group]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if g := queue[0]; !seen[g] {
			seen[g], found, queue = true, append(found, g), append(queue, next(g)...)
		}
	}
	return found
}
