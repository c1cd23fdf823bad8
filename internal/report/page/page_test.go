package page_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report/page"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/sandbox/browser"
)

func TestReportWithNoResultIsRefused(t *testing.T) {
	if err := page.Write(io.Discard, page.Report{Title: "empty"}); err == nil {
		t.Error("wrote a page of nothing")
	}
}

func TestRolloutOfNoNodesIsAWholePage(t *testing.T) {
	var html strings.Builder
	if err := page.Write(&html, page.Report{Actual: &forecast.Result{Budgets: []forecast.BudgetUse{{Name: "zero"}}}}); err != nil {
		t.Fatal(err)
	}
	if got := html.String(); !strings.Contains(got, "No node to roll") || !strings.Contains(got, "</html>") || strings.Contains(got, "NaN") {
		t.Errorf("page:\n%s", got)
	}
}

func TestBlockersComeFirstWithNodesAndRemedy(t *testing.T) {
	b := newTab(t)
	b.show(page.Report{Title: "general", Forecast: sample(24, 1)})
	if got, want := each[string](b, "section", "e.id"), []string{"blockers", "summary", "timeline", "budgets", "workloads", "basis"}; !slices.Equal(got, want) {
		t.Errorf("sections = %v, want %v", got, want)
	}
	b.wantTexts(".verdict", "1 blocker, 2 nodes not rolled")
	b.wantTexts(".finding h3", "Budget allows no disruption PodDisruptionBudget shop/payments")
	b.wantTexts(".finding dd", "it allows no disruption even with both pods healthy", "set maxUnavailable to 1, or add a replica", "10.0.0.1 10.0.0.2")
	b.wantTexts("#workloads tbody tr", "metrics/prometheus StatefulSet 3m05s in 2 gaps from 10m10s", "tools/wiki Deployment 24s from 1m35s")
}

func TestPhasesAndBudgetsAreDrawnToOneScale(t *testing.T) {
	b := newTab(t)
	nodes := []forecast.Node{course("b-1", "b", 0, 20, 80, 100), course("a-1", "a", 50, 50, 150, 200)}
	b.show(page.Report{Forecast: &forecast.Result{Duration: 200, Nodes: nodes, Budgets: []forecast.BudgetUse{
		useOf("roomy", 4, nodes[1:]), useOf("tight", 1, nodes),
	}}})
	b.wantTexts(".zone h3, .name", "a 1 node", "a-1", "b 1 node", "b-1")
	b.wantSpans(".track .draining", [2]float64{0, 10})
	b.wantSpans(".track .updating", [2]float64{25, 75}, [2]float64{10, 40})
	b.wantSpans(".track .verifying", [2]float64{75, 100}, [2]float64{40, 50})
	b.wantSpans(".budget svg", [2]float64{0, 100}, [2]float64{0, 100})
	b.wantTexts("#timeline .axis span", "0", "30s", "1m", "1m 30s", "2m", "2m 30s", "3m")
	b.wantTexts(".budget p", "roomy peak 1, limit 4", "tight peak 2, limit 1: over the limit")

	// The height of the use, as a share of the limit's, at 25 s and at 75 s.
	got := each[[2]float64](b, ".budget", `[12.5, 37.5].map(x => {
		let y = 99.5;
		while (e.querySelector(".use").isPointInFill({x, y})) y--;
		return Math.round(4 * (99.5 - y) / (100 - e.querySelector(".ceiling").getBBox().y)) / 4;
	})`)
	if want := [][2]float64{{0, 0.25}, {1, 2}}; !slices.Equal(got, want) {
		t.Errorf("use over limit = %v, want %v", got, want)
	}
}

func TestWaitForAWindowIsFolded(t *testing.T) {
	const day = 24 * 3600
	b := newTab(t)
	nodes := []forecast.Node{course("sat", "a", day, day, day+600, day+600), course("sun", "a", 2*day, 2*day, 2*day+600, 2*day+600)}
	b.show(page.Report{Forecast: &forecast.Result{Duration: 2*day + 600, WindowWait: 2*day - 600, Nodes: nodes, Budgets: []forecast.BudgetUse{useOf("all", 1, nodes)}}})
	b.wantSpans(".track i", [2]float64{4, 50}, [2]float64{54, 100})
	b.wantSpans("#timeline .axis .fold", [2]float64{0, 4}, [2]float64{50, 54})
	b.wantTexts("#timeline .axis span", "1d", "1d 5m", "1d 10m", "2d 5m")
}

