package pool

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// The fields of a diff that every provider shares.
const (
	labelField      = "label"
	taintField      = "taint"
	zoneField       = "zone"
	sizeField       = "nodes per zone"
	totalField      = "size"
	boundsField     = "autoscaling"
	protectionField = "deletionProtection"
	balanceField    = "auto-rebalance"
)

const inPlaceRefusal = "it cannot change in place; "

// Plan returns the steps that turn observed, which is nil for no pool, into desired.
//
// Taints come before zones, so that no node is born without them. Machines are added before any
// are removed, so that the pods of those have somewhere to go. Replacements come last, so that no
// machine is replaced only to be removed.
func Plan(desired Desired, observed *Observed) Changes {
	if observed != nil && observed.Listed != "" {
		return planListed(desired, observed)
	}
	c := Changes{Steps: []Step{}, Warnings: slices.Clone(desired.Warnings), Vacates: desired.Capacity.Ends() || desired.Outgoing.Ends()}
	exists := observed != nil && !observed.Deleting
	if exists {
		c.Existing = idsOf(observed.Machines)
		if under := desired.CapacityUnder(observed); under.Ending() {
			observed = c.vacate(under, observed)
		}
	}
	if desired.Purchase != nil {
		c.Steps = append(c.Steps, desired.Purchase.step())
	}
	if !exists {
		observed = c.create(desired)
	}
	c.add(SetTaints, diffTaints(observed.Taints, desired.Taints))
	c.add(SetLabels, diffLabels(observed.Labels, desired.Labels))
	sized := desired.SizedFor(observed)
	shrinks := sized.PerZone < min(observed.PerZone, len(observed.staying()))
	early, late := desired.split(shrinks)
	outdating := c.configure(early, diffProtection(observed.Protected, desired.Protected), observed)

	if observed.sizedElsewhere() && sized.PerZone != desired.PerZone {
		c.Warnings = append(c.Warnings, "the size is left alone, since "+observed.Autoscaler)
	}
	c.reshape(&sized, observed)
	c.leaveOpen(observed)
	c.replace(append(outdating, c.configure(late, nil, observed)...), desired.Settings, observed)
	if observed.Suspended {
		c.Steps = append(c.Steps, Step{Kind: Resume})
	}
	if desired.Capacity.Awaited() {
		c.postpone()
	}
	c.showSuccession(desired.Pool)
	c.heedOwner(observed)
	return c
}

// split returns the settings that change before a shrink, and those that change after it.
func (d *Desired) split(shrinks bool) (early, late []Setting) {
	for _, setting := range d.Settings {
		if setting.Late && shrinks {
			late = append(late, setting)
		} else {
			early = append(early, setting)
		}
	}
	return early, late
}

// heedOwner refuses every step on a pool whose owner takes no change.
func (c *Changes) heedOwner(observed *Observed) {
	if observed.Frozen != "" && len(c.Steps) > 0 {
		c.Refusals = append(c.Refusals, Refusal{Change: Change{Field: "owner", From: observed.Owner}, Reason: observed.Frozen})
	}
}

// SizedFor returns the desired shape, with the size that it comes to for a pool. Observed may be nil.
func (d *Desired) SizedFor(observed *Observed) Shape {
	sized := d.Shape
	switch {
	case d.Capacity.Ending():
		sized.PerZone, sized.Bounds = 0, nil
	case observed == nil || observed.Deleting:
	case d.Bounds != nil:
		sized.PerZone = min(max(observed.PerZone, int(d.Bounds.Min)), int(d.Bounds.Max))
	case observed.sizedElsewhere():
		sized.PerZone = observed.PerZone
	}
	return sized
}

// AtBirth returns the shape in which a pool is created: empty, if no machine could launch yet.
func (d *Desired) AtBirth() Shape {
	born := d.Shape
	if d.Capacity.Awaited() {
		born.PerZone, born.Bounds = 0, nil
	}
	return born
}

// sizedElsewhere reports whether an autoscaler has the size, with bounds that no Pool can state.
func (o *Observed) sizedElsewhere() bool { return o.Autoscaler != "" && o.Bounds == nil }

