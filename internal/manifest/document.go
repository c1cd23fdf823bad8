package manifest

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// document is one object in a file: a whole YAML document, or an item of a List.
type document struct {
	reader *reader
	file   string
	root   *yaml.Node
	// top is the schema of the whole object, if that is no Pool.
	top *schema
}

func (d document) fail(at *yaml.Node, f field, format string, args ...any) {
	d.reader.report(Problem{Position: d.position(at), Field: f.path, Message: fmt.Sprintf(format, args...)})
}

func (d document) position(at *yaml.Node) Position {
	return Position{File: d.file, Line: at.Line}
}

// text returns the scalar at a path of keys, or "" if there is none.
func (d document) text(keys ...string) string {
	if entry, found := find(d.root, keys...); found && !isNull(entry.value) {
		return entry.value.Value
	}
	return ""
}

// at returns the key at the end of a path, or the last one on the way that exists.
func (d document) at(keys ...string) *yaml.Node {
	entry, _ := find(d.root, keys...)
	return entry.key
}

// pair is one key of a mapping with its value, aliases resolved.
type pair struct{ key, value *yaml.Node }

func find(node *yaml.Node, keys ...string) (pair, bool) {
	last := pair{node, node}
walk:
	for _, key := range keys {
		entries, _ := pairs(last.value)
		for _, entry := range entries {
			if entry.key.Value == key {
				last = entry
				continue walk
			}
		}
		return last, false
	}
	return last, true
}

// repeat is a key that a mapping states again.
type repeat struct{ first, again *yaml.Node }

// pairs returns a mapping's entries, with those that it merges in through "<<" and does not override.
func pairs(node *yaml.Node) (entries []pair, repeats []repeat) {
	if node.Kind != yaml.MappingNode {
		return nil, nil
	}
	seen := make(map[string]*yaml.Node, len(node.Content)/2)
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		if sources, ok := mergeSources(key, value); ok {
			merged = append(merged, sources...)
		} else if first := seen[key.Value]; first != nil {
			repeats = append(repeats, repeat{first, key})
		} else {
			seen[key.Value] = key
			entries = append(entries, pair{key, value})
		}
	}
	for _, source := range merged {
		inherited, again := pairs(resolve(source))
		repeats = append(repeats, again...)
		for _, entry := range inherited {
			if seen[entry.key.Value] == nil {
				seen[entry.key.Value] = entry.key
				entries = append(entries, entry)
			}
		}
	}
	return entries, repeats
}

func mergeSources(key, value *yaml.Node) ([]*yaml.Node, bool) {
	if key.ShortTag() != "!!merge" {
		return nil, false
	}
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if resolve(source).Kind != yaml.MappingNode {
			return nil, false
		}
	}
	return sources, true
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}
