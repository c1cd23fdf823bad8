package manifest

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Document is one object in a file: a whole YAML document, or an item of a List.
type Document struct {
	Reader *Reader
	file   string
	Root   *yaml.Node
	// top is the schema of the whole object, if that is no Pool.
	top *Schema
}

// Fail reports a fault of the field at a path.
func (d Document) Fail(at *yaml.Node, path, format string, args ...any) {
	d.Reader.report(Problem{Position: d.position(at), Field: path, Message: fmt.Sprintf(format, args...)})
}

func (d Document) position(at *yaml.Node) Position {
	return Position{File: d.file, Line: at.Line}
}

// Text returns the scalar at a path of keys, or "" if there is none.
func (d Document) Text(keys ...string) string {
	if entry, found := Find(d.Root, keys...); found && !IsNull(entry.Value) {
		return entry.Value.Value
	}
	return ""
}

// At returns the key at the end of a path, or the last one on the way that exists.
func (d Document) At(keys ...string) *yaml.Node {
	entry, _ := Find(d.Root, keys...)
	return entry.Key
}

// Pair is one key of a mapping with its value, aliases resolved.
type Pair struct{ Key, Value *yaml.Node }

// Find returns the entry at a path of keys, or else the last one on the way.
func Find(node *yaml.Node, keys ...string) (Pair, bool) {
	last := Pair{node, node}
walk:
	for _, key := range keys {
		entries, _ := Pairs(last.Value)
		for _, entry := range entries {
			if entry.Key.Value == key {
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

// Pairs returns a mapping's entries, with those that it merges in through "<<" and does not override.
func Pairs(node *yaml.Node) (entries []Pair, repeats []repeat) {
	if node.Kind != yaml.MappingNode {
		return nil, nil
	}
	seen := make(map[string]*yaml.Node, len(node.Content)/2)
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := Resolve(node.Content[i]), Resolve(node.Content[i+1])
		if sources, ok := mergeSources(key, value); ok {
			merged = append(merged, sources...)
		} else if first := seen[key.Value]; first != nil {
			repeats = append(repeats, repeat{first, key})
		} else {
			seen[key.Value] = key
			entries = append(entries, Pair{key, value})
		}
	}
	for _, source := range merged {
		inherited, again := Pairs(Resolve(source))
		repeats = append(repeats, again...)
		for _, entry := range inherited {
			if seen[entry.Key.Value] == nil {
				seen[entry.Key.Value] = entry.Key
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
		if Resolve(source).Kind != yaml.MappingNode {
			return nil, false
		}
	}
	return sources, true
}

// Resolve follows an alias.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether a value is null.
func IsNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}
