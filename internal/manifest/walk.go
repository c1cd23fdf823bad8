package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// walk checks a node against its schema and returns it as JSON would hold it. A faulty value comes
// back as nil, which a rule further up sees as present but cannot compute with, so that one fault
// is reported once.
func (d document) walk(entry pair, s *schema, f field) any {
	if d.reader.exhausted() || s.opaque {
		return nil
	}
	before := len(d.reader.problems)
	var value any
	switch s.Type {
	case "object":
		value = d.walkMapping(entry, s, f)
	case "array":
		value = d.walkList(entry, s, f)
	default:
		var err error
		if value, err = scalar(entry.value, s, f); err != nil {
			d.fail(entry.key, f, "%v", err)
		}
	}
	if value == nil || !d.checkRules(entry, s, f, value, len(d.reader.problems) > before) && s.Type != "object" {
		return nil
	}
	return value
}

func (d document) checkRules(entry pair, s *schema, f field, value any, faulty bool) bool {
	holds := true
	for _, rule := range s.Rules {
		message, err := d.reader.rules.violation(rule, value)
		if err != nil && faulty || err == nil && message == "" {
			continue
		}
		if err != nil {
			message = fmt.Sprintf("the rule %q could not be checked: %v", rule.Rule, err)
		}
		at, about := entry.key, f
		if key := strings.TrimPrefix(rule.FieldPath, "."); key != "" {
			about = f.child(key)
			if inner, found := find(entry.value, strings.Split(key, ".")...); found {
				at = inner.key
			}
		}
		if entry.value.Kind == yaml.ScalarNode {
			message = quote(entry.value.Value) + " is " + message
		}
		d.fail(at, about, "%s", message)
		holds = false
	}
	return holds
}

func (d document) walkMapping(entry pair, s *schema, f field) any {
	if entry.value.Kind != yaml.MappingNode {
		d.fail(entry.key, f, "%s stands where keys belong; write key: value, with a space after the colon", describe(entry.value))
		return nil
	}
	locate := f.child
	if s.AdditionalProperties != nil {
		locate = f.entry
	}
	entries, repeats := pairs(entry.value)
	if s.MaxProperties > 0 && len(entries) > s.MaxProperties {
		d.fail(entry.key, f, "it has %d keys; give at most %d", len(entries), s.MaxProperties)
		return nil
	}
	for _, r := range repeats {
		d.fail(r.again, locate(r.again.Value), "repeats the key of line %d; keep one", r.first.Line)
	}
	object := make(map[string]any, len(entries))
	for _, inner := range entries {
		key := inner.key.Value
		switch property := s.Properties[key]; {
		case d.reader.exhausted():
			return nil
		case s.AdditionalProperties != nil:
			if err := checkKey(f, key); err != nil {
				d.fail(inner.key, locate(key), "%v", err)
			}
			object[key] = d.walk(inner, s.AdditionalProperties, locate(key))
		case property == nil:
			meant := d.unknownKey(inner.key, s, f)
			if _, present := object[meant]; meant != "" && !present {
				object[meant] = nil
			}
		case !property.ignored && !isNull(inner.value):
			object[key] = d.walk(inner, property, locate(key))
		}
	}
	for _, key := range s.Required {
		if _, present := object[key]; !present {
			d.fail(entry.key, f.child(key), "missing; %s", howToSet(key, s.Properties[key]))
		}
	}
	return object
}

func howToSet(key string, s *schema) string {
	switch {
	case len(s.Enum) > 0:
		return "set it to " + oneOf(s.Enum)
	case len(s.Required) > 0:
		return fmt.Sprintf("add %s, with %s in it", key, strings.Join(s.Required, " and "))
	}
	return "add it"
}

// unknownKey reports a key that s lacks, and returns the one that was probably meant, if any.
func (d document) unknownKey(key *yaml.Node, s *schema, f field) string {
	known := s.keys()
	meant := nearest(key.Value, known)
	home := cmp.Or(d.top, d.reader.schema).homeOf(key.Value, "")
	switch {
	case meant != "":
		d.fail(key, f.child(key.Value), "unknown key; did you mean %s?", meant)
	case home != "":
		d.fail(key, f.child(key.Value), "unknown key here; it belongs under %s, so check the indentation", home)
	default:
		d.fail(key, f.child(key.Value), "unknown key; remove it, or use %s", oneOf(known))
	}
	return meant
}

func (s *schema) keys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Properties)), func(key string) bool { return s.Properties[key].ignored })
}

// homeOf returns the path of an object below s that takes key, looking in spec before metadata.
func (s *schema) homeOf(key, path string) string {
	if s.Items != nil {
		return s.Items.homeOf(key, path)
	}
	if property := s.Properties[key]; property != nil && !property.ignored && path != "" {
		return path
	}
	for _, name := range slices.Backward(s.keys()) {
		if home := s.Properties[name].homeOf(key, joinPath(path, name)); home != "" {
			return home
		}
	}
	return ""
}

func (d document) walkList(entry pair, s *schema, f field) any {
	items := entry.value.Content
	switch {
	case entry.value.Kind != yaml.SequenceNode:
		d.fail(entry.key, f, "%s stands where a list belongs; start each entry with \"- \", or put them in [ ]", describe(entry.value))
		return nil
	case len(items) < s.MinItems:
		d.fail(entry.key, f, "the list has %d entries; give at least %d", len(items), s.MinItems)
		return nil
	case s.MaxItems > 0 && len(items) > s.MaxItems:
		d.fail(entry.key, f, "the list has %d entries; give at most %d", len(items), s.MaxItems)
		return nil
	}
	list := make([]any, len(items))
	lines := map[string]int{}
	for i, item := range items {
		if d.reader.exhausted() {
			return nil
		}
		list[i] = d.walk(pair{item, resolve(item)}, s.Items, f.index(i))
		identity, unique := s.identity(list[i])
		if line, seen := lines[identity]; unique && seen {
			d.fail(item, f.index(i), "repeats %s of line %d; keep one", identity, line)
		} else if unique {
			lines[identity] = item.Line
		}
	}
	return list
}

// identity returns what must differ between the items of a list, and whether anything must.
func (s *schema) identity(item any) (string, bool) {
	if text, ok := item.(string); ok && s.ListType == "set" {
		return quote(text), true
	}
	object, _ := item.(map[string]any)
	var parts []string
	for _, key := range s.ListMapKeys {
		text, ok := object[key].(string)
		if !ok {
			return "", false
		}
		parts = append(parts, fmt.Sprintf("%s %q", key, text))
	}
	return strings.Join(parts, " and "), len(parts) > 0
}
