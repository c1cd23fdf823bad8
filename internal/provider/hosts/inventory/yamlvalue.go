package inventory

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"poolwright.dev/poolwright/internal/manifest"
)

func (d *document) value(node *yaml.Node) (any, error) {
	switch node = manifest.Resolve(node); node.Kind {
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = d.value(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case yaml.MappingNode:
		vars, err := d.variables(node)
		entries := make(map[string]any, len(vars))
		for name, v := range vars {
			entries[name] = v.value
		}
		if envelope, ok := entries[vaultedKey].(string); ok && d.isJSON {
			return vaulted(envelope), err
		}
		return entries, err
	}
	return d.scalar(node)
}

func (d *document) scalar(node *yaml.Node) (any, error) {
	switch {
	case node.Style&yaml.TaggedStyle != 0:
		return d.tagged(node)
	case node.Style != 0:
		return node.Value, nil
	case d.isJSON && node.ShortTag() == "!!float" && strings.ContainsAny(node.Value, ".eE"):
		return parseFloat(node.Value), nil
	}
	return plainScalar(node.Value), nil
}

func (d *document) tagged(node *yaml.Node) (any, error) {
	switch node.Tag {
	case "!vault", "!vault-encrypted":
		return vaulted(node.Value), nil
	case "!unsafe":
		return verbatim(node.Value), nil
	case "!!str", "!!binary":
		return node.Value, nil
	case "!!float":
		return parseFloat(node.Value), nil
	case "!!int", "!!bool", "!!null", "!!timestamp":
		return plainScalar(node.Value), nil
	}
	return nil, d.at(node).Problemf("a value begins with !, which YAML reads as a tag; put it in quotes")
}

func (d *document) variables(mapping *yaml.Node) (layer, error) {
	vars := layer{}
	for _, p := range pairs(mapping) {
		key, err := d.value(p.key)
		if err != nil {
			return nil, err
		}
		name, ok := keyText(key)
		if !ok {
			return nil, d.at(p.key).Problemf(`a key is not text; if the value begins with {{, put it in quotes`)
		}
		value, err := d.value(p.value)
		if err != nil {
			return nil, err
		}
		vars[name] = Variable{Name: name, At: d.at(p.key), value: value, secret: d.source.seal != nil}
	}
	return vars, nil
}
