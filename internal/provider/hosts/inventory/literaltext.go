package inventory

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// text reads Python strings, which join when they stand side by side.
func (l *literal) text() (any, bool) {
	var joined strings.Builder
	var wasBytes bool
	for count := 0; ; count++ {
		l.peek()
		quote := strings.IndexAny(l.rest[:min(len(l.rest), 3)], `'"`)
		prefix := strings.ToLower(l.rest[:max(quote, 0)])
		if quote < 0 || !slices.Contains([]string{"", "r", "u", "b", "br", "rb"}, prefix) {
			return joined.String(), count > 0
		}
		isBytes := strings.Contains(prefix, "b")
		l.rest = l.rest[quote:]
		if count > 0 && isBytes != wasBytes || !l.quoted(&joined, strings.Contains(prefix, "r"), isBytes) {
			return nil, false
		}
		wasBytes = isBytes
	}
}

func (l *literal) quoted(out *strings.Builder, raw, isBytes bool) bool {
	fence := l.rest[:1]
	if triple := strings.Repeat(fence, 3); strings.HasPrefix(l.rest, triple) {
		fence = triple
	}
	for l.rest = l.rest[len(fence):]; !strings.HasPrefix(l.rest, fence); {
		switch {
		case l.rest == "" || l.rest == `\` || isBytes && l.rest[0] >= utf8.RuneSelf:
			return false
		case l.rest[0] != '\\':
			out.WriteByte(l.rest[0])
			l.rest = l.rest[1:]
		case raw:
			out.WriteString(l.rest[:2])
			l.rest = l.rest[2:]
		case !l.escape(out, isBytes):
			return false
		}
	}
	l.rest = l.rest[len(fence):]
	return true
}

func (l *literal) escape(out *strings.Builder, isBytes bool) bool {
	kind, after := l.rest[1], l.rest[2:]
	var digits string
	base := 16
	switch simple, width := strings.IndexByte(`\'"abfnrtv`, kind), map[byte]int{'x': 2, 'u': 4, 'U': 8}[kind]; {
	case simple >= 0:
		out.WriteByte("\\'\"\a\b\f\n\r\t\v"[simple])
		l.rest = after
		return true
	case '0' <= kind && kind <= '7':
		head := l.rest[1:min(len(l.rest), 4)]
		digits, base = head[:len(head)-len(strings.TrimLeft(head, "01234567"))], 8
		l.rest = l.rest[1+len(digits):]
	case width == 2 || width > 0 && !isBytes:
		if len(after) < width {
			return false
		}
		digits, l.rest = after[:width], after[width:]
	default:
		// Python keeps the backslash of an escape that it does not know. \N{name} needs its tables.
		out.WriteByte('\\')
		l.rest = l.rest[1:]
		return kind != 'N' || isBytes
	}
	code, err := strconv.ParseUint(digits, base, 32)
	if isBytes {
		out.WriteByte(byte(code))
	} else {
		out.WriteRune(rune(code))
	}
	return err == nil && code <= utf8.MaxRune
}
