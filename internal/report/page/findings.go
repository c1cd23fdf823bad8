package page

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
)

// headline is the page's answer in one line.
type headline struct {
	Text string
	Good bool
}

func headlineOf(both results) headline {
	r := both.Main()
	var troubles []string
	note := func(n int, noun, suffix string) {
		if n > 0 {
			troubles = append(troubles, report.Count(n, noun)+suffix)
		}
	}
	note(len(r.Blockers), "blocker", "")
	note(len(failed(r)), "node", " failed")
	note(len(untouched(r)), "node", " not rolled")
	note(len(r.Losses), "object", " lost")
	switch {
	case len(troubles) > 0:
		return headline{Text: strings.Join(troubles, ", ")}
	case len(r.Nodes) == 0:
		return headline{"No node to roll", true}
	case both.Actual != nil:
		return headline{"Every node was rolled", true}
	}
	return headline{"Nothing blocks this rollout", true}
}

func failed(r *forecast.Result) []forecast.Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n forecast.Node) bool { return n.Failure == "" })
}

// untouched names the nodes that are left for another reason than their own failure.
func untouched(r *forecast.Result) []string {
	failures := failed(r)
	return slices.DeleteFunc(slices.Clone(r.Left), func(name string) bool {
		return slices.ContainsFunc(failures, func(n forecast.Node) bool { return n.Name == name })
	})
}

type blocker struct {
	rollout.Blocker
	// Note says, on a page with both results, whether the forecast was right about it.
	Note string
	// Passed is set for a blocker that was forecast and then did not stop the rollout.
	Passed bool
}

func blockersOf(both results) []blocker {
	var blockers []blocker
	list := func(r *forecast.Result) []rollout.Blocker { return r.Blockers }
	for _, p := range match(both, list, func(b rollout.Blocker) string { return string(b.Reason) + " " + cmp.Or(b.Workload, b.Object) }) {
		b := blocker{Blocker: *p.Main()}
		switch {
		case !both.Both():
		case p.Both():
			b.Note = "as forecast"
		case p.Actual != nil:
			b.Note = "not forecast"
		default:
			b.Note, b.Passed = "forecast, but did not occur", true
		}
		blockers = append(blockers, b)
	}
	return blockers
}

// words turns PodFitsNowhere into "Pod fits nowhere".
func words(reason rollout.Reason) string {
	var text strings.Builder
	for i, r := range reason {
		if i > 0 && unicode.IsUpper(r) {
			text.WriteByte(' ')
			r = unicode.ToLower(r)
		}
		text.WriteRune(r)
	}
	return text.String()
}

// outagesOf puts first the workloads that stay down, then those that are down longest.
func outagesOf(both results) []pair[forecast.Outage] {
	outages := match(both,
		func(r *forecast.Result) []forecast.Outage { return r.Outages },
		func(o forecast.Outage) string { return o.Kind + " " + o.Workload })
	slices.SortStableFunc(outages, func(p, q pair[forecast.Outage]) int {
		switch a, b := p.Main(), q.Main(); {
		case a.Ongoing == b.Ongoing:
			return cmp.Compare(b.Duration, a.Duration)
		case a.Ongoing:
			return -1
		}
		return 1
	})
	return outages
}
