package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"
)

// MarkdownWriter writes a page for a pull request or a ticket. All that it is given stays text.
type MarkdownWriter struct{ io.Writer }

// blockMarker matches a first word that would begin a list or a rule.
var blockMarker = regexp.MustCompile(`^([-+=]|\d+[.)]$)`)

// asText leaves plain words as they are, and puts the rest in a code span. Escapes would not keep a host
// from taking @name for a mention, #12 for an issue, or a URL for a link.
func asText(text string) string {
	words := strings.Fields(Clean(text))
	for i, word := range words {
		if strings.ContainsAny(word, "\\`*_[]<>&|~@#$!") || strings.Contains(word, "://") || strings.Contains(word, "www.") || i == 0 && blockMarker.MatchString(word) {
			words[i] = fenced(word, 1, " ")
		}
	}
	return strings.Join(words, " ")
}

// fenced puts text between more backticks than it has in a row.
func fenced(text string, least int, gap string) string {
	fence := strings.Repeat("`", least)
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if least == 1 && fence == "`" {
		gap = ""
	}
	return fence + gap + text + gap + fence
}

// Heading writes one of a level from 1 to 6.
func (m MarkdownWriter) Heading(level int, text string) {
	fmt.Fprintf(m, "%s %s\n\n", strings.Repeat("#", level), asText(text))
}

// Paragraph writes a line of text.
func (m MarkdownWriter) Paragraph(text string) { fmt.Fprintf(m, "%s\n\n", asText(text)) }

// List writes a titled list, unless it is empty.
func (m MarkdownWriter) List(title string, items []string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(m, "**%s**\n\n", asText(title))
	for _, item := range items {
		fmt.Fprintln(m, "-", asText(item))
	}
	fmt.Fprintln(m)
}

// Table writes one, unless it has no rows.
func (m MarkdownWriter) Table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	line := func(cells []string) {
		for _, cell := range cells {
			// A table is split at a bar even within a code span, and a backslash before it would undo the escape.
			fmt.Fprintf(m, "| %s ", strings.ReplaceAll(asText(strings.ReplaceAll(cell, `\|`, `\ |`)), "|", `\|`))
		}
		fmt.Fprintln(m, "|")
	}
	line(header)
	fmt.Fprintln(m, strings.Repeat("|---", len(header))+"|")
	for _, row := range rows {
		line(row)
	}
	fmt.Fprintln(m)
}

// Code writes a block in a language such as diff.
func (m MarkdownWriter) Code(language, text string) {
	block := fenced(strings.Trim(text, "\n"), 3, "\n")
	fmt.Fprintf(m, "%s\n\n", strings.Replace(block, "\n", language+"\n", 1))
}

// Details folds up what write writes. The summary is HTML, and so must be the program's own.
func (m MarkdownWriter) Details(summary string, write func()) {
	fmt.Fprintf(m, "<details><summary>%s</summary>\n\n", summary)
	write()
	fmt.Fprint(m, "</details>\n\n")
}
