package budget

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
)

func TestPercentageRoundsDownToNoLessThanOne(t *testing.T) {
	for _, c := range []struct {
		limit       string
		total, want int
	}{{"20%", 10, 2}, {"20%", 14, 2}, {"20%", 4, 1}, {"100%", 7, 7}, {"0%", 10, 0}, {"0", 10, 0}, {"3", 2, 3}} {
		limit, err := ParseLimit(intstr.Parse(c.limit))
		if got := limit.Of(c.total); err != nil || got != c.want || limit.String() != c.limit {
			t.Errorf("%s of %d: got %s = %d, %v; want %d", c.limit, c.total, limit, got, err, c.want)
		}
	}
}

func TestMalformedLimitIsRefused(t *testing.T) {
	for _, text := range []string{"", "%", "-1", "-5%", "101%", "2.5", "12.5%", "20 %", "two"} {
		if limit, err := ParseLimit(intstr.Parse(text)); err == nil {
			t.Errorf("%q was read as %s", text, limit)
		}
	}
}

// slotsIn returns a slot of pool 0 for each letter, which is its zone; "-" is no zone.
func slotsIn(zones string) []Slot {
	var slots []Slot
	for i, zone := range zones {
		slots = append(slots, Slot{Name: fmt.Sprint("n", i), Labels: map[string]string{"zone": string(zone)}})
		if zone == '-' {
			slots[i].Labels = nil
		}
	}
	return slots
}

func wantBudgets(t *testing.T, l *Ledger, want ...*Budget) {
	t.Helper()
	if diff := cmp.Diff(want, l.Budgets()); diff != "" {
		t.Error(diff)
	}
}

func TestEachValueOfALabelHasItsOwnBudget(t *testing.T) {
	l := NewLedger([]Rule{{Name: "zone", Each: "zone", Limit: Limit{50, true}}, {Name: "rest", Covers: UnbudgetedNodes, Limit: Default()}}, slotsIn("aaaab-"))
	wantBudgets(t, l, &Budget{Name: "zone=a", Limit: 2, Total: 4}, &Budget{Name: "zone=b", Limit: 1, Total: 1}, &Budget{Name: "rest", Limit: 1, Total: 1})
}

func TestPoolsAndTheControlPlaneAreCountedApart(t *testing.T) {
	slots := slotsIn("aaaaa")
	slots[0].ControlPlane, slots[3].Pool, slots[4].Pool = true, 1, NoPool
	l := NewLedger([]Rule{
		{Name: "control plane", Covers: ControlPlaneNodes, Limit: Limit{Amount: 1}},
		{Name: "second", Covers: PoolNodes, Pool: 1, Limit: Limit{Amount: 4}},
		{Name: "first by default", Covers: UnbudgetedNodes, Limit: Default()},
		{Name: "second by default", Covers: UnbudgetedNodes, Pool: 1, Limit: Default()},
	}, slots)
	wantBudgets(t, l, &Budget{Name: "control plane", Limit: 1, Total: 1}, &Budget{Name: "second", Limit: 4, Total: 1}, &Budget{Name: "first by default", Limit: 1, Total: 3})
}

func TestBudgetThatOthersSpentAdmitsOnlyNodesThatAreDown(t *testing.T) {
	slots := slotsIn("aaa")
	slots[0].Down, slots[1].Down = true, true
	l := NewLedger([]Rule{{Name: "all", Limit: Limit{Amount: 1}}}, slots)
	spent := l.Refusal(2)
	if spent == nil || !slices.Equal(l.Spenders(spent), []string{"n0", "n1"}) {
		t.Fatalf("a healthy node meets %+v", spent)
	}
	if refusal := l.Refusal(0); refusal != nil {
		t.Fatalf("a node that is down already meets %+v", refusal)
	}
	if l.Start(0); l.Refusal(1) == nil {
		t.Error("a second node may start under a limit of one")
	}
}

func TestLimitOfZeroHoldsEvenANodeThatIsDown(t *testing.T) {
	if NewLedger([]Rule{{Name: "held"}}, []Slot{{Down: true}}).Refusal(0) == nil {
		t.Error("the node may start")
	}
}

func drawRules(t *rapid.T) []Rule {
	var rules []Rule
	for i := range rapid.IntRange(1, 4).Draw(t, "rules") {
		rule := Rule{
			Name:   fmt.Sprint("rule", i),
			Limit:  rapid.SampledFrom([]Limit{{1, false}, {2, false}, {0, false}, {25, true}, {60, true}}).Draw(t, "limit"),
			Covers: rapid.SampledFrom([]Coverage{AllNodes, PoolNodes, CheckedNodes, ControlPlaneNodes}).Draw(t, "covers"),
			Each:   rapid.SampledFrom([]string{"", "zone"}).Draw(t, "each"),
		}
		if rapid.Bool().Draw(t, "selects") {
			rule.Selector = labels.SelectorFromSet(labels.Set{"zone": "a"})
		}
		rules = append(rules, rule)
	}
	return append(rules, Rule{Name: "unchecked", Covers: UncheckedNodes, Limit: Limit{50, true}}, Rule{Name: "default", Covers: UnbudgetedNodes, Limit: Default()})
}

func drawSlots(t *rapid.T) []Slot {
	slots := slotsIn(rapid.StringMatching(`[abc-]{1,20}`).Draw(t, "zones"))
	for i := range slots {
		state := rapid.IntRange(0, 12).Draw(t, "state")
		slots[i].Down, slots[i].InFlight, slots[i].ControlPlane = state == 9 || state == 10, state == 10 || state == 11, state == 8
		slots[i].Pool = rapid.IntRange(NoPool, 1).Draw(t, "pool")
	}
	return slots
}

func TestStartingWhatIsAdmittedExceedsNoBudgetAndWastesNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules, slots := drawRules(t), drawSlots(t)
		before, l := NewLedger(rules, slices.Clone(slots)), NewLedger(rules, slices.Clone(slots))
		for i := range slots {
			if slots[i].InFlight {
				if !l.Down(i) {
					t.Fatalf("%s is in flight, but not down", slots[i].Name)
				}
				continue
			}
			started := slices.Clone(slots)
			started[i].InFlight = true
			exceeds := slices.ContainsFunc(NewLedger(rules, started).Selecting(i), func(b *Budget) bool {
				return b.InFlight > b.Limit || !slots[i].Down && b.Down > b.Limit
			})
			if refusal := l.Refusal(i); exceeds != (refusal != nil) {
				t.Fatalf("starting %s would exceed a budget: %t, but the refusal is %+v", slots[i].Name, exceeds, refusal)
			}
			if !exceeds {
				l.Start(i)
				slots[i].InFlight = true
			}
		}
		if diff := cmp.Diff(NewLedger(rules, slots).Budgets(), l.Budgets()); diff != "" {
			t.Fatalf("the running count differs from a new one:\n%s", diff)
		}
		for i, b := range l.Budgets() {
			if earlier := before.Budgets()[i]; b.Down > max(b.Limit, earlier.Down) || len(l.Spenders(b)) != b.Down {
				t.Fatalf("%+v became %+v, spent by %v", earlier, b, l.Spenders(b))
			}
		}
	})
}

func TestStartingASlotTwiceCountsItOnce(t *testing.T) {
	l := NewLedger([]Rule{{Name: "all", Limit: Limit{Amount: 2}}}, slotsIn("aa"))
	l.Start(0)
	l.Start(0)
	wantBudgets(t, l, &Budget{Name: "all", Limit: 2, Total: 2, Down: 1, InFlight: 1})
}
