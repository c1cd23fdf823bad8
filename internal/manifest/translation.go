package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// translation builds a Pool out of the nodes of another tool's object. They keep their lines, so
// the Pool's own rules report faults where the user can mend them.
type translation struct {
	from document
	to   *yaml.Node
	// taken holds the values that the Pool accounts for.
	taken map[*yaml.Node]bool
	// origins holds the object's own field for each of the Pool's.
	origins map[string]string
}

func translate(from document) *translation {
	return &translation{from, &yaml.Node{Kind: yaml.MappingNode, Line: from.root.Line}, map[*yaml.Node]bool{}, map[string]string{}}
}

// take returns the entry at a dotted path, unless it is missing or null, and counts it as accounted for.
func (t *translation) take(path string) (pair, bool) {
	entry, found := find(t.from.root, strings.Split(path, ".")...)
	if !found || isNull(entry.value) {
		return entry, false
	}
	t.taken[entry.value] = true
	return entry, true
}

func (t *translation) text(path string) string { return t.from.text(strings.Split(path, ".")...) }

// move carries a value over, and reports whether there was one.
func (t *translation) move(from, to string) bool {
	entry, found := t.take(from)
	t.origins[to] = from
	if found = found && (entry.value.Kind != yaml.ScalarNode || entry.value.Value != ""); found {
		t.put(to, entry.key.Line, entry.value)
	}
	return found
}

func (t *translation) put(path string, line int, value *yaml.Node) {
	parent, keys := t.to, strings.Split(path, ".")
	for _, key := range keys[:len(keys)-1] {
		entry, found := find(parent, key)
		if !found {
			entry.value = &yaml.Node{Kind: yaml.MappingNode, Line: line}
			parent.Content = append(parent.Content, textNode(key, line), entry.value)
		}
		parent = entry.value
	}
	parent.Content = append(parent.Content, textNode(keys[len(keys)-1], line), value)
}

// read takes the Pool into the set, and reports each of its faults under the object's own field.
func (t *translation) read(keep func(Problem) bool) {
	r, doc := t.from.reader, t.from
	first := len(r.problems)
	doc.root, doc.top = t.to, nil
	r.pool(doc)
	if r.set.converted == nil {
		r.set.converted = map[string]*translation{}
	}
	r.set.converted[doc.text("metadata", "name")] = t
	r.problems = append(r.problems[:first], slices.DeleteFunc(r.problems[first:], func(p Problem) bool { return !keep(p) })...)
	for i := first; i < len(r.problems); i++ {
		r.problems[i].Field = t.origin(r.problems[i].Field)
	}
}

func (t *translation) origin(path string) string {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if origin, known := t.origins[path[:end]]; known {
			return origin + path[end:]
		}
	}
	return path
}

func textNode(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
}

// omitted returns the places below an entry that say something which the Pool does not.
func (t *translation) omitted(entry pair, f field) (omissions Problems) {
	if t.taken[entry.value] || isBlank(entry.value) {
		return nil
	}
	entries, repeats := pairs(entry.value)
	for _, r := range repeats {
		t.from.fail(r.again, f.child(r.again.Value), "repeats the key of line %d; keep one", r.first.Line)
	}
	if entry.value.Kind != yaml.MappingNode {
		return Problems{{Position: t.from.position(entry.key), Field: f.path}}
	}
	for _, inner := range entries {
		omissions = append(omissions, t.omitted(inner, f.child(inner.key.Value))...)
	}
	return omissions
}

// isBlank reports whether a value is one that Go programs print for a field that is not set.
func isBlank(node *yaml.Node) bool {
	if node.Kind != yaml.ScalarNode {
		return len(node.Content) == 0
	}
	return isNull(node) || slices.Contains([]string{"", "0", "0s", "false"}, node.Value)
}
