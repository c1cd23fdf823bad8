package inventory

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	iniHeader = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	iniChild  = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)
)

type iniReader struct {
	*builder
	current *Group
	section section
	// declared holds the groups that have a section of hosts or of children.
	declared map[string]bool
	// early holds the mentions of children that come before their own section.
	early map[string][]earlyChild
}

type earlyChild struct {
	parent *Group
	at     place
}

func parseINI(s source, vault *Vault) (*Inventory, error) {
	b := newBuilder(s, vault)
	if err := b.readINI(s); err != nil {
		return nil, err
	}
	return b.finish()
}

func (b *builder) readINI(s source) error {
	r := &iniReader{builder: b, current: b.groups[ungrouped], section: hostsSection, declared: map[string]bool{}, early: map[string][]earlyChild{}}
	for name := range b.groups {
		r.declared[name] = true
	}
	number := 0
	for line := range splitLines(s.text) {
		number++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if err := r.read(line, number); err != nil {
			return err
		}
		if err := r.checkSize(number); err != nil {
			return err
		}
	}
	// Read alone, a folder's file lacks the groups of those before it.
	if alone := s.partOf != "" && b.parts == nil; alone {
		for _, name := range slices.Sorted(maps.Keys(r.early)) {
			r.linkEarly(r.group(name, 0))
		}
	} else if problem := r.firstUndeclared(); problem != nil {
		return problem
	}
	return nil
}

func (r *iniReader) read(line string, number int) error {
	if line[0] == '[' {
		if header := iniHeader.FindStringSubmatch(line); header != nil {
			return r.begin(header[1], section(header[2]), number)
		}
		if strings.HasSuffix(line, "]") {
			return r.at(number).Problemf("this is no valid section header; write [group], [group:vars] or [group:children], without spaces. An IPv6 address takes brackets only before a port")
		}
	}
	if r.section == varsSection {
		return r.readVar(line, number)
	}
	// A section's place is its last line, after which a rewrite adds more.
	if n := len(r.current.places); n > 0 {
		r.current.places[n-1].line = number
	}
	if r.section == childrenSection {
		return r.readChild(line, number)
	}
	return r.readHost(line, number)
}

func (r *iniReader) begin(name string, kind section, number int) error {
	switch kind {
	case wholeGroup:
		kind = hostsSection
	case hostsSection, childrenSection, varsSection:
	default:
		return r.at(number).Problemf("section [%s:%s] has an unknown suffix; use :vars, :children or none", name, kind)
	}
	r.current, r.section = r.group(name, number), kind
	if kind == varsSection {
		return nil
	}
	if !r.declared[name] {
		r.declared[name], r.current.At = true, r.at(number)
	}
	r.current.places = append(r.current.places, place{section: kind, line: number})
	r.linkEarly(r.current)
	return nil
}

func (r *iniReader) linkEarly(child *Group) {
	for _, mention := range r.early[child.Name] {
		r.addChild(mention.parent, child, mention.at)
	}
	delete(r.early, child.Name)
}

func (r *iniReader) readVar(line string, number int) error {
	name, text, found := strings.Cut(line, "=")
	if !found {
		return r.at(number).Problemf("[%s:vars] takes name=value lines, and a value cannot go on in the next line; add the =, or join the lines", r.current.Name)
	}
	v, err := r.variable(strings.TrimSpace(name), strings.TrimSpace(text), number)
	if err != nil {
		return err
	}
	return r.setGroupVar(r.current, v)
}

func (r *iniReader) readChild(line string, number int) error {
	match := iniChild.FindStringSubmatch(line)
	if match == nil {
		return r.at(number).Problemf("[%s:children] takes one group name a line; list hosts under [%[1]s]", r.current.Name)
	}
	at := place{section: childrenSection, line: number}
	if child := r.groups[match[1]]; child != nil {
		r.addChild(r.current, child, at)
	} else {
		r.early[match[1]] = append(r.early[match[1]], earlyChild{r.current, at})
	}
	return nil
}

func (r *iniReader) readHost(line string, number int) error {
	words, err := splitWords(line)
	if err != nil {
		return r.at(number).Problemf("%v", err)
	}
	name := words[0].text
	if strings.HasSuffix(name, ":") || name == "---" {
		return r.at(number).Problemf("a host's name cannot end in a colon; give the port, or if this is YAML, check the lines above")
	}
	if isSealed(name) {
		return r.at(number).Problemf("an encrypted file must begin with this line; remove those above it")
	}
	var vars layer
	for i, w := range words[1:] {
		key, text, found := strings.Cut(w.text, "=")
		if !found {
			return r.at(number).Problemf("word %d of the line is not name=value; put a value with spaces in quotes, and start a comment with #", i+2)
		}
		if vars == nil {
			vars = make(layer, len(words)-1)
		}
		if vars[key], err = r.variable(key, text, number); err != nil {
			return err
		}
	}
	return r.addEntry(r.current, name, vars, place{section: hostsSection, line: number})
}

func (r *iniReader) variable(name, text string, number int) (Variable, error) {
	value, err := readLiteral(text)
	if err != nil {
		return Variable{}, r.at(number).Problemf("%s: %v", name, err)
	}
	return Variable{Name: name, At: r.at(number), value: value, secret: r.source.seal != nil}, nil
}

func (r *iniReader) firstUndeclared() (first *Problem) {
	consider := func(p *Problem) {
		if first == nil || p.Line < first.Line {
			first = p
		}
	}
	for name, mentions := range r.early {
		consider(r.at(mentions[0].at.line).Problemf("[%s:children] lists %s, which has no section; add [%[2]s], which may stay empty, or remove this line", mentions[0].parent.Name, name))
	}
	for _, g := range r.Groups {
		if !r.declared[g.Name] {
			consider(g.At.Problemf("[%s:vars] is for a group that has no section; add [%[1]s], or check the spelling", g.Name))
		}
	}
	return first
}
