package inventory

import (
	"go.yaml.in/yaml/v3"

	"poolwright.dev/poolwright/internal/manifest"
)

type yamlReader struct {
	*builder
	doc *document
}

func parseYAML(s source, vault *Vault) (*Inventory, error) {
	b := newBuilder(s, vault)
	b.isYAML = true
	if err := b.readYAML(s); err != nil {
		return nil, err
	}
	return b.finish()
}

func (b *builder) readYAML(s source) error {
	doc, err := readDocument(s)
	if err != nil {
		return err
	}
	r := yamlReader{b, doc}
	if doc.root == nil {
		return nil
	}
	if doc.root.Kind != yaml.MappingNode {
		return doc.at(doc.root).Problemf("a YAML inventory maps group names to their hosts, vars and children; begin with all:")
	}
	if plugin := field(doc.root, "plugin"); plugin.key != nil && plugin.value.Kind == yaml.ScalarNode && !manifest.IsNull(plugin.value) {
		return doc.at(plugin.key).Problemf("this configures a dynamic inventory, which cannot be rewritten; save its hosts with ansible-inventory --list --export --yaml")
	}
	if field(doc.root, "deployment").key != nil && field(doc.root, "version").key != nil {
		return doc.at(doc.root).Problemf("this is the quick installer's file, and no inventory; pass it with -c")
	}
	for _, p := range pairs(doc.root) {
		if !isMappingOrNull(p.value) {
			r.skip(p.key, "%s is no group, as it has no hosts, vars or children under it", p.key.Value)
		} else if _, err := r.readGroup(p, isFlow(doc.root)); err != nil {
			return err
		}
	}
	return nil
}

func isMappingOrNull(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode || manifest.IsNull(node)
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func placeOf(kind section, p pair, inFlow bool) place {
	return place{section: kind, line: p.key.Line, key: p.key, value: p.value, inFlow: inFlow}
}

func (r yamlReader) skip(at *yaml.Node, format string, args ...any) {
	r.Warnings = append(r.Warnings, r.doc.at(at).Problemf(format+"; it is skipped", args...))
}

func (r yamlReader) name(key *yaml.Node) (string, error) {
	value, err := r.doc.value(key)
	name, isText := value.(string)
	if err == nil && (!isText || name == "") {
		err = r.doc.at(key).Problemf("YAML does not read this name as text; put it in quotes")
	}
	return name, err
}

func (r yamlReader) readGroup(definition pair, inFlow bool) (*Group, error) {
	name, err := r.name(definition.key)
	if err != nil {
		return nil, err
	}
	if !isMappingOrNull(definition.value) {
		return nil, r.doc.at(definition.key).Problemf("group %s must hold hosts, vars or children, or nothing; put its hosts under hosts:", name)
	}
	g := r.group(name, definition.key.Line)
	g.places = append(g.places, placeOf(wholeGroup, definition, inFlow))
	inFlow = inFlow || isFlow(definition.value)
	for _, p := range pairs(definition.value) {
		kind := section(p.key.Value)
		if kind != hostsSection && kind != childrenSection && kind != varsSection {
			r.skip(p.key, "group %s has the key %s, which is none of hosts, vars and children", name, p.key.Value)
			continue
		}
		g.places = append(g.places, placeOf(kind, p, inFlow))
		if err := r.readSection(g, kind, p, inFlow); err != nil {
			return nil, err
		}
	}
	return g, r.checkSize(definition.key.Line)
}

func (r yamlReader) readSection(g *Group, kind section, p pair, inFlow bool) error {
	mapping := p.value
	switch {
	case mapping.Kind == yaml.SequenceNode:
		return r.doc.at(p.key).Problemf("%s of group %s is a list; write each name as a key, with a colon and no dash", kind, g.Name)
	case !isMappingOrNull(mapping):
		// A bare name stands for a mapping of that one name.
		mapping = &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: []*yaml.Node{mapping, {Kind: yaml.ScalarNode}}}
	}
	if kind == varsSection {
		vars, err := r.doc.variables(mapping)
		for _, v := range vars {
			if err == nil {
				err = r.setGroupVar(g, v)
			}
		}
		return err
	}
	for _, item := range pairs(mapping) {
		at := placeOf(kind, item, inFlow || isFlow(mapping))
		if kind == hostsSection {
			if err := r.readHost(g, at); err != nil {
				return err
			}
			continue
		}
		child, err := r.readGroup(item, at.inFlow)
		if err != nil {
			return err
		}
		r.addChild(g, child, at)
	}
	return nil
}

func (r yamlReader) readHost(g *Group, at place) error {
	name, err := r.name(at.key)
	if err != nil {
		return err
	}
	if at.value.Kind != yaml.MappingNode && !manifest.IsNull(at.value) && (at.value.Value != "" || len(at.value.Content) > 0) {
		return r.doc.at(at.key).Problemf("host %s must hold variables, or nothing; write them as name: value on the lines below", name)
	}
	vars, err := r.doc.variables(at.value)
	if err != nil {
		return err
	}
	return r.addEntry(g, name, vars, at)
}
