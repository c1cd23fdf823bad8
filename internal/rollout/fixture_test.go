package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/view"
)

// fixture is a hand-built cluster and a rollout on it. Only marks take effect by themselves: a test
// ends every other action, and makes every other change of the cluster.
type fixture struct {
	*testing.T
	v     *view.View
	state *State
	now   time.Time
	last  *Decision
	// running holds the actions that have begun and not ended.
	running []Action
}

// newFixture has nodes n0, n1 and so on, of 8 CPUs, in zones z0 and z1 in turn. It is noon on a Friday.
func newFixture(t *testing.T, nodes int) *fixture {
	f := &fixture{T: t, v: view.New(), now: time.Date(2026, time.March, 6, 12, 0, 0, 0, time.UTC)}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		f.v.SetNode(&view.Node{
			Name: name, UID: name, Version: 1, Ready: true, BootID: "first",
			Labels:      map[string]string{corev1.LabelHostname: name, "zone": fmt.Sprint("z", i%2)},
			Allocatable: view.Resources{MilliCPU: 8000, Pods: 110},
		})
	}
	return f
}

func (f *fixture) editNode(name string, edit func(*view.Node)) {
	node := *f.v.Node(name)
	edit(&node)
	node.Version++
	f.v.SetNode(&node)
}

func notReady(n *view.Node) { n.Ready = false }
func cordoned(n *view.Node) { n.Marks |= view.Cordon }
func rebooted(n *view.Node) { n.BootID = "second" }

func inShop(name string) view.Key { return view.Key{Namespace: "shop", Name: name} }

// addPods puts pods web-0, web-1 and so on, of one CPU, on the nodes, which spaces separate.
func (f *fixture) addPods(nodes string, edits ...func(*view.Pod)) {
	for i, node := range strings.Fields(nodes) {
		name := fmt.Sprint("web-", i)
		pod := &view.Pod{
			Key: inShop(name), UID: name, Node: node, Ready: true, Created: f.now.Add(-time.Hour),
			Workload: view.Workload{Kind: "Deployment", Key: inShop("web")}, Labels: map[string]string{"app": "web"},
			Needs: &view.Needs{Requests: view.Resources{MilliCPU: 1000, Pods: 1}},
		}
		for _, edit := range edits {
			edit(pod)
		}
		f.v.SetPod(pod)
	}
}

// addBudget lets this many of the web pods, which are all healthy, be down.
func (f *fixture) addBudget(name string, down int) {
	pods := len(slices.Collect(f.v.Pods()))
	f.v.SetBudget(view.DisruptionBudget{
		Key: inShop(name), Version: 1, Selector: labels.SelectorFromSet(labels.Set{"app": "web"}),
		Expected: pods, Healthy: pods, Desired: pods - down, Allowed: down,
	})
}

// roll begins to reboot the named nodes, or all, under a policy in YAML.
func (f *fixture) roll(policy string, names ...string) {
	f.Helper()
	var stated v1alpha1.RolloutPolicy
	if err := yaml.UnmarshalStrict([]byte(policy), &stated); err != nil {
		f.Fatal(err)
	}
	parsed, err := NewPolicy(&stated)
	if err != nil {
		f.Fatal(err)
	}
	var members []Member
	for _, node := range f.v.Nodes() {
		if len(names) == 0 || slices.Contains(names, node.Name) {
			members = append(members, MemberOfNode(node, 0))
		}
	}
	f.state = NewState(Spec{Kind: Update, Targets: []Target{{Name: "workers", Policy: parsed, Expect: ExpectReboot}}}, members, f.v, f.now)
	f.after(0)
}

// after lets time pass, and then decides until nothing more changes.
func (f *fixture) after(d time.Duration) {
	f.Helper()
	f.now = f.now.Add(d)
	for range 20 {
		f.last = Next(f.v, f.state, f.now)
		f.state.Apply(f.last)
		for _, a := range f.last.Actions {
			if f.state.Begin(&a); a.Verb == SetMarks {
				f.editNode(a.Node.Name, func(n *view.Node) { *n = *n.WithMarks(a.Marks) })
				f.state.Finish(&a, nil, f.now)
			} else {
				f.running = append(f.running, a)
			}
		}
		if len(f.last.Actions) == 0 && !f.last.Durable && !f.last.Wake.Equal(f.now) {
			return
		}
	}
	f.Fatal("the decisions do not come to rest")
}

// finish ends the running actions of a verb.
func (f *fixture) finish(verb Verb, err error) {
	f.Helper()
	if f.count(verb) == 0 {
		f.Fatalf("no action of verb %d is running", verb)
	}
	f.running = slices.DeleteFunc(f.running, func(a Action) bool {
		if a.Verb == verb {
			f.state.Finish(&a, err, f.now)
		}
		return a.Verb == verb
	})
	f.after(0)
}

// update ends the running update, from which the node comes back with these changes.
func (f *fixture) update(name string, edits ...func(*view.Node)) {
	f.Helper()
	for _, edit := range append(edits, rebooted) {
		f.editNode(name, edit)
	}
	f.finish(UpdateNode, nil)
}

func (f *fixture) count(verb Verb) int {
	return len(slices.DeleteFunc(slices.Clone(f.running), func(a Action) bool { return a.Verb != verb }))
}

func (f *fixture) wantRunning(verb Verb, want int) {
	f.Helper()
	if got := f.count(verb); got != want {
		f.Fatalf("%d actions of verb %d are running, want %d", got, verb, want)
	}
}

// wantPhases takes the phases of the members in order, separated by spaces.
func (f *fixture) wantPhases(want string) {
	f.Helper()
	var phases []string
	for _, m := range f.state.Members {
		phases = append(phases, string(m.Phase))
	}
	if got := strings.Join(phases, " "); got != want {
		f.Fatalf("the phases are %q, want %q", got, want)
	}
}

func (f *fixture) wantCordon(name string, want bool) {
	f.Helper()
	if got := f.v.Node(name).Cordoned(); got != want {
		f.Fatalf("%s is cordoned: %t, want %t", name, got, want)
	}
}

// wantEnd takes "" for a run that goes on.
func (f *fixture) wantEnd(outcome Outcome, reasons ...Reason) {
	f.Helper()
	var got EndState
	var blocking []Reason
	if f.last.End != nil {
		got = *f.last.End
	}
	for _, b := range got.Blockers {
		blocking = append(blocking, b.Reason)
	}
	if got.Outcome != outcome || !slices.Equal(blocking, reasons) {
		f.Fatalf("the run ends %q %v, want %q %v", got.Outcome, blocking, outcome, reasons)
	}
}
