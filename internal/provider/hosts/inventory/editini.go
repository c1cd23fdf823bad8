package inventory

import (
	"slices"
	"strings"
)

type iniEditor struct{ *draft }

func (e iniEditor) unfold(*Group, func(*entry) bool) {}

func (e iniEditor) declare(name string, beside *Group) error {
	for _, parent := range beside.parents {
		if i := slices.IndexFunc(parent.links, func(l *link) bool { return l.child == beside }); i >= 0 {
			line := e.lines[parent.links[i].line]
			e.addAfter(parent.links[i].line, line[:indentOf(line)]+name)
		}
	}
	e.addAfter(e.last(), "", "["+name+"]")
	return nil
}

func (e iniEditor) open(g *Group, kind section) error {
	header := g.Name
	if kind == childrenSection {
		header += ":" + string(kind)
	}
	e.addAfter(e.last(), "", "["+header+"]")
	return nil
}

func (e iniEditor) extent(at place) (first, last int, err error) { return at.line, at.line, nil }

func (e iniEditor) respell(at *entry, pattern string, pins []Variable) []string {
	line := e.lines[at.line]
	body := strings.TrimSpace(line)
	indent := strings.Index(line, body)
	words, _ := splitWords(body) // It has been read before.
	text := line[:indent] + quoteWord(pattern)
	if pattern == at.pattern.text {
		text = line[:indent+words[0].end]
	}
	for i, w := range words[1:] {
		name, _, _ := strings.Cut(w.text, "=")
		if !slices.ContainsFunc(pins, func(v Variable) bool { return v.Name == name }) {
			text += body[words[i].end:w.end]
		}
	}
	for _, v := range pins {
		text += " " + iniWord(v)
	}
	return []string{text + line[indent+words[len(words)-1].end:]}
}

func (e iniEditor) add(to, _ place, lines []string) { e.addAfter(to.line, lines...) }

func (e iniEditor) isBare(at *entry) bool {
	return strings.TrimSpace(e.lines[at.line]) == at.pattern.text
}
