package roll

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
)

type named string

func (n named) Cluster() string { return string(n) }

func TestClustersGoOnAfterABlockerButNotAfterAFailure(t *testing.T) {
	const done, blocked, postponed, halted = named(rollout.Complete), named(rollout.Blocked), named(rollout.Postponed), named(rollout.Halted)
	for _, c := range []struct {
		outcomes []named
		runs     int
		want     rollout.Outcome
	}{
		{[]named{done, done}, 2, rollout.Complete},
		{[]named{blocked, postponed, done}, 3, rollout.Blocked},
		{[]named{postponed, done}, 2, rollout.Postponed},
		{[]named{blocked, halted, done}, 2, rollout.Halted},
	} {
		runs := 0
		got, err := InOrder(t.Context(), c.outcomes, func(n named) (rollout.Outcome, error) { runs++; return rollout.Outcome(n), nil })
		if got != c.want || runs != c.runs || err != nil {
			t.Errorf("%v end as %s after %d runs (%v)", c.outcomes, got, runs, err)
		}
	}
}

func TestQueueLetsOnePoolOfAClusterRoll(t *testing.T) {
	var q Queue
	leave, _ := q.Enter("a")
	second, free := q.Enter("a")
	if other, _ := q.Enter("b"); second != nil || other == nil {
		t.Fatal("a second pool of the cluster got in, or one of another cluster did not")
	}
	leave()
	<-free
	third, _ := q.Enter("a")
	leave()
	if fourth, _ := q.Enter("a"); third == nil || fourth != nil {
		t.Error("leaving twice freed the next pool's turn")
	}
}

func TestPolicyFileReplacesThePoolsAndFlagsGoOnTop(t *testing.T) {
	stated := &v1alpha1.RolloutPolicy{MaxUnavailable: new(intstr.FromInt(1)), DeleteEmptyDirData: true}
	flags := v1alpha1.RolloutPolicy{MaxUnavailable: new(intstr.FromInt(3)), AllowPending: true}
	if got := (&PolicyOverride{Flags: flags}).Apply(stated); got.MaxUnavailable.IntValue() != 3 || !got.AllowPending || !got.DeleteEmptyDirData {
		t.Errorf("flags give %+v", got)
	}
	if got := (&PolicyOverride{File: &v1alpha1.RolloutPolicy{}}).Apply(stated); got.MaxUnavailable != nil || got.DeleteEmptyDirData {
		t.Errorf("an empty file gives %+v", got)
	}
	if stated.MaxUnavailable.IntValue() != 1 || stated.AllowPending {
		t.Error("the Pool's own policy was changed")
	}
}

func TestSurgeIsCutToTheRoomThatThereIs(t *testing.T) {
	for _, c := range []struct {
		room         pool.Headroom
		reservation  *pool.Capacity
		want, warned int
	}{
		{pool.Headroom{}, nil, 3, 0},
		{pool.Headroom{Nodes: 1, Limit: "the range"}, nil, 1, 1},
		{pool.Headroom{Nodes: -1, Limit: "the range"}, nil, 0, 1},
		{pool.Headroom{}, &pool.Capacity{Reservation: pool.Reservation{ID: "r"}, Free: 2}, 2, 1},
	} {
		policy := &v1alpha1.RolloutPolicy{MaxSurge: new(intstr.FromInt(3))}
		warnings := Pool{Observed: &pool.Observed{Surge: &c.room}, Capacity: c.reservation}.limitSurge(policy)
		if policy.MaxSurge.IntValue() != c.want || len(warnings) != c.warned {
			t.Errorf("with %+v the surge is %s, with %q", c, policy.MaxSurge, warnings)
		}
	}
}
