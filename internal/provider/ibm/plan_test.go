package ibm

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// zonedCloud is a provider that takes each step in the plainest way, and keeps every zone at its size.
type zonedCloud struct {
	pool   *pool.Observed
	serial int
	// born and removed hold the ids of machines, and untainted those born without their pool's final taints.
	born, removed, untainted []string
}

func (c *zonedCloud) take(step pool.Step, desired pool.Desired) {
	o := c.pool
	switch step.Kind {
	case pool.Create:
		c.pool = &pool.Observed{ID: "new", Shape: pool.Shape{
			PerZone: desired.PerZone, Labels: desired.Labels, Settings: desired.Settings, Protected: desired.Protected,
		}}
		return
	case pool.SetTaints:
		o.Taints = desired.Taints
	case pool.SetLabels:
		o.Labels = desired.Labels
	case pool.Configure:
		o.Protected = desired.Protected
	case addZone:
		o.Zones = append(o.Zones, *desired.Zone(step.Zone))
		c.balance(step.Zone, o.PerZone, desired)
	case removeZone:
		o.Zones = slices.DeleteFunc(o.Zones, func(z pool.Zone) bool { return z.Name == step.Zone })
		c.balance(step.Zone, 0, desired)
	case pool.Resize:
		o.PerZone, o.NoBackfill = desired.PerZone, ""
		for _, zone := range o.Zones {
			c.balance(zone.Name, o.PerZone, desired)
		}
	default:
		panic(step.Kind)
	}
}

func (c *zonedCloud) balance(zone string, size int, desired pool.Desired) {
	staying := c.pool.RemainingIn(zone)
	going := staying[:max(len(staying)-size, 0)]
	c.removed = append(c.removed, going...)
	c.pool.Machines = slices.DeleteFunc(c.pool.Machines, func(m pool.Machine) bool { return slices.Contains(going, m.ID) })
	for range size - len(staying) {
		id := c.add(zone)
		if c.born = append(c.born, id); !sameTaints(c.pool.Taints, desired.Taints) {
			c.untainted = append(c.untainted, id)
		}
	}
}

func (c *zonedCloud) add(zone string) string {
	c.serial++
	id := fmt.Sprintf("m%03d", c.serial)
	c.pool.Machines = append(c.pool.Machines, pool.Machine{Machine: view.Machine{ID: id}, Zone: zone, Healthy: true})
	return id
}

func sameTaints(a, b []corev1.Taint) bool {
	return cmp.Equal(a, b, cmpopts.EquateEmpty(), cmpopts.SortSlices(func(a, b corev1.Taint) bool { return a.Key < b.Key }))
}

func drawShape(t *rapid.T, fewestZones int) pool.Shape {
	key, value := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"", "x", "y"})
	shape := pool.Shape{
		PerZone: rapid.IntRange(0, 4).Draw(t, "per zone"), Labels: rapid.MapOf(key, value).Draw(t, "labels"), Protected: rapid.Bool().Draw(t, "protected"),
	}
	for _, name := range rapid.SliceOfNDistinct(key, fewestZones, 3, rapid.ID).Draw(t, "zones") {
		shape.Zones = append(shape.Zones, pool.Zone{Name: name})
	}
	for _, name := range rapid.SliceOfNDistinct(key, 0, 3, rapid.ID).Draw(t, "taints") {
		effect := rapid.SampledFrom([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute}).Draw(t, "effect")
		shape.Taints = append(shape.Taints, corev1.Taint{Key: name, Value: value.Draw(t, "value"), Effect: effect})
	}
	return shape
}

func drawWorld(t *rapid.T) (*zonedCloud, pool.Desired) {
	c, desired := &zonedCloud{}, pool.Desired{Shape: drawShape(t, 1)}
	if rapid.IntRange(0, 5).Draw(t, "exists") == 0 {
		return c, desired
	}
	c.pool = &pool.Observed{ID: "old", Shape: drawShape(t, 0), NoBackfill: rapid.SampledFrom([]string{"", "off"}).Draw(t, "no backfill")}
	for _, zone := range c.pool.Zones {
		count := c.pool.PerZone
		if c.pool.NoBackfill != "" {
			count = rapid.IntRange(0, count+1).Draw(t, "machines")
		}
		for range count {
			c.add(zone.Name)
		}
	}
	return c, desired
}

// converge plans and takes one step at a time, as the engine does, and calls before ahead of each.
func converge(t *rapid.T, c *zonedCloud, desired pool.Desired, before func(pool.Changes)) {
	for range 20 {
		changes := new(cluster).Plan(desired, c.pool)
		if len(changes.Steps) == 0 {
			return
		}
		before(changes)
		c.take(changes.Steps[0], desired)
	}
	t.Fatal("the plan never ends")
}

func TestStepsLeadToTheDesiredPool(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, desired := drawWorld(t)
		converge(t, c, desired, func(pool.Changes) {})
		o := c.pool
		zones := slices.Sorted(slices.Values(o.ZoneNames()))
		if !maps.Equal(o.Labels, desired.Labels) || !sameTaints(o.Taints, desired.Taints) || o.Protected != desired.Protected ||
			!slices.Equal(zones, slices.Sorted(slices.Values(desired.ZoneNames()))) || o.NoBackfill != "" {
			t.Fatalf("the pool ended as %+v", o)
		}
		if readiness := pool.Assess(o, view.Wants{}, nil); readiness.Waiting != "" || readiness.Usable != desired.Size() {
			t.Fatalf("%d of %d machines are usable, waiting for %q", readiness.Usable, desired.Size(), readiness.Waiting)
		}
	})
}

