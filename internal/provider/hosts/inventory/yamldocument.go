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

	"poolwright.dev/poolwright/internal/manifest"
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
		case len(node.Content) == 0 || manifest.IsNull(node.Content[0]):
			continue
		case d.root != nil:
			return nil, d.at(&node).Problemf("a second YAML document begins here, and Ansible reads only one; merge them")
		}
		d.root = node.Content[0]
		// A long text weighs as much as many nodes, as each use of it is printed.
		bounds := manifest.Bounds{MaxAliased: maxAliased, Weigh: func(node *yaml.Node) int { return 1 + len(node.Value)/64 }}
		if line, err := bounds.Check(d.root); errors.Is(err, manifest.ErrTooDeep) {
			return nil, Position{s.file, line}.Problemf("%v", errTooDeep)
		} else if err != nil {
			return nil, Position{s.file, line}.Problemf("aliases hold themselves, or repeat more than %d values; write the values out", maxAliased)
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

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries with << merged in. A repeated key keeps its first place and takes
// its last value.
func pairs(mapping *yaml.Node) []pair {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	var merged, own []pair
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := manifest.Resolve(entry[0]), manifest.Resolve(entry[1])
		switch {
		case key.ShortTag() != "!!merge":
			own = append(own, pair{key, value})
		case value.Kind == yaml.SequenceNode:
			for _, other := range slices.Backward(value.Content) {
				merged = append(merged, pairs(manifest.Resolve(other))...)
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
