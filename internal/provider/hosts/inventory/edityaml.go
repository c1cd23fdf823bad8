package inventory

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"poolwright.dev/poolwright/internal/manifest"
)

type yamlEditor struct{ *draft }

const yamlStep = 2

var errNoOwnLine = errors.New("it does not stand on a line of its own, as in block-style YAML")

// extent returns the lines of a key and its value.
func (e yamlEditor) extent(at place) (first, last int, err error) {
	if at.inFlow || e.afterKey(at) < 0 {
		return 0, 0, errNoOwnLine
	}
	last = at.line
	for n := last + 1; n <= e.last(); n++ {
		text, depth := strings.TrimSpace(e.lines[n]), indentOf(e.lines[n])-(at.key.Column-1)
		switch {
		case text == "":
		case depth > 0 || depth == 0 && at.value.Kind == yaml.SequenceNode && strings.HasPrefix(text+" ", "- "):
			last = n
		case text[0] != '#':
			return at.line, last, nil
		}
	}
	return at.line, last, nil
}

// afterKey returns the offset of the colon that ends a key, or -1 unless the key begins its line.
func (e yamlEditor) afterKey(at place) int {
	if at.line > e.last() || indentOf(e.lines[at.line]) != at.key.Column-1 {
		return -1
	}
	line := e.lines[at.line]
	for _, quote := range []string{"", `"`, "'"} {
		rest, found := strings.CutPrefix(line[indentOf(line):], quote+at.key.Value+quote)
		if rest = strings.TrimLeft(rest, " "); found && strings.HasPrefix(rest, ":") {
			return len(line) - len(rest)
		}
	}
	return -1
}

// isFolded reports whether a value is written in a way that leaves no room for lines below its key.
func isFolded(value *yaml.Node) bool {
	return isFlow(value) || value.Kind == yaml.ScalarNode && (value.Value != "" || value.Style != 0)
}

// unfold writes the outermost of a group's braces and bare names as lines.
func (e yamlEditor) unfold(g *Group, also func(*entry) bool) {
	places := slices.Clone(g.places)
	for _, host := range g.members {
		for _, mention := range host.entries {
			if mention.group == g && also(mention) {
				places = append(places, mention.place)
			}
		}
	}
	for _, at := range places {
		first, last, err := e.extent(at)
		if err != nil || at.section == varsSection || !isFolded(at.value) || at.value.Line < first || at.value.Anchor != "" {
			continue
		}
		lines := []string{e.lines[first][:e.afterKey(at)+1] + strings.TrimRight(" "+at.key.LineComment+at.value.LineComment, " ")}
		indent := strings.Repeat(" ", at.key.Column-1+yamlStep)
		if at.value.Kind == yaml.ScalarNode && !manifest.IsNull(at.value) && at.value.Value != "" {
			lines = append(lines, indent+yamlKey(at.value.Value)+":")
		}
		for _, p := range pairs(at.value) {
			line := indent + oneLine(p.key) + ":"
			if !manifest.IsNull(p.value) {
				line += " " + oneLine(p.value)
			}
			lines = append(lines, line)
		}
		e.replace(first, last, lines)
	}
}

// oneLine writes a node of a flow mapping again, in its own order and spelling.
func oneLine(node *yaml.Node) string {
	var parts []string
	for _, child := range node.Content {
		parts = append(parts, oneLine(child))
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return "*" + node.Value
	case node.Kind == yaml.SequenceNode:
		return "[" + strings.Join(parts, ", ") + "]"
	case node.Kind == yaml.MappingNode:
		var entries []string
		for entry := range slices.Chunk(parts, 2) {
			entries = append(entries, entry[0]+": "+entry[1])
		}
		return "{" + strings.Join(entries, ", ") + "}"
	case manifest.IsNull(node):
		return "null"
	case node.Style&yaml.TaggedStyle != 0:
		return node.Tag + " " + strconv.Quote(node.Value)
	case node.Style != 0:
		return strconv.Quote(node.Value)
	}
	return node.Value
}

func (e yamlEditor) declare(name string, beside *Group) error {
	for _, at := range beside.places {
		if at.section != wholeGroup {
			continue
		}
		_, last, err := e.extent(at)
		if err != nil {
			return err
		}
		e.addAfter(last, strings.Repeat(" ", at.key.Column-1)+yamlKey(name)+":")
	}
	return nil
}

func (e yamlEditor) open(g *Group, kind section) error {
	for _, at := range g.places {
		if _, _, err := e.extent(at); err == nil && at.section == wholeGroup {
			e.addAfter(at.line, strings.Repeat(" ", innerIndent(at))+string(kind)+":")
			return nil
		}
	}
	return errNoOwnLine
}

func innerIndent(at place) int {
	if len(at.value.Content) > 0 {
		return at.value.Content[0].Column - 1
	}
	return at.key.Column - 1 + yamlStep
}

func (e yamlEditor) respell(at *entry, pattern string, pins []Variable) []string {
	first, last, _ := e.extent(at.place) // The caller has checked it.
	head := e.lines[first]
	if pattern != at.pattern.text {
		head = head[:indentOf(head)] + yamlKey(pattern) + head[e.afterKey(at.place):]
	}
	lines, overridden := []string{head}, map[int]bool{}
	for _, v := range pins {
		if old := field(at.value, v.Name); old.key != nil {
			from, to, err := e.extent(placeOf(varsSection, old, false))
			for n := from; err == nil && n <= to; n++ {
				overridden[n] = true
			}
		}
	}
	for n := first + 1; n <= last; n++ {
		if !overridden[n] {
			lines = append(lines, e.lines[n])
		}
	}
	for _, v := range pins {
		lines = append(lines, strings.Repeat(" ", innerIndent(at.place))+yamlKey(v.Name)+": "+spell(v.value, yamlScalar))
	}
	return lines
}

func (e yamlEditor) add(to, from place, lines []string) {
	_, last, _ := e.extent(to) // The caller has checked it.
	e.addAfter(last, shift(lines, innerIndent(to)-(from.key.Column-1))...)
}

// isBare is always true, since a second key of one name would hide the first. What the entry sets is
// then pinned on the host's other entry.
func (e yamlEditor) isBare(*entry) bool { return true }
