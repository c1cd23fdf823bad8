package inventory

import (
	"cmp"
	"iter"
	"strings"
	"unicode/utf8"
)

// lineBreaks are those of Python's splitlines, which include YAML's.
const lineBreaks = "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029"

// splitLines yields each line with its ending, which the last may lack.
func splitLines(text string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for text != "" {
			end, width := len(text), 0
			if i := strings.IndexFunc(text, isLineBreak); i >= 0 {
				end = i
				if _, width = utf8.DecodeRuneInString(text[i:]); strings.HasPrefix(text[i:], "\r\n") {
					width++
				}
			}
			if !yield(text[:end], text[end:end+width]) {
				return
			}
			text = text[end+width:]
		}
	}
}

func isLineBreak(r rune) bool { return (r < ' ' || r > '~') && strings.ContainsRune(lineBreaks, r) }

// draft collects edits to a text by line number, and leaves every other byte as it is.
type draft struct {
	// lines and endings have a blank entry 0, so that they count from 1.
	lines, endings []string
	replaced       map[int][]string
	added          map[int][]string
}

func newDraft(text string) *draft {
	d := &draft{lines: []string{""}, endings: []string{""}, replaced: map[int][]string{}, added: map[int][]string{}}
	for line, ending := range splitLines(text) {
		d.lines, d.endings = append(d.lines, line), append(d.endings, ending)
	}
	return d
}

func (d *draft) last() int { return len(d.lines) - 1 }

func (d *draft) changed() bool { return len(d.replaced)+len(d.added) > 0 }

func (d *draft) replace(first, last int, lines []string) {
	for n := first; n <= last; n++ {
		d.replaced[n] = nil
	}
	d.replaced[first] = lines
}

func (d *draft) addAfter(line int, lines ...string) { d.added[line] = append(d.added[line], lines...) }

func (d *draft) String() string {
	var text strings.Builder
	usual, ending := "\n", ""
	for n := 1; n <= d.last(); n++ {
		if e := d.endings[n]; e != "" && strings.Trim(e, "\r\n") == "" {
			usual = e
		}
		lines, isReplaced := d.replaced[n]
		if !isReplaced {
			text.WriteString(ending + d.lines[n])
			ending = cmp.Or(d.endings[n], usual)
		}
		for _, line := range append(lines, d.added[n]...) {
			text.WriteString(ending + line)
			ending = usual
		}
	}
	if d.endings[d.last()] != "" {
		text.WriteString(ending)
	}
	return text.String()
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// shift moves lines sideways.
func shift(lines []string, by int) []string {
	shifted := make([]string, len(lines))
	for i, line := range lines {
		if line != "" {
			shifted[i] = strings.Repeat(" ", max(by, 0)) + line[min(max(-by, 0), indentOf(line)):]
		}
	}
	return shifted
}
