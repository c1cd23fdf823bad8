package inventory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// builder collects what any format says, within the limits.
type builder struct {
	*Inventory
	mentions int
	member   map[membership]bool
	linked   map[[2]*Group]bool
}

type membership struct {
	group *Group
	host  *Host
}

func newBuilder(s source, vault *Vault) *builder {
	b := &builder{
		Inventory: &Inventory{File: s.file, hosts: map[string]*Host{}, groups: map[string]*Group{}, source: s, vault: vault},
		member:    map[membership]bool{}, linked: map[[2]*Group]bool{},
	}
	b.adopt(b.group(all, 0), b.group(ungrouped, 0))
	return b
}

func (b *builder) at(line int) Position { return Position{b.File, line} }

func (b *builder) group(name string, line int) *Group {
	g := b.groups[name]
	if g == nil {
		g = &Group{Name: name, At: b.at(line), vars: layer{}, priority: 1}
		b.groups[name], b.Groups = g, append(b.Groups, g)
	}
	return g
}

func (b *builder) checkSize(line int) error {
	if len(b.Groups) > maxGroups || len(b.linked) > maxLinks {
		return b.at(line).Problemf("more than %d groups, or %d children in all; split the inventory", maxGroups, maxLinks)
	}
	return nil
}

func (b *builder) adopt(parent, child *Group) {
	if pair := [2]*Group{parent, child}; !b.linked[pair] {
		b.linked[pair] = true
		parent.children, child.parents = append(parent.children, child), append(child.parents, parent)
	}
}

func (b *builder) addChild(parent, child *Group, at place) {
	parent.links = append(parent.links, &link{at, child})
	b.adopt(parent, child)
}

func (b *builder) setGroupVar(g *Group, v Variable) error {
	if v.Name != "ansible_group_priority" {
		g.vars[v.Name] = v
		return nil
	}
	text, _ := plainText(v.value)
	priority, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return v.At.Problemf("ansible_group_priority is not a whole number; write one such as 10")
	}
	g.priority = priority
	return nil
}

func (b *builder) addEntry(g *Group, text string, vars layer, at place) error {
	e := &entry{place: at, group: g, vars: vars, at: b.at(at.line)}
	var err error
	if e.pattern, err = parsePattern(text); err != nil {
		return e.at.Problemf("%v", err)
	}
	if b.mentions += e.pattern.count; b.mentions > maxMentions {
		return e.at.Problemf("hosts are listed more than %d times after expansion; use child groups in place of repeated ranges", maxMentions)
	}
	for i := range e.pattern.count {
		name := e.pattern.name(i)
		host := b.hosts[name]
		if host == nil {
			if len(b.Hosts) == MaxHosts {
				return e.at.Problemf("%v", errTooManyHosts)
			}
			host = &Host{Name: name, vault: b.vault, inFolder: b.parts != nil}
			b.hosts[name], b.Hosts = host, append(b.Hosts, host)
		}
		host.entries, e.hosts = append(host.entries, e), append(e.hosts, host)
		b.enrol(g, host)
	}
	b.entries = append(b.entries, e)
	return nil
}

func (b *builder) enrol(g *Group, host *Host) {
	if m := (membership{g, host}); !b.member[m] {
		b.member[m] = true
		g.members, host.groups = append(g.members, host), append(host.groups, g)
	}
}

func (b *builder) finish() (*Inventory, error) {
	top, rest := b.groups[all], b.groups[ungrouped]
	for _, g := range b.Groups {
		if g != top && len(g.parents) == 0 {
			b.adopt(top, g)
		}
	}
	heights := map[*Group]int{}
	for _, g := range b.Groups {
		if err := b.measure(g, heights, 0); err != nil {
			return nil, err
		}
	}
	// A parent is taller than its children, so its depth is final when its turn comes.
	byHeight := slices.SortedFunc(slices.Values(b.Groups), func(x, y *Group) int { return cmp.Compare(heights[y], heights[x]) })
	for _, g := range byHeight {
		for _, child := range g.children {
			child.depth = max(child.depth, g.depth+1)
		}
	}
	grouped := func(h *Host) bool {
		return slices.ContainsFunc(h.groups, func(g *Group) bool { return g != top && g != rest })
	}
	rest.members = slices.DeleteFunc(rest.members, grouped)
	for _, host := range b.Hosts {
		if grouped(host) {
			host.groups = slices.DeleteFunc(host.groups, func(g *Group) bool { return g == rest })
		} else {
			b.enrol(rest, host)
		}
	}
	return b.Inventory, nil
}

// measure records the longest chain of groups below g, and refuses a cycle.
func (b *builder) measure(g *Group, heights map[*Group]int, above int) error {
	const open = -1
	if heights[g] > 0 {
		return nil
	}
	heights[g] = open
	height := 1
	for _, child := range g.children {
		if heights[child] == open {
			return b.linkPosition(g, child).Problemf("group %s cannot be a child of %s, since it holds that group; remove one of the two mentions", child.Name, g.Name)
		}
		if above < maxDepth {
			if err := b.measure(child, heights, above+1); err != nil {
				return err
			}
		}
		if height = max(height, heights[child]+1); above+height > maxDepth || above == maxDepth {
			return b.linkPosition(g, child).Problemf("groups are nested more than %d deep; flatten them", maxDepth)
		}
	}
	heights[g] = height
	return nil
}

func (b *builder) linkPosition(parent, child *Group) Position {
	for _, l := range parent.links {
		if l.child == child {
			return b.at(l.line)
		}
	}
	return child.At
}
