// Package report is everything that Poolwright shows to a person or a script: tables, plans,
// questions and progress.
package report

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// Clean makes text from a cluster, a provider or a command safe to show on one line of a terminal.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, ansi.Strip(text))
}

// Count returns a number with its noun, as in "1 node" and "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Names lists the first few names and counts the rest.
func Names(names []string) string {
	const most = 8
	if len(names) > most+1 {
		return fmt.Sprintf("%s and %d more", Clean(strings.Join(names[:most], ", ")), len(names)-most)
	}
	return Clean(strings.Join(names, ", "))
}

// Moment returns a time as people read it, with its zone.
func Moment(t time.Time) string { return t.Format("Mon 2 Jan 2006 15:04:05 MST") }

// Duration returns a span in its two largest units, as in 45s, 3m05s and 2h10m.
func Duration(d time.Duration) string {
	seconds := int(max(d, 0) / time.Second)
	switch {
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
}

// Style paints text for a terminal. The zero Style leaves text as it is.
type Style struct{ Color bool }

func (s Style) paint(style lipgloss.Style, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return style.Render(text)
}

// plain is the base of every style. The basic colours follow the terminal's own theme, so there is no need to ask for its background.
var plain = lipgloss.NewStyle()

// Bold marks a heading.
func (s Style) Bold(text string) string { return s.paint(plain.Bold(true), text) }

// Faint marks what matters least.
func (s Style) Faint(text string) string { return s.paint(plain.Faint(true), text) }

// Good marks what is added or done.
func (s Style) Good(text string) string { return s.paint(plain.Foreground(lipgloss.Green), text) }

// Notice marks what changes or needs a look.
func (s Style) Notice(text string) string { return s.paint(plain.Foreground(lipgloss.Yellow), text) }

// Bad marks what is removed, failed or blocked.
func (s Style) Bad(text string) string { return s.paint(plain.Foreground(lipgloss.Red), text) }
