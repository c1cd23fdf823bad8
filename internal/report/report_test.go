package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/progress"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func TestCleanLeavesNothingThatATerminalObeys(t *testing.T) {
	if got, want := Clean("a\x1b[2J\x1b]0;title\a\u202eb\r\nzürich\x00"), "ab  zürich"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	rapid.Check(t, func(t *rapid.T) {
		if got := Clean(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text"))); strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("%q holds a control character", got)
		}
	})
}

func TestTableKeepsEveryColumnOnEveryLine(t *testing.T) {
	var out strings.Builder
	Table(&out, []string{"NAME", "ZONE", "SIZE"}, [][]string{{"日本", "", "1"}, {"a\nlong-one", "dal12", "20"}})
	want := "NAME         ZONE     SIZE\n日本         <none>   1\na long-one   dal12    20\n"
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestLinesPrintsEachChangeOnce(t *testing.T) {
	var out strings.Builder
	lines := NewLines(&out, func() time.Time { return noon })
	queued := progress.Row{Name: "b", Phase: "pending", Waiting: "a slot"}
	for _, a := range []progress.Row{
		{Name: "a", Phase: "pending"},
		{Name: "a", Phase: "draining", State: progress.Active, Waiting: "2 pods left"},
		{Name: "a", Phase: "draining", State: progress.Active, Waiting: "2 pods left", Since: noon},
		{Name: "a", Phase: "draining", State: progress.Active, Waiting: "1 pod left"},
		{Name: "a", Phase: "pending"},
		{Name: "a", Phase: "done", State: progress.Done},
	} {
		lines.Update(progress.Status{Title: "rolling web", Rows: []progress.Row{a, queued}})
	}
	lines.Note("removed\x1b[1m a stale Node")
	want := `12:00:00  rolling web
12:00:00  a  draining  2 pods left
12:00:00  a  draining  1 pod left
12:00:00  a  pending
12:00:00  a  done
12:00:00  removed a stale Node
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestFrameOfALargeRolloutShowsTheNodesAtWork(t *testing.T) {
	status := progress.Status{
		Title: "rolling web on prod", ExpectedEnd: noon.Add(95 * time.Minute),
		Budgets: []progress.Budget{{Name: "zone=dal13", Down: 2, Limit: 3}},
	}
	for i := range 500 {
		row := progress.Row{Name: fmt.Sprint("node-", i), Phase: "pending"}
		if i < 250 {
			row.Phase, row.State = "done", progress.Done
		}
		status.Rows = append(status.Rows, row)
	}
	status.Rows[400] = progress.Row{Name: "node-400", Phase: "draining", State: progress.Active, Waiting: "2 of 9 pods left", Since: noon.Add(-74 * time.Second)}
	status.Rows[499] = progress.Row{Name: "node-499", Phase: "failed", State: progress.Troubled, Waiting: "exit status 1"}
	want := `rolling web on prod
██████████░░░░░░░░░░  250 of 500 done, 1 in trouble, ends about 13:35 (in 1h35m)
budget  2 of 3 down  zone=dal13

NODE      PHASE      FOR     WAITING FOR
node-499  failed             exit status 1
node-400  draining   1m14s   2 of 9 pods left
node-250  pending
and 497 more: 247 queued, 250 done`
	got := frame{status: status, now: noon, width: 80, height: 12}.lines()
	if diff := cmp.Diff(want, strings.Join(got, "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestFrameOfAFleetShowsWavesClustersAndNodes(t *testing.T) {
	status := progress.Status{
		Title: "Rollout patch, run 2",
		Clusters: []progress.Cluster{
			{Row: progress.Row{Name: "staging", Phase: "done", State: progress.Done}, Wave: "first", Done: 2, Nodes: 2},
			{Row: progress.Row{Name: "prod", Phase: "rolling", State: progress.Active}, Wave: "second", Nodes: 2},
		},
		Rows: []progress.Row{{Name: "prod/n-1", Phase: "draining", State: progress.Active, Waiting: "2 of 9 pods left"}},
	}
	got := strings.Join(strings.Fields(strings.Join(frame{status: status, now: noon, width: 80, height: 24}.lines(), " ")), " ")
	for _, want := range []string{"2 of 4 done", "first staging done 2 of 2", "second prod rolling 0 of 2", "prod/n-1 draining 2 of 9 pods left"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestFrameFitsAnyWindow(t *testing.T) {
	text := rapid.StringN(0, 150, -1)
	rapid.Check(t, func(t *rapid.T) {
		row := progress.Row{Name: text.Draw(t, "name"), Phase: "draining", State: progress.Active, Waiting: text.Draw(t, "waiting")}
		f := frame{
			style: Style{Color: true}, now: noon,
			width: rapid.IntRange(1, 200).Draw(t, "width"), height: rapid.IntRange(2, 80).Draw(t, "height"),
			status: progress.Status{
				Title: "t" + text.Draw(t, "title"), Waiting: text.Draw(t, "overall"),
				Rows:     slices.Repeat([]progress.Row{row}, rapid.IntRange(0, 500).Draw(t, "rows")),
				Clusters: slices.Repeat([]progress.Cluster{{Row: row, Wave: row.Name}}, rapid.IntRange(0, 100).Draw(t, "clusters")),
				Budgets:  make([]progress.Budget, rapid.IntRange(0, 40).Draw(t, "budgets")),
			},
		}
		lines := f.lines()
		if len(lines) >= f.height {
			t.Fatalf("%d lines", len(lines))
		}
		for _, line := range lines {
			if ansi.StringWidth(line) > f.width || strings.Contains(line, "\n") {
				t.Fatalf("%q does not fit", line)
			}
		}
	})
}

func TestOnlyATypedYesConfirms(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, " YES\r\n": true, "\n": false, "no\n": false, "yesterday\n": false, "y": false, "": false} {
		if got := Confirm(strings.NewReader(answer), io.Discard, "Go on?"); got != want {
			t.Errorf("%q confirms: %v", answer, got)
		}
	}
}

func TestChecklistReturnsWhatWasTickedAndAccepted(t *testing.T) {
	for keys, want := range map[string][]int{" jj \r": {0, 2}, "ajjjjj \r": {0, 1}, "aa\r": nil, " q": nil, " \x03": nil} {
		got, err := Pick(t.Context(), strings.NewReader(keys), io.Discard, Style{}, "Pick", [][]string{{"a"}, {"b"}, {"c"}})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("keys %q picked %v, %v; want %v", keys, got, err, want)
		}
	}
}

func TestChecklistScrollsToKeepTheCursorInView(t *testing.T) {
	var rows [][]string
	for i := range 500 {
		rows = append(rows, []string{fmt.Sprint("node-", i)})
	}
	list, _ := newChecklist(Style{}, "Pick", rows).Update(tea.WindowSizeMsg{Width: 80, Height: 10})
	for range 100 {
		list, _ = list.Update(tea.KeyPressMsg{Code: tea.KeyDown})
	}
	if view := list.View().Content; !strings.Contains(view, "> [ ] node-100\n") || strings.Count(view, "\n") >= 10 {
		t.Errorf("got:\n%s", view)
	}
}