// PlanDeletion returns the steps that delete a pool, which may be gone already.
func PlanDeletion(observed *Observed, protected bool) Changes {
	c := Changes{Steps: []Step{}}
	if observed == nil || observed.Deleting {
		return c
	}
	if observed.Listed != "" {
		c.Refusals = []Refusal{{Change: Change{Field: totalField, From: "the inventory's"}, Reason: observed.Listed}}
		return c
	}
	c.Existing = idsOf(observed.Machines)
	if protected || observed.Protected {
		c.Refusals = []Refusal{{Change: Change{Field: protectionField, From: "true"}, Reason: "the pool is protected from deletion; apply it with deletionProtection: false first"}}
		return c
	}
	if observed.Autoscaler != "" {
		c.Warnings = []string{"new nodes may appear during the drain, since " + observed.Autoscaler}
	}
	c.Steps = append(c.Steps, Step{Kind: Delete, Diff: []Change{{Field: "id", From: observed.ID}}, Takes: idsOf(observed.staying())})
	c.heedOwner(observed)
	return c
}

// PlanRelease returns the steps of a deletion that leaves the pool running.
func PlanRelease(observed *Observed) Changes {
	c := Changes{Steps: []Step{}}
	if observed != nil && observed.Owner != "" {
		c.add(Release, []Change{{Field: "owner", From: observed.Owner}})
		c.heedOwner(observed)
	}
	return c
}

// create plans a new pool, and returns it as it is after that step.
func (c *Changes) create(desired Desired) *Observed {
	born := desired.AtBirth()
	created := &Observed{Shape: Shape{PerZone: born.PerZone, Bounds: born.Bounds, Labels: born.Labels, Protected: born.Protected}}
	size := Change{Field: born.sizeField(), To: strconv.Itoa(born.PerZone)}
	step := Step{Kind: Create, Diff: slices.Concat(added("", born.Settings), []Change{size}, diffBounds(nil, born.Bounds),
		diffProtection(false, born.Protected), diffLabels(nil, born.Labels))}
	if born.Unspread() {
		created.Zones, step.Adds = born.Zones, born.PerZone
	}
	c.Steps = append(c.Steps, step)
	return created
}

func (c *Changes) add(kind StepKind, diff []Change) {
	if len(diff) > 0 {
		c.Steps = append(c.Steps, Step{Kind: kind, Diff: diff})
	}
}

// compare returns the changes that can be made in place, and refuses the others.
func (c *Changes) compare(prefix string, observed, desired []Setting) (inPlace []Change) {
	for _, want := range desired {
		have, reported := lookUp(observed, want.Field)
		if !reported || have.Value == want.Value {
			continue
		}
		change := Change{Field: prefix + want.Field, From: have.String(), To: want.String()}
		if want.Fixed == "" {
			inPlace = append(inPlace, change)
			continue
		}
		c.Refusals = append(c.Refusals, Refusal{Change: change, Reason: inPlaceRefusal + want.Fixed})
	}
	return inPlace
}

