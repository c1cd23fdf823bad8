package ibm

import (
	"cmp"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/pool"
)

// The steps that spread a pool.
const (
	addZone    pool.StepKind = "addZone"
	removeZone pool.StepKind = "removeZone"
)

// pickLimit is how long a shrink waits for workers that are coming up. After it they count as stuck.
const pickLimit = 30 * time.Minute

// Plan implements pool.Cluster.
func (*cluster) Plan(desired pool.Desired, observed *pool.Observed) pool.Changes {
	return pool.Plan(desired, observed, planZones)
}

// planZones adds workers before it removes any, so that the pods of those have somewhere to go. IBM
// keeps all of a pool's zones at one size.
func planZones(c *pool.Changes, sized *pool.Shape, observed *pool.Observed) {
	perZone, newZoneSize := sized.PerZone, observed.PerZone
	resize := pool.Step{Kind: pool.Resize, Summary: "resize the pool", Diff: pool.DiffSize(sized, observed)}
	if observed.NoBackfill != "" && observed.Autoscaler == "" {
		resize.Diff = append(resize.Diff, pool.Change{Field: "auto-rebalance", From: "off", To: "on"})
	}
	// A resize acts on every zone that the pool has at the time. One that can remove a worker
	// comes last, once the zones that leave are gone.
	shrinks := len(resize.Diff) > 0 && (perZone < observed.PerZone ||
		slices.ContainsFunc(observed.Zones, func(z pool.Zone) bool { return len(observed.RemainingIn(z.Name)) > perZone }))
	grows := len(resize.Diff) > 0 && !shrinks
	shortfall := func(zone string) int { return max(perZone-expected(observed, zone), 0) }
	if grows {
		for _, zone := range observed.Zones {
			resize.Adds += shortfall(zone.Name)
		}
		c.Steps, newZoneSize = append(c.Steps, resize), perZone
	}
	for _, zone := range sized.Zones {
		prefix := "zone " + zone.Name + ": "
		if have := observed.Zone(zone.Name); have != nil {
			c.Compare(prefix, have.Settings, zone.Settings)
			staying := observed.RemainingIn(zone.Name)
			resize.Drains = append(resize.Drains, staying[:max(len(staying)-perZone, 0)]...)
			resize.Adds += shortfall(zone.Name)
			continue
		}
		diff := append([]pool.Change{{Field: "zone", To: zone.Name}}, pool.Added(prefix, zone.Settings)...)
		c.Steps = append(c.Steps, pool.Step{Kind: addZone, Summary: "add zone " + zone.Name, Zone: zone.Name, Diff: diff, Adds: newZoneSize})
		resize.Temporary += max(newZoneSize-perZone, 0)
		resize.Adds += max(perZone-newZoneSize, 0)
	}
	for _, zone := range observed.Zones {
		if sized.Zone(zone.Name) != nil {
			continue
		}
		step := pool.Step{
			Kind: removeZone, Summary: "remove zone " + zone.Name, Zone: zone.Name, Diff: []pool.Change{{Field: "zone", From: zone.Name}},
			Drains: observed.RemainingIn(zone.Name), Destructive: true,
		}
		if grows {
			step.Temporary = shortfall(zone.Name)
		}
		c.Steps = append(c.Steps, step)
	}
	if shrinks {
		waitForStartingWorkers(c, &resize, observed)
		c.Steps = append(c.Steps, resize)
	}
}

// expected counts the workers that a zone has or is about to have.
func expected(o *pool.Observed, zone string) int {
	if o.NoBackfill != "" {
		return len(o.RemainingIn(zone))
	}
	return max(o.PerZone, len(o.RemainingIn(zone)))
}

// waitForStartingWorkers holds a shrink back while workers are coming up, as IBM picks by state, and lets a later
// plan remove other workers of their zones. A shrink of only such workers has nothing to drain.
func waitForStartingWorkers(c *pool.Changes, resize *pool.Step, observed *pool.Observed) {
	if !slices.ContainsFunc(observed.Machines, func(m pool.Machine) bool { return !m.NotProvisioned() && slices.Contains(resize.Drains, m.ID) }) {
		return
	}
	for _, zone := range observed.Zones {
		starting := slices.ContainsFunc(observed.Machines, func(m pool.Machine) bool { return m.Zone == zone.Name && !m.Leaving && m.Starting })
		if starting || observed.Refills(zone) && len(observed.Messages) == 0 {
			resize.Wait, resize.WaitLimit = cmp.Or(resize.Wait, "every worker of zone "+zone.Name+" to run, as the resize picks by state"), pickLimit
			c.Existing = slices.DeleteFunc(c.Existing, func(id string) bool { return slices.Contains(observed.RemainingIn(zone.Name), id) })
			c.Warnings = append(c.Warnings, "workers of zone "+zone.Name+" are still coming up, so the resize may take others there than those named")
		}
	}
}
