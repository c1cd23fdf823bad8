package inventory

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document is a YAML or JSON file whose size, with every alias written out, is known to be bounded.
type document struct {
	source source
	// root is nil for a file with nothing in it.
	root   *yaml.Node
	isJSON bool
}

var yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func readDocument(s source) (*document, error) {
	d := &document{source: s, isJSON: json.Valid([]byte(s.text))}
	decoder := yaml.NewDecoder(strings.NewReader(s.text))
	for {
		var node yaml.Node
		err := decoder.Decode(&node)
		switch {
		case errors.Is(err, io.EOF):
			return d, nil
		case err != nil:
			return nil, syntaxProblem(s.file, err)
		case len(node.Content) == 0 || isNull(node.Content[0]):
			continue
		case d.root != nil:
			return nil, d.at(&node).Problemf("a second YAML document begins here, and Ansible reads only one; merge them")
		}
		d.root = node.Content[0]
		if _, err := (&extents{document: d, anchors: map[*yaml.Node]extent{}}).measure(d.root, 0); err != nil {
			return nil, err
		}
	}
}

func syntaxProblem(file string, err error) *Problem {
	at, message := Position{file, 1}, err.Error()
	if match := yamlErrorLine.FindStringSubmatch(message); match != nil {
		if line, err := strconv.Atoi(match[1]); err == nil {
			at.Line = line
		}
		message = message[len(match[0]):]
	}
	if strings.HasPrefix(message, "unknown anchor") {
		// The name that it would quote may be a password that begins with *.
		message = "an alias has no anchor"
	}
	return at.Problemf("not valid YAML: %s; check the indentation and the quotes", message)
}

func (d *document) at(node *yaml.Node) Position { return Position{d.source.file, node.Line} }

type extent struct{ nodes, depth int }

type extents struct {
	*document
	anchors map[*yaml.Node]extent
	aliased int
}

func (e *extents) measure(node *yaml.Node, above int) (extent, error) {
	// A long text weighs as many nodes, as each use of it is printed.
	size := extent{nodes: 1 + len(node.Value)/64}
	if node.Kind == yaml.AliasNode {
		size = e.anchors[node.Alias]
		if e.aliased += size.nodes; size.nodes == 0 || e.aliased > maxAliased {
			return size, e.at(node).Problemf("aliases hold themselves, or repeat more than %d values; write the values out", maxAliased)
		}
	}
	if above+size.depth > maxDepth {
		return size, e.at(node).Problemf("%v", errTooDeep)
	}
	for _, child := range node.Content {
		inner, err := e.measure(child, above+1)
		if err != nil {
			return size, err
		}
		size.nodes, size.depth = size.nodes+inner.nodes, max(size.depth, inner.depth+1)
	}
	if node.Anchor != "" {
		e.anchors[node] = size
	}
	return size, nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries with << merged in. A repeated key keeps its first place and takes
// its last value.
func pairs(mapping *yaml.Node) []pair {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	var merged, own []pair
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := unalias(entry[0]), unalias(entry[1])
		switch {
		case key.ShortTag() != "!!merge":
			own = append(own, pair{key, value})
		case value.Kind == yaml.SequenceNode:
			for _, other := range slices.Backward(value.Content) {
				merged = append(merged, pairs(unalias(other))...)
			}
		default:
			merged = append(merged, pairs(value)...)
		}
	}
	var entries []pair
	index := make(map[string]int, len(own))
	for _, p := range append(merged, own...) {
		if i, repeated := index[p.key.Value]; repeated {
			entries[i] = p
			continue
		}
		index[p.key.Value], entries = len(entries), append(entries, p)
	}
	return entries
}

// field returns a mapping's entry, or the zero pair.
func field(mapping *yaml.Node, name string) pair {
	for _, p := range pairs(mapping) {
		if p.key.Value == name {
			return p
		}
	}
	return pair{}
}
