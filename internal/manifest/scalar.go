package manifest

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// scalar returns a node as the string, int64 or bool that its schema asks for.
func (r *Reader) scalar(node *yaml.Node, s *Schema, f field) (any, error) {
	switch {
	case IsNull(node):
		return nil, errors.New(`no value; give one, or write "" for an empty one`)
	case node.Kind != yaml.ScalarNode:
		return nil, fmt.Errorf("%s stands where one value belongs; write one value, in quotes if it holds a colon or a bracket", describe(node))
	case s.Type == "boolean":
		return boolean(node)
	case s.Type == "integer", s.IntOrString && node.ShortTag() == "!!int":
		return r.integer(node, s, f)
	}
	if err := r.checkText(node, s, f); err != nil {
		return nil, err
	}
	return node.Value, nil
}

func boolean(node *yaml.Node) (any, error) {
	var value bool
	// Decoding also takes an unquoted yes, no, on or off, as kubectl does.
	if node.Style != 0 || node.Decode(&value) != nil {
		return nil, fmt.Errorf("%s is not true or false; write one of those, without quotes", describe(node))
	}
	return value, nil
}

func (r *Reader) integer(node *yaml.Node, s *Schema, f field) (any, error) {
	var number float64
	digits := strings.TrimLeft(node.Value, "+-")
	switch err := node.Decode(&number); {
	case err != nil || number != math.Trunc(number):
		return nil, fmt.Errorf("%s is not a whole number; write digits only, without quotes", describe(node))
	case len(digits) > 1 && digits[0] == '0' && digits[1] != '.':
		return nil, fmt.Errorf("YAML does not read %s as a decimal number; drop the leading zero", Clip(node.Value))
	case s.Minimum != nil && number < float64(*s.Minimum):
		return nil, fmt.Errorf("%s is too small; use %d or more", Clip(node.Value), *s.Minimum)
	case math.Abs(number) > math.MaxInt32 && s.Pattern == "", math.Abs(number) > 1<<53:
		return nil, fmt.Errorf("%s is too large; use a smaller number", Clip(node.Value))
	}
	if err := r.checkSyntax(f, fmt.Sprint(int64(number))); err != nil {
		return nil, err
	}
	return int64(number), nil
}

func (r *Reader) checkText(node *yaml.Node, s *Schema, f field) error {
	text, length := node.Value, utf8.RuneCountInString(node.Value)
	switch tag := node.ShortTag(); {
	case len(s.Enum) > 0 && !slices.Contains(s.Enum, text):
		if meant := nearest(text, s.Enum); meant != "" {
			return fmt.Errorf("%s is not one of %s; did you mean %s?", Quote(text), strings.Join(s.Enum, ", "), meant)
		}
		return fmt.Errorf("%s is not a known value; use %s", Quote(text), oneOf(s.Enum))
	case !strings.HasPrefix(tag, "!!") || tag == "!!binary":
		return fmt.Errorf("YAML reads %s as a tag; put the whole value in quotes", Clip(tag))
	case (tag == "!!int" || tag == "!!float" || tag == "!!bool") && len(s.Rules) == 0:
		// Where there are rules, they say better what is wanted: 30 needs a unit, not quotes.
		return fmt.Errorf("YAML reads %s as %s, and text is needed; write %s, in quotes", Clip(text), describeTag(tag), Quote(text))
	case s.Format == "date-time" && !isTime(text):
		return fmt.Errorf("%s is not a time; write it with its zone, like 2026-07-21T11:30:00Z", Quote(text))
	case length < s.MinLength:
		return errors.New("empty; give a value")
	case s.MaxLength > 0 && length > s.MaxLength:
		return fmt.Errorf("%d characters are too many; use at most %d", length, s.MaxLength)
	}
	if err := r.checkSyntax(f, text); err != nil {
		return err
	}
	if s.Pattern != "" {
		if matched, err := regexp.MatchString(s.Pattern, text); err != nil || !matched {
			return fmt.Errorf("%s has the wrong form; make it match %s", Quote(text), s.Pattern)
		}
	}
	return nil
}

func isTime(text string) bool {
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}

func describeTag(tag string) string {
	if tag == "!!bool" {
		return "a boolean"
	}
	return "a number"
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a set of keys"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case IsNull(node):
		return "nothing"
	case node.ShortTag() == "!!str":
		return Quote(node.Value)
	}
	return Clip(node.Value)
}
