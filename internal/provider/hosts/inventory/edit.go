package inventory

import (
	"slices"
)

// editor knows how one format spells an inventory's parts.
type editor interface {
	// unfold gives a group's lists, and the entries that also picks, lines of their own, one level a call.
	unfold(g *Group, also func(*entry) bool)
	// declare adds an empty group with the parents of another.
	declare(name string, beside *Group) error
	// open gives a group an empty list of hosts or of children.
	open(g *Group, kind section) error
	extent(at place) (first, last int, err error)
	// respell returns an entry's lines under another pattern, with some variables set.
	respell(at *entry, pattern string, pins []Variable) []string
	// add puts lines that stood at from at the end of the list to.
	add(to, from place, lines []string)
	// isBare reports whether an entry need not follow a host that is in the other group already.
	isBare(at *entry) bool
}

// revise applies one round of edits, and reads the result. It returns inv itself if there are none.
func (inv *Inventory) revise(edit func(editor, *draft) error) (*Inventory, error) {
	d := newDraft(inv.source.text)
	var e editor = iniEditor{d}
	read := parseINI
	if inv.isYAML {
		e, read = yamlEditor{d}, parseYAML
	}
	if err := edit(e, d); err != nil || !d.changed() {
		return inv, err
	}
	s := inv.source
	s.text = d.String()
	next, err := read(s, inv.vault)
	if err != nil {
		return nil, errTangled
	}
	return next, next.readVarFiles()
}

// unfolded returns the inventory with some groups written out in lines.
func (inv *Inventory) unfolded(groups map[string]bool, also func(*entry) bool) (*Inventory, error) {
	// Braces may hold a group, its hosts, and a host's variables.
	for range 3 {
		next, err := inv.revise(func(e editor, _ *draft) error {
			for _, g := range inv.Groups {
				if groups[g.Name] {
					e.unfold(g, also)
				}
			}
			return nil
		})
		if err != nil || next == inv {
			return next, err
		}
		inv = next
	}
	return inv, nil
}

func noEntry(*entry) bool { return false }

// list returns the last of a group's lists of one kind that can take more lines.
func list(e editor, g *Group, kind section) (place, bool) {
	for _, at := range slices.Backward(g.places) {
		if _, _, err := e.extent(at); err == nil && at.section == kind {
			return at, true
		}
	}
	return place{}, false
}

// run is a stretch of an entry's hosts that share a fate.
type run[Fate comparable] struct {
	first, end int
	fate       Fate
}

func runs[Fate comparable](at *entry, fateOf func(*Host) Fate) []run[Fate] {
	var found []run[Fate]
	for i, host := range at.hosts {
		if fate, n := fateOf(host), len(found); n > 0 && found[n-1].fate == fate {
			found[n-1].end++
		} else {
			found = append(found, run[Fate]{i, i + 1, fate})
		}
	}
	return found
}

// recast replaces each entry that holds a touched host by the lines that spell gives for its runs.
// A host of the zero fate is untouched, and stays as it is.
func recast[Fate comparable](inv *Inventory, e editor, d *draft, fateOf func(*entry, *Host) Fate, spell func(*entry, run[Fate]) []string) error {
	var untouched Fate
	for _, at := range inv.entries {
		parts := runs(at, func(h *Host) Fate { return fateOf(at, h) })
		if !slices.ContainsFunc(parts, func(r run[Fate]) bool { return r.fate != untouched }) {
			continue
		}
		first, last, err := e.extent(at.place)
		if err != nil {
			return at.at.Problemf("%s cannot be edited, as %v; edit it by hand", at.pattern.text, err)
		}
		var lines []string
		for _, part := range parts {
			if part.fate == untouched {
				lines = append(lines, respellRun(e, at, part.first, part.end, true, nil)...)
			} else {
				lines = append(lines, spell(at, part)...)
			}
		}
		d.replace(first, last, lines)
	}
	return nil
}

func respellRun(e editor, at *entry, first, end int, withPort bool, pins []Variable) (lines []string) {
	// In YAML, a second key of one name would hide the first.
	taken := func(text string) bool {
		return at.key != nil && slices.ContainsFunc(at.hosts[first:end], func(h *Host) bool {
			return slices.ContainsFunc(h.entries, func(other *entry) bool {
				return other != at && other.group == at.group && (other.pattern.text == text || len(other.pattern.ranges) > 0)
			})
		})
	}
	for _, text := range at.pattern.cover(first, end, withPort, taken) {
		lines = append(lines, e.respell(at, text, pins)...)
	}
	return lines
}
