package forecast

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

func replacing(t *rollout.Target) { t.Expect = rollout.ExpectReplace }

func policyOf(t *testing.T, text string) *v1alpha1.RolloutPolicy {
	policy := &v1alpha1.RolloutPolicy{}
	if err := yaml.UnmarshalStrict([]byte(text), policy); err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestWhatEachKindOfWorkloadLeavesAssumesAndLoses(t *testing.T) {
	closed := func(edits ...func(*view.Pod)) func(fixture) {
		return func(s fixture) {
			s.app("db", "n1", edits...)
			s.budget("db", "db", 0)
		}
	}
	database := func(s fixture) {
		s.localVolume("data", "n1")
		s.app("db", "n1", stateful, mounts("data"))
	}
	for name, c := range map[string]struct {
		build                          func(fixture)
		policy                         string
		replaces                       bool
		reason, assumes, loses, outage string
	}{
		"a plain closed budget":        {build: closed(), reason: "BudgetAllowsNoDisruption"},
		"an operator's closed budget":  {build: closed(ownedBy("Cluster")), assumes: "shop/db", outage: "shop/db"},
		"one that is said not to open": {build: closed(ownedBy("Cluster")), policy: "exceptions: [{namespace: shop, budgetOpens: false}]", reason: "BudgetAllowsNoDisruption"},
		"one that is forced":           {build: closed(), policy: "exceptions: [{selector: app=db, onDrainTimeout: Force}]", loses: "DeletedPastBudget shop/db-0", outage: "shop/db"},
		"Force for other pods":         {build: closed(), policy: "exceptions: [{selector: app=web, onDrainTimeout: Force}]", reason: "BudgetAllowsNoDisruption"},
		"a pod made for its node":      {build: func(s fixture) { s.nodeAgent("n1") }, assumes: "shop/agent-n1"},
		"a VM":                         {build: func(s fixture) { s.vm("vm", "n1") }, assumes: "shop/vm"},
		"a VM with a hot-plugged disk": {build: func(s fixture) {
			s.vm("vm", "n1")
			s.app("plug", "n1", scratch, pinned, func(p *view.Pod) { p.Workload = view.Workload{Kind: "Pod", Key: inShop("vm-0")} })
		}, assumes: "shop/vm"},
		"a tied pod whose operator budgets only other pods": {build: func(s fixture) {
			s.app("db", "n1", pinned, ownedBy("Platform"))
			s.app("web", "n2 n3")
			s.budget("web", "web", 1)
			s.Budget(inShop("web")).Owner = view.Owner{Kind: "Platform", Name: "db", Custom: true}
		}, reason: "PodFitsNowhere"},
		"an operator's emptyDir":        {build: func(s fixture) { s.app("db", "n1", ownedBy("Cluster"), scratch) }, reason: "EmptyDirData"},
		"the first exception that fits": {build: func(s fixture) { s.app("db", "n1", scratch) }, policy: "{deleteEmptyDirData: true, exceptions: [{selector: app=db, deleteEmptyDirData: false}, {namespace: shop, deleteEmptyDirData: true}]}", reason: "EmptyDirData"},
		"a tied pod with no budget":     {build: database, reason: "LocalVolume"},
		"a tied pod with a budget":      {build: func(s fixture) { database(s); s.budget("db", "db", 1) }, outage: "shop/db"},
		"two tied pods, and room for one": {build: func(s fixture) {
			s.app("db", "n1 n1", pinned)
			s.budget("db", "db", 1)
		}, reason: "PodFitsNowhere"},
		"two tied pods of an operator": {build: func(s fixture) {
			s.app("db", "n1 n1", pinned, ownedBy("Storage"))
			s.budget("db", "db", 1)
		}, assumes: "shop/db", outage: "shop/db"},
		"a volume on a replaced machine": {build: database, replaces: true, policy: "allowPending: true", reason: "LocalVolume"},
		"one that may go":                {build: database, replaces: true, policy: "exceptions: [{selector: app=db, deleteLocalVolumes: true}]", loses: "LocalVolume data", outage: "shop/db"},
		"volumes that cannot be read":    {build: func(s fixture) { s.Unseen = []string{"persistentvolumes"} }, replaces: true, reason: "LocalVolume"},
		"a Job's last attempt":           {build: func(s fixture) { s.job("batch", "n1", 0) }, reason: "ProtectedPod"},
		"more of its pods than retries":  {build: func(s fixture) { s.job("batch", "n1 n1 n1", 2) }, reason: "ProtectedPod"},
		"one past its deadline":          {build: func(s fixture) { s.job("batch", "n1", 0) }, policy: "waitFor: {deadline: 1m}", loses: "JobAttempt shop/batch-0", outage: "shop/batch"},
		"one that comes back to its node": {build: func(s fixture) {
			s.app("train", "n1", protected, func(p *view.Pod) { p.NodeBound = true })
		}, policy: "waitFor: {deadline: 1m}"},
		"Jobs that cannot be read": {build: func(s fixture) { s.job("batch", "n1", 6); clear(s.Jobs); s.Unseen = []string{"jobs"} }, reason: "ProtectedPod"},
		"a protection that ends soon": {build: func(s fixture) {
			s.app("db", "n1 n2", func(p *view.Pod) { p.ProtectedUntil = epoch.Add(5 * time.Minute) })
		}},
	} {
		s := fixtureOf(4)
		c.build(s)
		var edits []func(*rollout.Target)
		if c.replaces {
			edits = append(edits, replacing)
		}
		result := forecastOf(t, s.View, policyOf(t, c.policy), quick(), edits...)
		var got [4][]string
		for _, b := range result.Blockers {
			got[0] = append(got[0], string(b.Reason))
		}
		for _, a := range result.Assumed {
			got[1] = append(got[1], a.Objects...)
		}
		for _, l := range result.Losses {
			got[2] = append(got[2], string(l.Kind)+" "+l.Object)
		}
		for _, o := range result.Outages {
			got[3] = append(got[3], o.Workload)
		}
		for i, want := range []string{c.reason, c.assumes, c.loses, c.outage} {
			// A pod that moves again is lost again.
			if first := strings.Join(got[i][:min(len(got[i]), 1)], ""); first != want {
				t.Errorf("%s: the %s are %v, want %q", name, []string{"blockers", "assumptions", "losses", "outages"}[i], got[i], want)
			}
		}
	}
}

func TestNodesWhoseTiedPodsShareOneAllowanceAreRolledInTurn(t *testing.T) {
	s := fixtureOf(3)
	s.disks("n0 n1 n2")
	result := forecastOf(t, s.View, atOnce(3), slow())
	// Each pod stops, waits for the update and starts.
	expectAbout(t, "the duration", result.Duration, 3*(100+500+200))
	if result.Budgets[0].Peak != 1 || len(result.Left) > 0 {
		t.Errorf("%d nodes are down at once and %v left, want 1 and none", result.Budgets[0].Peak, result.Left)
	}
}

func TestWorkaroundIsFlagsWhereTheySufficeAndGetsThrough(t *testing.T) {
	s := fixtureOf(4)
	// The second blocker of this pod shows only once the first is lifted.
	s.app("debug", "n0", bare, scratch)
	way := forecastOf(t, s.View, nil, quick()).Workaround
	if want := []string{"--delete-unmanaged-pods", "--delete-emptydir-data"}; !slices.Equal(way.Flags, want) || way.Policy != "" || len(way.Costs) != 2 {
		t.Errorf("the way past is %+v, want %v with their costs", way, want)
	}

	s.app("db", "n1 n2", stateful)
	s.budget("db", "db", 0)
	s.job("batch", "n3", 0)
	way = forecastOf(t, s.View, nil, quick()).Workaround
	policy := policyOf(t, way.Policy)
	if len(way.Flags) > 0 || len(policy.Exceptions) != 2 || *policy.WaitFor.Deadline != (metav1.Duration{Duration: time.Hour}) {
		t.Errorf("the way past is %+v, want a deadline and two exceptions", way)
	}
	if result := forecastOf(t, s.View, policy, quick()); len(result.Left) > 0 {
		t.Errorf("with %s, %v are left", way.Policy, result.Left)
	}
}

func TestWorkaroundDoesNotReachTheEmptyDirsOfVMs(t *testing.T) {
	s := fixtureOf(3)
	s.app("cache", "n0", scratch)
	s.vm("vm", "n1")
	way := forecastOf(t, s.View, nil, quick()).Workaround
	if e := policyOf(t, way.Policy).Exceptions; len(way.Flags) > 0 || len(e) != 1 || e[0].Selector != "app=cache" {
		t.Errorf("the way past is %+v, want an exception for the cache alone", way)
	}
}
