package rollout

import (
	"slices"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

const gated = "gates: [{query: {url: u, expr: e}}], maxUnavailable: 1"

func (f *fixture) gatesSay(answer GateAnswer) {
	f.Helper()
	for i := range f.running {
		f.running[i].Gates = answer
	}
	f.finish(AskGates, nil)
}

var firing = GateAnswer{Failing: "alert Errors is firing"}

func TestEachStartNeedsAnAnswerFromAfterTheLastNode(t *testing.T) {
	f := newFixture(t, 2)
	f.roll("{" + gated + ", updateTimeout: 10m}")
	f.wantPhases("pending pending")
	f.gatesSay(GateAnswer{})
	f.after(time.Second)
	f.update("n0")
	f.wantPhases("done pending")
	f.gatesSay(GateAnswer{Unanswered: "the query failed"})
	if f.after(9 * time.Minute); !strings.Contains(f.last.Waiting, "the query failed") || !f.last.Idle {
		t.Errorf("it waits for %q; idle: %t", f.last.Waiting, f.last.Idle)
	}
	f.gatesSay(firing)
	f.after(time.Minute)
	f.wantEnd(Blocked, GateClosed)
}

func TestSoakIsJudgedByItsGates(t *testing.T) {
	for name, c := range map[string]struct {
		// minutes holds the answer in each minute of a soak of five, and after it.
		minutes, want string
	}{
		"the reboot's own alert resolves": {"FF....", "done updating"},
		"an alert stays":                  {".FFF", "failed pending"},
		"an alert at the end":             {".....F", "failed pending"},
		"no answer is no pass":            {".....UU", "done pending"},
		"and no failure":                  {"UUUUUU.", "done updating"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 2)
			f.roll("{" + gated + ", canary: {nodes: 1, soak: 5m}}")
			f.gatesSay(GateAnswer{})
			f.after(time.Second)
			f.update("n0")
			for i, letter := range c.minutes {
				if i > 0 {
					f.after(time.Minute)
				}
				f.gatesSay(map[rune]GateAnswer{'F': firing, 'U': {Unanswered: "no answer"}}[letter])
			}
			f.wantPhases(c.want)
		})
	}
}

func TestOnlySpareReplicasMoveToTheCanary(t *testing.T) {
	for name, c := range map[string]struct {
		build func(*fixture)
		moves bool
	}{
		"two replicas":        {func(f *fixture) { f.addPods("n1 n2") }, true},
		"a single replica":    {func(f *fixture) { f.addPods("n1") }, false},
		"a closed budget":     {func(f *fixture) { f.addPods("n1 n2"); f.addBudget("web", 0) }, false},
		"a StatefulSet":       {func(f *fixture) { f.addPods("n1 n2", func(p *view.Pod) { p.Workload.Kind = "StatefulSet" }) }, false},
		"data in an emptyDir": {func(f *fixture) { f.addPods("n1 n2", func(p *view.Pod) { p.EmptyDir = true }) }, false},
		"a protected pod":     {func(f *fixture) { f.addPods("n1 n2", func(p *view.Pod) { p.Protected = true }) }, false},
		"one replica is down": {func(f *fixture) { f.addPods("n1 n2", func(p *view.Pod) { p.Ready = p.Node == "n1" }) }, false},
		"it cannot run on that": {func(f *fixture) {
			f.addPods("n1 n1", func(p *view.Pod) { p.Needs.NodeSelector = map[string]string{"zone": "z1"} })
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 3)
			f.roll("{maxUnavailable: 1, canary: {nodes: 1, soak: 5m}}")
			c.build(f)
			if f.update("n0"); !c.moves {
				f.after(time.Minute)
			}
			if m := f.state.Members[0]; (f.count(Evict) == 1) != c.moves || m.Loaded.IsZero() != c.moves || (m.Message == Unloaded) == c.moves {
				t.Errorf("%d evictions, and the canary is %+v", f.count(Evict), m)
			}
		})
	}
}

func TestSoakBeginsOnceTheReplicaHasStartedAndFailsIfItCrashes(t *testing.T) {
	f := newFixture(t, 3)
	f.roll("{maxUnavailable: 1, canary: {nodes: 1, soak: 5m}}")
	f.addPods("n1 n2")
	f.update("n0")
	moved := *f.running[slices.IndexFunc(f.running, func(a Action) bool { return a.Verb == Evict })].Pod
	f.v.DeletePod(moved.Key)
	moved.Key, moved.UID, moved.Node, moved.Ready, moved.Created = inShop("web-2"), "web-2", "n0", false, f.now
	f.v.SetPod(new(moved))
	f.finish(Evict, nil)
	f.after(4 * time.Minute)
	moved.Failing = true
	f.v.SetPod(new(moved))
	f.after(0)
	f.after(4 * time.Minute)
	f.wantPhases("done pending pending")
	f.after(time.Minute)
	f.wantPhases("failed pending pending")
}

func TestLongSoakPostponesTheRunEvenOfTheLastNode(t *testing.T) {
	f := newFixture(t, 1)
	f.roll("canary: {nodes: 1, soak: 24h}")
	f.state.Spec.Followed, f.state.Spec.LongSoak = true, time.Hour
	f.update("n0")
	if f.wantEnd(Postponed); !f.last.End.Until.Equal(f.now.Add(24*time.Hour)) || !f.last.End.Soaking {
		t.Errorf("it ends with %+v", f.last.End)
	}
	f.after(24 * time.Hour)
	f.wantEnd(Complete)
}
