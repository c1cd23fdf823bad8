package inventory

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// NewNode is a node to add to the installer's file.
type NewNode struct {
	ConnectTo string
	Labels    map[string]string
}

// Add returns the file with more nodes at the end of its list.
func (c *Installer) Add(nodes []NewNode) (*Installer, *Rewrite, error) {
	d := newDraft(c.doc.source.text)
	list, isBare := field(c.deployment, "hosts"), false
	if list.key == nil {
		list, isBare = field(c.deployment, "nodes"), true
	}
	if list.key == nil || isFlow(list.value) || len(list.value.Content) == 0 {
		return nil, nil, c.uneditable()
	}
	_, last, err := yamlEditor{d}.extent(placeOf(hostsSection, list, false))
	if err != nil {
		return nil, nil, c.uneditable()
	}
	for _, node := range nodes {
		if isBare && len(node.Labels) > 0 {
			return nil, nil, c.doc.at(list.key).Problemf("this early format has no place for labels; add the host without them")
		}
		d.addAfter(last, shift(c.linesOf(node, isBare), list.value.Column-1)...)
	}
	return c.revise(d, len(c.hosts)+len(nodes))
}

func (c *Installer) linesOf(node NewNode, isBare bool) []string {
	lines := []string{"- connect_to: " + yamlKey(node.ConnectTo), "  node: true"}
	switch {
	case isBare:
		return []string{"- " + yamlKey(node.ConnectTo)}
	case c.isV2:
		lines = append(lines[:1], "  roles:", "  - node")
	}
	if len(node.Labels) > 0 {
		labels := map[string]any{}
		for key, value := range node.Labels {
			labels[key] = value
		}
		lines = append(lines, "  node_labels: "+yamlScalar(spell(labels, pythonScalar)))
	}
	return lines
}

// Remove returns the file without some hosts.
func (c *Installer) Remove(names ...string) (*Rewrite, error) {
	d, left := newDraft(c.doc.source.text), len(c.hosts)
	for _, host := range c.hosts {
		if !slices.Contains(names, host.name) {
			continue
		}
		first := host.node.Line
		if first > d.last() || host.node.Style&yaml.FlowStyle == 0 && !strings.HasPrefix(strings.TrimSpace(d.lines[first]), "- ") {
			return nil, c.uneditable()
		}
		last := first
		for n := first + 1; n <= d.last() && (strings.TrimSpace(d.lines[n]) == "" || indentOf(d.lines[n]) > indentOf(d.lines[first])); n++ {
			if strings.TrimSpace(d.lines[n]) != "" {
				last = n
			}
		}
		d.replace(first, last, nil)
		left--
	}
	_, rewrite, err := c.revise(d, left)
	return rewrite, err
}

func (c *Installer) revise(d *draft, wantHosts int) (*Installer, *Rewrite, error) {
	rewrite, err := c.doc.source.rewrite(d.String())
	if err != nil {
		return nil, nil, err
	}
	s := c.doc.source
	s.text, s.stored = d.String(), rewrite.after
	next, err := parseInstaller(s, c.vault)
	if err != nil || len(next.hosts) != wantHosts {
		return nil, nil, c.uneditable()
	}
	return next, rewrite, nil
}

func (c *Installer) uneditable() *Problem {
	return Position{File: c.doc.source.file}.Problemf("the list of hosts is not one item below another, so it cannot be edited; edit it by hand")
}