func TestForecastStandsBesideWhatHappened(t *testing.T) {
	b := newTab(t)
	blocker := func(object string) rollout.Blocker { return rollout.Blocker{Reason: rollout.NoRoom, Object: object} }
	b.show(page.Report{
		Forecast: &forecast.Result{
			Duration: 80, Blockers: []rollout.Blocker{blocker("feared"), blocker("known")},
			Nodes:   []forecast.Node{course("n-1", "", 0, 10, 40, 40), course("n-2", "", 40, 50, 80, 80)},
			Outages: []forecast.Outage{{Kind: "Deployment", Workload: "a/spared", Duration: 5}},
		},
		Actual: &forecast.Result{
			Duration: 100, Blockers: []rollout.Blocker{blocker("known"), blocker("surprise")},
			Nodes:   []forecast.Node{course("n-1", "", 0, 30, 100, 100)},
			Outages: []forecast.Outage{{Kind: "Deployment", Workload: "a/hit", Duration: 2, Ongoing: true}},
		},
	})
	b.wantTexts(".finding h3 code, .note", "known", "as forecast", "surprise", "not forecast", "feared", "forecast, but did not occur")
	b.wantTexts(".figures > :first-child", "Duration 1m40s +25% forecast 1m20s")
	b.wantSpans(".course .updating", [2]float64{30, 100})
	b.wantSpans(".forecast .updating", [2]float64{10, 40}, [2]float64{50, 80})
	b.wantTexts(".took", "1m40s", "left")
	b.wantTexts("#workloads tbody td:nth-child(n+3)", "2s from 0s still down at the end", "no gap", "no gap", "5s from 0s")
}

func TestFailedNodeIsNamedAndEndsInThePhaseThatFailed(t *testing.T) {
	b := newTab(t)
	inUpdate, inDrain := course("n-1", "a", 0, 20, 100, 100), course("n-2", "a", 50, 70, 70, 70)
	inUpdate.Failure, inDrain.Failure = "the command exited with 1", "a hook failed"
	b.show(page.Report{Actual: &forecast.Result{Duration: 100, Nodes: []forecast.Node{inUpdate, inDrain}, Left: []string{"n-1", "n-2", "n-3"}}})
	b.wantTexts(".verdict", "2 nodes failed, 1 node not rolled")
	b.wantTexts(".finding dd", inUpdate.Failure, inDrain.Failure)
	b.wantSpans(".track .draining", [2]float64{0, 20}, [2]float64{50, 70})
	b.wantSpans(".track .updating", [2]float64{20, 100})
	b.wantSpans(".track .verifying")
}

func TestNamesStayText(t *testing.T) {
	const name = `"'></title></code></script><u class=stray>&amp;{{.}}</u>`
	b := newTab(t)
	node := course(name, name, 0, 1, 2, 3)
	node.Failure = name
	r := &forecast.Result{
		Nodes: []forecast.Node{node}, Left: []string{name + " "}, NotModelled: []string{name},
		Blockers:   []rollout.Blocker{{Reason: name, Kind: name, Object: name, Nodes: []string{name}, Message: name, Remedy: name}},
		Budgets:    []forecast.BudgetUse{{Name: name}},
		Outages:    []forecast.Outage{{Kind: name, Workload: name}},
		Bottleneck: &forecast.Bottleneck{Kind: name, Object: name, Change: name},
		Assumed:    []forecast.Assumption{{Name: name, Value: name, Source: name}},
	}
	b.show(page.Report{Title: name, Forecast: r, Actual: r})
	b.wantTexts(".stray")
	b.wantTexts("h1, .name, .zone bdi, .budget bdi, #left code, #workloads code", slices.Repeat([]string{name}, 6)...)
	if got := each[string](b, ".track", "e.title")[0]; !strings.HasPrefix(got, name) {
		t.Errorf("tooltip = %q, want it to begin with the name", got)
	}
}

func TestPageAsksForNothingElse(t *testing.T) {
	b := newTab(t)
	var mu sync.Mutex
	var requests []string
	b.must(chromedp.Listen(b.ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok {
			mu.Lock()
			defer mu.Unlock()
			requests = append(requests, e.Request.URL)
		}
	}))
	actual := sample(24, 2)
	actual.Nodes[20].Failure = "the command exited with 1"
	b.show(page.Report{Title: "general", Forecast: sample(24, 1), Actual: actual})
	b.wantTexts("h1", "general")
	mu.Lock()
	defer mu.Unlock()
	if len(requests) != 1 || !strings.HasSuffix(requests[0], "report.html") {
		t.Errorf("requests = %v, want the page alone", requests)
	}
}

