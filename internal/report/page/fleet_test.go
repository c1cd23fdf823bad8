package page_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report/page"
)

func TestFleetShowsItsWavesAndOpensOnlyTheClustersInTrouble(t *testing.T) {
	const name = `<u class=stray>lost</u>`
	b, unblocked := newTab(t), &forecast.Result{Duration: 600, Nodes: []forecast.Node{course("n-1", "east", 0, 60, 500, 600)}}
	fleet := &forecast.Fleet{Start: time.Date(2027, time.March, 1, 22, 0, 0, 0, time.UTC), Waves: []forecast.Wave{
		{Name: "first", Soak: 24 * 3600, Clusters: []forecast.Cluster{{Name: "staging", Result: unblocked}}},
		{Name: "second", MaxClusters: 2, Approval: true, Clusters: []forecast.Cluster{{Name: "prod", Result: sample(12, 1)}, {Name: name, Problem: name}}},
	}}
	b.must(fleet.Schedule(t.Context()))
	var html bytes.Buffer
	b.must(page.WriteFleet(&html, page.Fleet{Title: name, Forecast: fleet}))
	b.open(&html)
	b.wantTexts(".stray")
	b.wantTexts(".verdict", "2 clusters blocked")
	b.wantTexts("#waves h3 bdi, #waves .name", "first", "staging", "second", "prod", name)
	b.wantTexts("details.cluster[open] > summary code", "prod", name)
	b.must(chromedp.Do(b.ctx, chromedp.EmulateViewport(390, 800)))
	if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > 390 {
		t.Errorf("the page is %d pixels wide in a window of 390", width)
	}
}