// reshape plans the zones and the size.
func (c *Changes) reshape(sized *Shape, observed *Observed) {
	zones, perZone := sized.Zones, sized.PerZone
	resize := Step{Kind: Resize, Diff: diffSize(sized, observed)}
	// A resize acts on every zone that the pool has at the time. One that can take a machine
	// comes last, once the zones that leave are gone.
	shrinks := len(resize.Diff) > 0 && (perZone < observed.PerZone ||
		slices.ContainsFunc(observed.Zones, func(z Zone) bool { return len(observed.Staying(z.Name)) > perZone }))
	grows := len(resize.Diff) > 0 && !shrinks
	shortfall := func(zone string) int { return max(perZone-observed.expected(zone), 0) }

	bornPerZone := observed.PerZone
	if grows {
		for _, zone := range observed.Zones {
			resize.Adds += shortfall(zone.Name)
		}
		c.Steps, bornPerZone = append(c.Steps, resize), perZone
	}
	for _, zone := range zones {
		prefix := fmt.Sprintf("%s %s: ", zoneField, zone.Name)
		if have := observed.Zone(zone.Name); have != nil {
			c.compare(prefix, have.Settings, zone.Settings)
			staying := observed.Staying(zone.Name)
			resize.Takes = append(resize.Takes, staying[:max(len(staying)-perZone, 0)]...)
			resize.Adds += shortfall(zone.Name)
			continue
		}
		diff := append([]Change{{Field: zoneField, To: zone.Name}}, added(prefix, zone.Settings)...)
		c.Steps = append(c.Steps, Step{Kind: AddZone, Zone: zone.Name, Diff: diff, Adds: bornPerZone})
		resize.Passing += max(bornPerZone-perZone, 0)
		resize.Adds += max(perZone-bornPerZone, 0)
	}
	for _, zone := range observed.Zones {
		if slices.ContainsFunc(zones, func(z Zone) bool { return z.Name == zone.Name }) {
			continue
		}
		step := Step{Kind: RemoveZone, Zone: zone.Name, Diff: []Change{{Field: zoneField, From: zone.Name}}, Takes: observed.Staying(zone.Name)}
		if grows {
			step.Passing = shortfall(zone.Name)
		}
		c.Steps = append(c.Steps, step)
	}
	if shrinks {
		c.Steps = append(c.Steps, resize)
	}
}

func (s *Shape) sizeField() string {
	if s.Unspread() {
		return totalField
	}
	return sizeField
}

func diffBounds(have, want *v1alpha1.Autoscaling) []Change {
	show := func(bounds *v1alpha1.Autoscaling) map[string]string {
		if bounds == nil {
			return nil
		}
		return map[string]string{"": fmt.Sprintf("%d to %d nodes", bounds.Min, bounds.Max)}
	}
	return DiffMaps(boundsField, show(have), show(want))
}

func diffSize(sized *Shape, observed *Observed) []Change {
	diff := diffBounds(observed.Bounds, sized.Bounds)
	if sized.PerZone != observed.PerZone {
		diff = append(diff, Change{sized.sizeField(), strconv.Itoa(observed.PerZone), strconv.Itoa(sized.PerZone)})
	}
	if observed.Unbalanced && observed.Autoscaler == "" {
		diff = append(diff, Change{balanceField, "off", "on"})
	}
	return diff
}

// expected counts the machines that a zone has or is about to have.
func (o *Observed) expected(zone string) int {
	if o.Unbalanced {
		return len(o.Staying(zone))
	}
	return max(o.PerZone, len(o.Staying(zone)))
}

func idsOf(machines []Machine) []string {
	var ids []string
	for _, m := range machines {
		ids = append(ids, m.ID)
	}
	return ids
}

func added(prefix string, settings []Setting) []Change {
	var diff []Change
	for _, setting := range settings {
		diff = append(diff, Change{Field: prefix + setting.Field, To: setting.String()})
	}
	return diff
}

func diffProtection(have, want bool) []Change {
	switch {
	case want && !have:
		return []Change{{Field: protectionField, To: "true"}}
	case have && !want:
		return []Change{{Field: protectionField, From: "true"}}
	}
	return nil
}

func diffLabels(have, want map[string]string) []Change {
	show := func(labels map[string]string) map[string]string {
		shown := map[string]string{}
		for key, value := range labels {
			shown[key] = key + "=" + value
		}
		return shown
	}
	return DiffMaps(labelField, show(have), show(want))
}

func diffTaints(have, want []corev1.Taint) []Change {
	show := func(taints []corev1.Taint) map[string]string {
		shown := map[string]string{}
		for _, taint := range taints {
			shown[taint.Key+":"+string(taint.Effect)] = taint.ToString()
		}
		return shown
	}
	return DiffMaps(taintField, show(have), show(want))
}

// DiffMaps returns a change for each key whose value differs, in order of key.
func DiffMaps(field string, have, want map[string]string) []Change {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(have)), maps.Keys(want))
	slices.Sort(keys)
	var diff []Change
	for _, key := range slices.Compact(keys) {
		if have[key] != want[key] {
			diff = append(diff, Change{field, have[key], want[key]})
		}
	}
	return diff
}
