package rollout

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/view"
)

func TestHurriedDrainFitsIntoTheTimeLeft(t *testing.T) {
	const left = 30 * time.Minute
	for name, c := range map[string]struct {
		stated            Policy
		deadline, timeout time.Duration
	}{
		"nothing stated": {Policy{}, 10 * time.Minute, 10 * time.Minute},
		"longer times":   {Policy{Deadline: new(8 * time.Hour), DrainTimeout: time.Hour}, 10 * time.Minute, 10 * time.Minute},
		"shorter times":  {Policy{Deadline: new(time.Minute), DrainTimeout: time.Second}, time.Minute, time.Second},
	} {
		got := hurried(c.stated, left)
		if *got.Deadline != c.deadline || got.DrainTimeout != c.timeout || got.OnDrainTimeout != v1alpha1.DrainTimeoutForce {
			t.Errorf("%s: jobs get %s, and budgets %s before %s", name, *got.Deadline, got.DrainTimeout, got.OnDrainTimeout)
		}
	}
	// A timeout of 0 would stand for the default of ten minutes.
	if late := hurried(Policy{}, -time.Minute); late.DrainTimeout <= 0 || late.DrainTimeout > time.Second {
		t.Errorf("a drain that is late already waits %s", late.DrainTimeout)
	}
}

// The texts are those that the first release hashed into its records' names.
func TestIdentityFindsTheRecordsOfTheFirstRelease(t *testing.T) {
	pools := []TargetRequest{{Name: "a", PoolID: "id-a"}, {Name: "b", PoolID: "id-b"}}
	for want, request := range map[string]Request{
		`exec "pool=w" ["n1"] "ssh x"`:             {Kind: Update, Targets: []TargetRequest{{Selector: "pool=w"}}, Selection: Selection{Nodes: []string{"n1"}}, Operation: Operation{Commands: []string{"ssh x"}}},
		`remove nodes ["n1" "n2"]`:                 {Kind: Remove, Selection: Selection{Nodes: []string{"n1", "n2"}}},
		`replace [] false ["p" "c" "id-a" "id-b"]`: {Kind: Update, Provider: "p", ClusterID: "c", Targets: pools, Operation: Operation{Name: "replace"}, Machines: []string{"m"}},
		`update [] true ["p" "c" "id-a"] "apt"`: {
			Kind: Update, Provider: "p", ClusterID: "c", Targets: pools[:1], Selection: Selection{IncludeCurrent: true}, Operation: Operation{Name: "update", Commands: []string{"apt"}},
		},
		`remove ["p" "c" "id-a"]`:        {Kind: Remove, Provider: "p", ClusterID: "c", Targets: pools[:1]},
		`vacate remove ["p" "c" "id-a"]`: {Kind: Remove, Provider: "p", ClusterID: "c", Targets: pools[:1], Urgent: true},
	} {
		if got := request.Identity(); got != want {
			t.Errorf("the identity is %s, want %s", got, want)
		}
	}
}

func TestRequestSurvivesJSONAndIsStoredWithoutItsCommands(t *testing.T) {
	policy := &v1alpha1.RolloutPolicy{BeforeDrain: []v1alpha1.Hook{{Exec: "secret-1"}}, AfterUpdate: []v1alpha1.Hook{{Exec: "secret-2"}}}
	request := Request{
		Kind: Update, Provider: "p", Operation: Operation{Name: "update", Commands: []string{"secret-3"}, Expect: ExpectReboot},
		Selection: Selection{Nodes: []string{"n"}, Resume: ResumeRecent},
		Targets:   []TargetRequest{{Name: "a", Policy: policy, From: map[string][]string{"version": {"1"}}, To: map[string]string{"version": "2"}}},
	}
	stored, _ := json.Marshal(request.Redacted())
	if strings.Contains(string(stored), "secret") || strings.Count(string(stored), "sha256:") != 3 {
		t.Errorf("the record would hold %s", stored)
	}
	whole, _ := json.Marshal(request)
	var read Request
	if err := json.Unmarshal(whole, &read); err != nil || !reflect.DeepEqual(read, request) || strings.Count(string(whole), "secret") != 3 {
		t.Errorf("%s is read as %+v, %v", whole, read, err)
	}
}

func TestPoolRequestChoosesOnlyItsOwnPoolsMachines(t *testing.T) {
	v := view.New()
	v.SetMachines([]view.Machine{
		{ID: "old", Pool: "a", Outdated: true}, {ID: "new", Pool: "a", Address: "10.0.0.2"},
		{ID: "going", Pool: "a", Outdated: true, Leaving: true}, {ID: "foreign", Pool: "b", Outdated: true},
	})
	for want, selection := range map[string]Selection{
		"old": {}, "new old": {IncludeCurrent: true}, "new": {Nodes: []string{"10.0.0.2"}}, "no node or worker": {Nodes: []string{"foreign"}},
	} {
		request := Request{Kind: Update, Provider: "p", Targets: []TargetRequest{{Name: "a", PoolID: "a"}}, Selection: selection}
		members, err := request.Choose(v)
		var names []string
		for _, m := range members {
			names = append(names, m.Name)
		}
		if strings.Join(names, " ") != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%+v chooses %v (%v), want %s", selection, names, err, want)
		}
	}
}
