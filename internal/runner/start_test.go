package runner

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

var noon = time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)

func commandJob(t *testing.T, command string, selection rollout.Selection) *Job {
	t.Helper()
	request := rollout.Request{Kind: rollout.Update, Targets: []rollout.TargetRequest{{Name: "all"}}, Selection: selection, Operation: rollout.Operation{Commands: []string{command}}}
	spec, err := request.Spec()
	if err != nil {
		t.Fatal(err)
	}
	return &Job{Request: request, Spec: spec}
}

func viewOf(nodes ...string) *view.View {
	v := view.New()
	for _, name := range nodes {
		v.SetNode(&view.Node{Name: name, UID: name, Ready: true})
	}
	return v
}

// recordOf returns the job's record at noon, with nodes a, b and so on in some phases.
func recordOf(job *Job, phases ...rollout.Phase) *Record {
	r := &Record{ID: job.ID(), Header: Header{Title: "t", Kind: rollout.Update, Runner: "r", Began: noon, Seen: noon}}
	for i, phase := range phases {
		name := string(rune('a' + i))
		r.Members = append(r.Members, rollout.Member{Name: name, Node: name, Phase: phase})
	}
	if !slices.Contains(phases, rollout.Pending) {
		r.Finished, r.Verdict = noon, &rollout.EndState{Outcome: rollout.Complete}
	}
	return r
}

func pendingOf(start *StartState) (names string) {
	for i := 0; start.State != nil && i < len(start.State.Members); i++ {
		if m := start.State.Members[i]; m.Phase == rollout.Pending {
			names += m.Name
		}
	}
	return names
}

func TestWhereAJobBegins(t *testing.T) {
	finished, halfway := []rollout.Phase{rollout.Done, rollout.Done}, []rollout.Phase{rollout.Done, rollout.Pending}
	recent := rollout.Selection{Resume: rollout.ResumeRecent}
	for name, c := range map[string]struct {
		selection rollout.Selection
		recorded  []rollout.Phase
		later     time.Duration
		pending   string
		refused   bool
	}{
		"just rolled, so only the new node":   {recent, finished, 11 * time.Hour, "c", false},
		"rolled over 12 hours ago":            {recent, finished, 13 * time.Hour, "abc", false},
		"again":                               {rollout.Selection{Again: true, Resume: rollout.ResumeNever}, halfway, time.Hour, "abc", false},
		"resumed, with the node that is new":  {recent, halfway, 71 * time.Hour, "bc", false},
		"stopped over 72 hours ago":           {recent, halfway, 73 * time.Hour, "bc", true},
		"stopped long ago, and told to go on": {rollout.Selection{Resume: rollout.ResumeOnly}, halfway, 999 * time.Hour, "bc", false},
	} {
		job := commandJob(t, "x", c.selection)
		start, err := job.StartState(viewOf("a", "b", "c"), []*Record{recordOf(job, c.recorded...)}, noon.Add(c.later))
		if err != nil || pendingOf(start) != c.pending || (start.Refusal != nil) != c.refused {
			t.Errorf("%s: it would roll %q, with the refusal %v (%v)", name, pendingOf(start), start.Refusal, err)
		}
	}
}

func TestNodeOfAnotherUnfinishedRolloutIsRefused(t *testing.T) {
	other := recordOf(commandJob(t, "other", rollout.Selection{}), rollout.Done, rollout.Pending)
	for node, refused := range map[string]bool{"a": false, "b": true} {
		start, err := commandJob(t, "x", rollout.Selection{Nodes: []string{node}}).StartState(viewOf("a", "b"), []*Record{other}, noon)
		if _, overlaps := errors.AsType[*OverlapError](start.Refusal); err != nil || overlaps != refused {
			t.Errorf("rolling %s is refused with %v (%v)", node, start.Refusal, err)
		}
	}
}

func TestApprovedJobLeavesOutNodesThatJoinLater(t *testing.T) {
	job := commandJob(t, "x", rollout.Selection{})
	shown, err := job.StartState(viewOf("a"), nil, noon)
	if err != nil {
		t.Fatal(err)
	}
	job.Approve(shown)
	if start, err := job.StartState(viewOf("a", "b"), nil, noon.Add(time.Minute)); err != nil || pendingOf(start) != "a" {
		t.Errorf("it would roll %q (%v)", pendingOf(start), err)
	}
}

func TestRecordKeepsItsRequest(t *testing.T) {
	job := commandJob(t, "x", rollout.Selection{Nodes: []string{"a"}})
	record := recordOf(job, rollout.Pending)
	record.Request = job.Request.Redacted()
	stored, err := record.encode()
	if err != nil {
		t.Fatal(err)
	}
	if read, err := decode(stored); err != nil || read.Damaged() != nil || !reflect.DeepEqual(read.Request, record.Request) {
		t.Errorf("it is read as %+v (%v)", read, err)
	}
}

type fixedFleet struct{}

func (fixedFleet) Machines(context.Context) ([]view.Machine, error) {
	return make([]view.Machine, 1), nil
}

func TestProviderIsAskedOnItsIntervalOrWhenHurried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := clocktesting.NewFakeClock(noon)
		p := poll(t.Context(), fake, fixedFleet{}, time.Minute)
		answered := func(cause func()) bool {
			synctest.Wait()
			cause()
			synctest.Wait()
			select {
			case <-p.answers:
				return true
			default:
				return false
			}
		}
		early, due, hurried := answered(func() { fake.Step(59 * time.Second) }), answered(func() { fake.Step(time.Second) }), answered(p.hurry)
		if early || !due || !hurried {
			t.Errorf("it was asked early (%t), when due (%t) and when hurried (%t)", early, due, hurried)
		}
	})
}

func TestLeaseIsTrustedForTenSecondsAfterItsRenewal(t *testing.T) {
	fake := clocktesting.NewFakeClock(noon)
	l := &lease{clock: fake, term: 1, until: noon.Add(leaseTrust)}
	fake.Step(9 * time.Second)
	before, _ := l.held()
	fake.Step(time.Second)
	if after, _ := l.held(); before != 1 || after != 0 {
		t.Errorf("the term is %d after 9 s, and %d after 10 s", before, after)
	}
}
