package view_test

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/test/medley"
)

// change makes one of the changes that a watch or a forecast brings.
func change(v *view.View, dice medley.Dice) {
	pods := slices.SortedFunc(v.Pods(), view.ComparePods)
	budget := view.Key{Namespace: medley.Pick(dice, "shop", "bank"), Name: medley.Pick(dice, "first", "second")}
	switch throw := dice(10); {
	case throw == 0:
		node := view.NodeOf(dice.Node(dice.NodeName()))
		node.Machine = medley.Pick(dice, "", "m1", "m2")
		v.SetNode(node)
	case throw == 1:
		v.DeleteNode(dice.NodeName())
	case throw == 2 || throw == 3:
		v.SetBudget(view.DisruptionBudget{Key: budget, Selector: view.ParseSelector(dice.Selector()), Allowed: dice(3)})
	case throw == 4:
		v.DeleteBudget(budget)
	case throw == 5 || len(pods) == 0:
		pod := view.PodOf(dice.Pod(fmt.Sprint("added-", dice(3))))
		pod.Node = dice.NodeName()
		v.SetPod(pod)
	case throw == 6:
		v.DeletePod(medley.Pick(dice, pods...).Key)
	default:
		pod := *medley.Pick(dice, pods...)
		pod.Name, pod.Node = medley.Pick(dice, pod.Name, pod.Name, "twin"), medley.Pick(dice, pod.Node, "", dice.NodeName())
		pod.Labels = medley.Pick(dice, pod.Labels, pod.Labels, map[string]string{"app": "web"}, nil)
		pod.Ready, pod.Daemon, pod.Protected = dice(4) > 0, dice(6) == 0, dice(4) == 0
		pod.StopBy, pod.Startup = medley.Pick(dice, time.Time{}, time.Time{}, time.Unix(1, 0)), time.Duration(dice(3))*time.Second
		pod.Workload, pod.Detached = medley.Pick(dice, view.Workload{}, shopWeb), medley.Pick(dice, "", "7d9f")
		v.SetPod(&pod)
	}
}

var shopWeb = view.Workload{Kind: "Deployment", Key: view.Key{Namespace: "shop", Name: "web"}}

// audit holds every index of a View to a plain scan of its objects.
type audit struct {
	*rapid.T
	v    *view.View
	pods []*view.Pod
}

func auditOf(t *rapid.T, v *view.View) audit {
	return audit{t, v, slices.SortedFunc(v.Pods(), view.ComparePods)}
}

func (a audit) same(what string, want, got any) {
	a.Helper()
	if reflect.TypeOf(want).Kind() != reflect.Slice && reflect.DeepEqual(want, got) {
		return // cmp is too slow for thousands of numbers.
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Comparer(func(a, b *view.Pod) bool { return a == b })); diff != "" {
		a.Fatalf("%s:\n%s", what, diff)
	}
}

func (a audit) where(holds func(*view.Pod) bool) []*view.Pod {
	return slices.DeleteFunc(slices.Clone(a.pods), func(p *view.Pod) bool { return !holds(p) })
}

func sorted(pods iter.Seq[*view.Pod]) []*view.Pod { return slices.SortedFunc(pods, view.ComparePods) }

func selects(b *view.DisruptionBudget, p *view.Pod) bool {
	return b.Namespace == p.Namespace && b.Selector.Matches(labels.Set(p.Labels))
}

func (a audit) all() {
	a.same("unscheduled", a.where(func(p *view.Pod) bool { return p.Node == "" }), a.v.Unscheduled())
	a.same("detached", a.where(func(p *view.Pod) bool { return p.Detached != "" }), a.v.Detached())
	a.same("replicas", a.where(func(p *view.Pod) bool { return p.Workload == shopWeb }), a.v.Replicas(shopWeb))
	for i, node := range a.v.Nodes() {
		a.same("place", i, node.Index())
		a.node(node)
	}
	for i, budget := range a.v.Budgets() {
		a.same("index", i, budget.Index())
		a.budget(budget)
	}
	for _, pod := range a.pods {
		a.group(pod)
	}
}