func TestNoMachineIsBornWithoutItsTaints(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, desired := drawWorld(t)
		if converge(t, c, desired, func(pool.Changes) {}); len(c.untainted) > 0 {
			t.Fatalf("%v were born untainted", c.untainted)
		}
	})
}

func TestFirstPlanShowsAllThatHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, desired := drawWorld(t)
		reviewed := new(cluster).Plan(desired, c.pool)
		converge(t, c, desired, func(left pool.Changes) {
			if step := reviewed.FirstUnreviewed(left); step != nil {
				t.Fatalf("step %+v is not in the reviewed plan %+v", *step, reviewed.Steps)
			}
		})
		passing := 0
		for _, step := range reviewed.Steps {
			passing += step.Temporary
		}
		old := slices.DeleteFunc(slices.Clone(c.removed), func(id string) bool { return slices.Contains(c.born, id) })
		slices.Sort(old)
		if len(c.born) != reviewed.Adds() || len(c.removed)-len(old) != passing || !slices.Equal(old, slices.Sorted(slices.Values(reviewed.Drains()))) {
			t.Fatalf("%v were born and %v removed, but the plan was %+v", c.born, c.removed, reviewed.Steps)
		}
	})
}

func TestEveryMachineIsNamedByTheStepThatRemovesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, desired := drawWorld(t)
		var named []string
		converge(t, c, desired, func(left pool.Changes) { named = append(named, left.Steps[0].Drains...) })
		if slices.Sort(named); !slices.Equal(named, slices.Sorted(slices.Values(c.removed))) {
			t.Fatalf("%v were drained, and %v removed", named, c.removed)
		}
	})
}

func TestBalancedPoolNeverDipsBelowItsOldAndNewSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, desired := drawWorld(t)
		if c.pool == nil || c.pool.NoBackfill != "" {
			return
		}
		floor := min(c.pool.Size(), desired.Size())
		converge(t, c, desired, func(pool.Changes) {
			if len(c.pool.Machines) < floor {
				t.Fatalf("the pool is down to %d machines, below %d", len(c.pool.Machines), floor)
			}
		})
	})
}

func TestAutoscaledPoolIsNeverResized(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, desired := drawWorld(t)
		if c.pool == nil {
			return
		}
		c.pool.Autoscaler = "an autoscaler sizes it"
		changes := new(cluster).Plan(desired, c.pool)
		if changes.Has(pool.Resize) || (len(changes.Warnings) > 0) != (desired.PerZone != c.pool.PerZone) {
			t.Fatalf("the plan is %+v", changes)
		}
	})
}

func TestSettingsAreComparedOnlyWhereBothSidesHaveThem(t *testing.T) {
	observed := &pool.Observed{Shape: pool.Shape{
		Settings: []pool.Setting{{Field: "type", Value: "small"}, {Field: "window", Value: "Mon"}, {Field: "unstated", Value: "x"}},
		Zones:    []pool.Zone{{Name: "a", Settings: []pool.Setting{{Field: "subnet", Value: "1"}}}},
	}}
	changes := new(cluster).Plan(pool.Desired{Shape: pool.Shape{
		Settings: []pool.Setting{{Field: "type", Value: "large", Fixed: "move"}, {Field: "window", Value: "Tue"}, {Field: "unreported", Value: "x", Fixed: "move"}},
		Zones:    []pool.Zone{{Name: "a", Settings: []pool.Setting{{Field: "subnet", Value: "2", Alias: "edge", Fixed: "add it again"}}}},
	}}, observed)
	want := pool.Changes{
		Steps: []pool.Step{{Kind: pool.Configure, Summary: "change the settings", Diff: []pool.Change{{Field: "window", From: "Mon", To: "Tue"}}}},
		Refusals: []pool.Refusal{
			{Change: pool.Change{Field: "type", From: "small", To: "large"}, Reason: "it cannot change in place; move"},
			{Change: pool.Change{Field: "zone a: subnet", From: "1", To: "edge (2)"}, Reason: "it cannot change in place; add it again"},
		},
	}
	if diff := cmp.Diff(want, changes, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestShrinkThatTakesAnotherMachineIsBeyondThePlan(t *testing.T) {
	c := &zonedCloud{pool: &pool.Observed{Shape: pool.Shape{PerZone: 2, Zones: []pool.Zone{{Name: "a"}}}}}
	c.add("a")
	c.add("a")
	desired := pool.Desired{Shape: pool.Shape{PerZone: 1, Zones: []pool.Zone{{Name: "a"}}}}
	reviewed := new(cluster).Plan(desired, c.pool)
	slices.Reverse(c.pool.Machines)
	if step := reviewed.FirstUnreviewed(new(cluster).Plan(desired, c.pool)); step == nil || !slices.Equal(step.Drains, []string{"m002"}) {
		t.Errorf("beyond the plan is %+v, want the resize that takes m002", step)
	}
}

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so that the command line can choose others.
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.checks", "2000") != nil {
		os.Exit(2)
	}
	m.Run()
}
