package page_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"poolwright.dev/poolwright/internal/report/page"
	"poolwright.dev/poolwright/sandbox/browser"
)

// tab is a browser for one test. Run with -artifacts to keep the pages that it showed.
type tab struct {
	*testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	ctx, stop, err := browser.Start(context.WithoutCancel(t.Context()))
	if errors.Is(err, browser.ErrAbsent) {
		t.Skip(err)
	}
	b := tab{t, ctx}
	b.must(err)
	t.Cleanup(stop)
	b.must(chromedp.Do(ctx, chromedp.EmulateViewport(1160, 800)))
	return b
}

func (b tab) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b tab) show(report page.Report) {
	b.Helper()
	var html bytes.Buffer
	b.must(page.Write(&html, report))
	b.open(&html)
}

func (b tab) open(html *bytes.Buffer) {
	b.Helper()
	file := filepath.Join(b.ArtifactDir(), "report.html")
	b.must(os.WriteFile(file, html.Bytes(), 0o600))
	b.must(browser.Open(b.ctx, file))
}

func evaluate[T any](b tab, script string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	b.must(err)
	return value
}

// each evaluates an expression on every visible element e that matches the selector.
func each[T any](b tab, selector, expression string) []T {
	b.Helper()
	return evaluate[[]T](b, fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility({visibilityProperty: true})).map(e => %s)`, selector, expression))
}

func (b tab) wantTexts(selector string, want ...string) {
	b.Helper()
	got := each[string](b, selector, `e.innerText.replace(/\s+/g, " ").trim()`)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		b.Errorf("%s (-want +got):\n%s", selector, diff)
	}
}

// wantSpans checks where elements begin and end as drawn, in percent of the time axis.
func (b tab) wantSpans(selector string, want ...[2]float64) {
	b.Helper()
	got := each[[2]float64](b, selector, `{
		const axis = document.querySelector(".axis div").getBoundingClientRect(), box = e.getBoundingClientRect();
		return [box.left, box.right].map(x => 100 * (x - axis.left) / axis.width);
	}`)
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 0.3), cmpopts.EquateEmpty()); diff != "" {
		b.Errorf("%s (-want +got):\n%s", selector, diff)
	}
}