func (a audit) node(node *view.Node) {
	residents := a.where(func(p *view.Pod) bool { return p.Node == node.Name })
	a.same("pods of "+node.Name, residents, node.Pods())
	free, load, demands := node.Allocatable, view.Load{}, map[view.Key]int{}
	for _, pod := range residents {
		if free = free.Minus(pod.Needs.Requests); pod.Daemon || pod.Stopping() {
			continue
		}
		load.Pods, load.Requested, load.Protected = load.Pods+1, load.Requested.Plus(pod.Needs.Requests), load.Protected || pod.Protected
		load.Constrained = load.Constrained || pod.Needs.Constrained()
		for _, budget := range a.v.Budgets() {
			if pod.Ready && selects(budget, pod) {
				demands[budget.Key]++
			}
		}
	}
	a.same("free on "+node.Name, free, node.Free())
	got, gotDemands := *node.Load(), map[view.Key]int{}
	for _, demand := range got.Demands {
		if demand.Budget == a.v.Budget(demand.Budget.Key) {
			gotDemands[demand.Budget.Key] = demand.Pods
		}
	}
	a.same("demands of "+node.Name, demands, gotDemands)
	a.same("number of demands", len(demands), len(got.Demands))
	got.Demands = nil
	a.same("load of "+node.Name, load, got)

	zones := a.v.Topology(corev1.LabelTopologyZone)
	zone, zoned := node.Labels[corev1.LabelTopologyZone]
	a.same("has a zone", zoned, zones.Of(node.Index()) >= 0)
	a.same("is in its zone", zoned, slices.Contains(zones.Labelled(zone), int32(node.Index())))
	if node.Machine != "" {
		holder := a.v.NodeOfMachine(node.Machine)
		a.same("machine has a current node", true, holder == a.v.Node(holder.Name) && (holder.Ready || !node.Ready))
	}
}

func (a audit) budget(b *view.DisruptionBudget) {
	selected := a.where(func(p *view.Pod) bool { return selects(b, p) })
	unhealthy := a.where(func(p *view.Pod) bool { return selects(b, p) && !p.Healthy() })
	a.same("pods of budget", selected, sorted(b.Pods()))
	a.same("pods matching", selected, sorted(a.v.PodsMatching(b.Namespace, b.Selector)))
	a.same("unhealthy", unhealthy, sorted(b.Unhealthy()))
	a.same("healthy", len(selected)-len(unhealthy), b.HealthyPods())
	var total, timed time.Duration
	for _, pod := range a.pods {
		a.same("budgets of pod", selects(b, pod), slices.Contains(pod.Budgets(), b))
		if selects(b, pod) && pod.Startup > 0 {
			total, timed = total+pod.Startup, timed+1
		}
	}
	a.same("startup", total/max(timed, 1), b.Startup())
}

func (a audit) group(pod *view.Pod) {
	group := a.v.PodGroupOf(pod)
	want, got := map[int][2]int32{}, map[int][2]int32{}
	terms := map[*view.Term]bool{}
	for _, other := range a.pods {
		theirs := a.v.PodGroupOf(other)
		for i := range theirs.Terms {
			term := &theirs.Terms[i]
			if group.SelectedBy(term.Selector) {
				terms[term] = true
			}
			a.same("group among peers", group.SelectedBy(term.Selector), slices.Contains(a.v.AppendPodGroups(nil, term.Selector), group))
		}
		if node := a.v.Node(other.Node); node != nil && theirs == group {
			counts := want[node.Index()]
			if counts[0]++; other.Stopping() {
				counts[1]++
			}
			want[node.Index()] = counts
		}
	}
	for _, p := range group.PodCounts() {
		if p.Node() >= 0 {
			got[p.Node()] = [2]int32{p.Pods, p.Stopping}
		}
	}
	a.same("presence", want, got)
	held := a.v.AppendTermsOn(nil, group)
	a.same("terms on pod", len(terms), len(held))
	a.same("stray term", false, slices.ContainsFunc(held, func(term view.GroupTerm) bool { return !terms[term.Term] }))
}

func TestIndexesFollowEveryChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dice := medley.Rapid(t)
		v := dice.Cluster().View()
		for range 15 {
			change(v, dice)
			auditOf(t, v).all()
		}
	})
}

func TestCloneAndOriginalChangeApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dice := medley.Rapid(t)
		v := dice.Cluster().View()
		for range 10 {
			change(v, dice)
		}
		clone, before := v.Clone(), v.Clone()
		clear(clone.Volumes)
		for range 10 {
			change(clone, dice)
		}
		if diff := medley.Diff(before, v); diff != "" {
			t.Fatal(diff)
		}
		auditOf(t, v).all()
		auditOf(t, clone).all()
	})
}

func TestEmptiedViewHoldsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dice := medley.Rapid(t)
		v := dice.Cluster().View()
		for range 20 {
			change(v, dice)
			for pod := range v.Pods() {
				v.PodGroupOf(pod).Selection()
			}
		}
		for _, node := range slices.Clone(v.Nodes()) {
			v.DeleteNode(node.Name)
		}
		for _, budget := range slices.Clone(v.Budgets()) {
			v.DeleteBudget(budget.Key)
		}
		for _, pod := range sorted(v.Pods()) {
			v.DeletePod(pod.Key)
		}
		if left := v.Leftovers(); len(left) > 0 {
			t.Fatalf("these indexes still hold entries: %v", left)
		}
	})
}

func TestMachineWithTwoNodesIsTheReadyOrElseTheNewer(t *testing.T) {
	v := view.New()
	v.SetMachines([]view.Machine{{ID: "w2"}, {ID: "w1", Status: "reloading"}})
	v.SetNode(&view.Node{Name: "old", Machine: "w1", Created: time.Unix(1, 0), Ready: true})
	v.SetNode(&view.Node{Name: "new", Machine: "w1", Created: time.Unix(2, 0)})
	if got := v.NodeOfMachine("w1").Name; got != "old" {
		t.Errorf("while only the old node is Ready, got %s", got)
	}
	v.SetNode(&view.Node{Name: "old", Machine: "w1", Created: time.Unix(1, 0)})
	if got := v.NodeOfMachine("w1").Name; got != "new" {
		t.Errorf("with neither Ready, got %s", got)
	}
	if v.NodeOfMachine("w2") != nil || v.Machines()[0].ID != "w1" || v.Machine("w1").Status != "reloading" {
		t.Errorf("got machines %v", v.Machines())
	}
}

// BenchmarkSetPod changes one pod among 150,000, a thirtieth of which belong to one DaemonSet.
func BenchmarkSetPod(b *testing.B) {
	v, needs := view.New(), &view.Needs{Requests: view.Resources{MilliCPU: 100, Pods: 1}}
	for i := range 150_000 {
		app := fmt.Sprint("app-", i/12)
		if i < 5000 {
			app = "agent"
		}
		v.SetPod(&view.Pod{
			Key: view.Key{Namespace: "shop", Name: fmt.Sprint(app, "-", i)}, Node: fmt.Sprint("node-", i%5000), Needs: needs,
			Workload: view.Workload{Kind: "Deployment", Key: view.Key{Namespace: "shop", Name: app}}, Labels: map[string]string{"app": app},
		})
	}
	keys := make([]view.Key, 0, 150_000)
	for pod := range v.Pods() {
		keys = append(keys, pod.Key)
	}
	for i := 0; b.Loop(); i++ {
		pod := *v.Pod(keys[i%len(keys)])
		pod.Ready = !pod.Ready
		v.SetPod(&pod)
	}
}