func TestTextIsLegibleInLightDarkAndPrint(t *testing.T) {
	b := newTab(t)
	b.show(page.Report{Forecast: sample(12, 1), Actual: sample(12, 2)})
	b.must(chromedp.Do(b.ctx, chromedp.EmulateViewport(700, 800)))
	for _, c := range []struct {
		medium, scheme string
		dark           bool
	}{{"screen", "light", false}, {"screen", "dark", true}, {"print", "dark", false}} {
		b.must(browser.Emulate(b.ctx, c.medium, c.scheme))
		// Luminance and contrast as WCAG 2 defines them.
		shades := each[struct{ Text, Ground float64 }](b, "h1, h2, h3, p, dt, dd, td, th, li, code, span, bdi", `{
			const luminance = color => color.match(/[\d.]+/g).slice(0, 3).map(v => v / 255)
				.map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4)
				.reduce((sum, v, i) => sum + v * [.2126, .7152, .0722][i], 0);
			let ground = e;
			while (getComputedStyle(ground).backgroundColor == "rgba(0, 0, 0, 0)") ground = ground.parentElement;
			return {Text: luminance(getComputedStyle(e).color), Ground: luminance(getComputedStyle(ground).backgroundColor)};
		}`)
		if len(shades) == 0 {
			t.Fatal("the page has no text")
		}
		for _, s := range shades {
			if contrast := (max(s.Text, s.Ground) + .05) / (min(s.Text, s.Ground) + .05); contrast < 4.5 || (s.Ground < s.Text) != c.dark {
				t.Fatalf("%+v: luminances %+v have a contrast of %.1f; want 4.5, the right way round", c, s, contrast)
			}
		}
	}
}

func TestPrintShowsTheNamesThatTheScreenFoldsAway(t *testing.T) {
	b := newTab(t)
	r := sample(40, 1)
	r.Left = strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	b.show(page.Report{Forecast: r})
	b.wantTexts("#left code, #left summary", append(slices.Clone(r.Left[:12]), "14 more")...)
	b.must(browser.Emulate(b.ctx, "print", "light"))
	b.wantTexts("#left code, #left summary, .controls", r.Left...)
	pdf, err := chromedp.Run(b.ctx, chromedp.PrintToPDF())
	b.must(err)
	if pages := bytes.Count(pdf, []byte("/Type /Page\n")); pages < 1 || pages > 3 {
		t.Errorf("40 nodes take %d pages, want 1 to 3", pages)
	}
}

func TestFiveHundredNodesAreCompactAndCanBeFound(t *testing.T) {
	b := newTab(t)
	b.show(page.Report{Title: "large", Forecast: sample(500, 1)})
	if rows, height := len(each[bool](b, ".row", "true")), each[float64](b, "#timeline", "e.offsetHeight")[0]; rows != 500 || height > 2000 {
		t.Errorf("%d rows in %.0f pixels, want 500 within 2000", rows, height)
	}
	b.must(chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS("#dense"))))
	if names := each[string](b, ".name", "e.innerText"); len(names) != 500 {
		t.Errorf("%d names without Compact, want 500", len(names))
	}
	b.must(chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS("#dense")), chromedp.SendKeys(chromedp.CSS("#filter"), "59.123")))
	b.wantTexts(".zone bdi, #no-match", "dal11", "10.184.59.123")
	b.must(chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS("#filter"), "x")))
	b.wantTexts(".zone bdi, #no-match", "No node or zone has that name.")
}

func TestCloudNodeNamesAreNotCutShort(t *testing.T) {
	b := newTab(t)
	r := sample(3, 1)
	r.Nodes[0].Name = "ip-10-184-158-203.ap-southeast-2.compute.internal"
	b.show(page.Report{Forecast: r})
	if cut := each[bool](b, ".name", "e.scrollWidth > e.clientWidth"); !slices.Equal(cut, []bool{false, false, false}) {
		t.Errorf("names cut short = %v, want none of three", cut)
	}
}

func TestPageFitsAPhone(t *testing.T) {
	b := newTab(t)
	r := sample(12, 1)
	r.Nodes[0].Name, r.Left[0] = strings.Repeat("n", 253), strings.Repeat("m", 253)
	b.must(chromedp.Do(b.ctx, chromedp.EmulateViewport(390, 800)))
	b.show(page.Report{Forecast: r, Actual: r})
	if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > 390 {
		t.Errorf("the page is %d pixels wide in a window of 390", width)
	}
}
