package report

import (
	"bytes"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"pgregory.net/rapid"
)

func TestMarkdownShowsAnyTextAsItIs(t *testing.T) {
	pieces := strings.Fields("a 1. 2) - + = # > ` `` ``` ~~ ~~~ * _ [a](b) ![ <b> </details> &amp; | \\ @all #12 http://a.example www.a.example a@b.example --- :-:")
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM))
	spans, tags := regexp.MustCompile(`</?code>`), regexp.MustCompile(`<[^>]*>`)
	// A backslash before a bar gains a space.
	plain := strings.NewReplacer(" ", "", "\n", "").Replace
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(append(pieces, " ", " ", " ", "\n")), 0, 6).Draw(t, "text"), "") + "z"
		var source, page bytes.Buffer
		m := MarkdownWriter{&source}
		m.Heading(2, text)
		m.Paragraph(text)
		m.List("L", []string{text})
		m.Table([]string{"A", "B"}, [][]string{{text, "b"}})
		if err := renderer.Convert(source.Bytes(), &page); err != nil {
			t.Fatal(err)
		}
		got := spans.ReplaceAllString(page.String(), "")
		const want = "<h2></h2><p></p><p><strong></strong></p><ul><li></li></ul><table><thead><tr><th></th><th></th></tr></thead><tbody><tr><td></td><td></td></tr></tbody></table>"
		shown := Clean(text)
		if strings.Join(tags.FindAllString(got, -1), "") != want || plain(html.UnescapeString(tags.ReplaceAllString(got, ""))) != plain(shown+shown+"L"+shown+"AB"+shown+"b") {
			t.Fatalf("%s\nis shown as\n%s", &source, &page)
		}
	})
}
