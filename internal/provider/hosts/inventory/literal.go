package inventory

import (
	"fmt"
	"strings"
)

var errTooDeep = fmt.Errorf("the value is nested more than %d deep; flatten it", maxDepth)

// readLiteral returns the Python literal that text spells, or else text itself.
func readLiteral(text string) (any, error) {
	l := literal{rest: text}
	value, ok := l.series(0)
	switch {
	case l.tooDeep:
		return nil, errTooDeep
	case !ok:
		return text, nil
	}
	return value, nil
}

type literal struct {
	rest    string
	depth   int
	tooDeep bool
}

// peek returns the next byte that means anything, or 0 at the end.
func (l *literal) peek() byte {
	if l.rest = strings.TrimLeft(l.rest, " \t"); l.rest == "" || l.rest[0] == '#' {
		return 0
	}
	return l.rest[0]
}

func (l *literal) take(c byte) bool {
	if l.peek() != c {
		return false
	}
	if c != 0 {
		l.rest = l.rest[1:]
	}
	return true
}

// series reads up to closer. Commas make a list; one value without any is itself, unless in brackets.
func (l *literal) series(closer byte) (any, bool) {
	items, isList := []any{}, closer == ']'
	for !l.take(closer) {
		item, ok := l.value()
		if !ok {
			return nil, false
		}
		if items = append(items, item); l.take(',') {
			isList = true
		} else if l.peek() != closer {
			return nil, false
		}
	}
	if len(items) == 1 && !isList {
		return items[0], true
	}
	return items, len(items) > 0 || closer != 0
}

func (l *literal) value() (any, bool) {
	l.depth++
	defer func() { l.depth-- }()
	if l.depth > maxDepth {
		l.tooDeep = true
		return nil, false
	}
	switch c := l.peek(); {
	case l.take('['):
		return l.series(']')
	case l.take('('):
		return l.series(')')
	case l.take('{'):
		return l.dictionary()
	case c == '-' || c == '+' || c == '.' || '0' <= c && c <= '9':
		return l.number()
	}
	for _, constant := range []struct {
		name  string
		value any
	}{{"True", true}, {"False", false}, {"None", nil}} {
		if rest, found := strings.CutPrefix(l.rest, constant.name); found {
			l.rest = rest
			return constant.value, true
		}
	}
	return l.text()
}

// dictionary refuses a set, which JSON cannot hold: it stays text.
func (l *literal) dictionary() (any, bool) {
	entries := map[string]any{}
	for !l.take('}') {
		key, ok := l.value()
		if !ok || !l.take(':') {
			return nil, false
		}
		name, ok := keyText(key)
		if !ok {
			return nil, false
		}
		if entries[name], ok = l.value(); !ok || !l.take(',') && l.peek() != '}' {
			return nil, false
		}
	}
	return entries, true
}
