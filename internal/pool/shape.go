package pool

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/view"
)

// Shape is a pool in terms that every provider shares.
type Shape struct {
	Name    string
	PerZone int
	// Bounds is set where the provider takes an autoscaler's bounds in place of a size.
	Bounds *v1alpha1.Autoscaling
	// Zones all have the same size. A provider that does not spread a pool reports one, with no name.
	Zones []Zone
	// Labels leaves out the provider's own.
	Labels   map[string]string
	Taints   []corev1.Taint
	Settings []Setting
	// Protected is spec.deletionProtection. The provider keeps it, so that it holds with no file at hand.
	Protected bool
}

// Zone is a pool's place in one zone. Its settings are all fixed.
type Zone struct {
	Name     string
	Settings []Setting
}

// Setting is one of a provider's own fields. It is compared only if both sides have it: a file need
// not state it, and a provider need not report it.
type Setting struct {
	// Field is the path in a Pool, without "spec.".
	Field string
	Value string
	// Alias is the name that people know Value by, if that is an id.
	Alias string
	// Fixed is set, on the desired side, for a field that cannot change in place. It says what to do instead.
	Fixed string
	// Effect, on the desired side, is what a change does to the pool's machines.
	Effect Effect
	// Late, on the desired side, holds a change back until the pool has shrunk.
	Late bool
}

// Desired is a Pool with everything looked up.
type Desired struct {
	Shape
	Pool *v1alpha1.Pool
	// BornWith holds the labels that the provider gives a new node, as far as known.
	BornWith map[string]string
	// Accelerated is set for machines with GPUs.
	Accelerated bool
	// Forces is set if a rollout that the provider runs deletes, in the end, the pods that will not leave.
	Forces   bool
	Warnings []string

	// Capacity is the reservation to run on, and Purchase is set while that is still to be bought.
	Capacity *Capacity
	Purchase *Purchase
	// Outgoing is the reservation that the pool has, if that is another.
	Outgoing *Capacity

	// Refusals are the checks that a listed pool's machines failed.
	Refusals []Refusal
}

// Observed is a pool as its provider reports it.
type Observed struct {
	Shape
	ID string
	// MachineType is the provider's name for the kind of machine.
	MachineType string
	// Spec describes the pool so that planning it shows no change.
	Spec v1alpha1.PoolSpec
	// Selector holds the labels that pick exactly the pool's Nodes.
	Selector map[string]string
	// Machines are in the order in which a shrink takes them.
	Machines []Machine
	// Listed is set for a pool of machines that its owner lists. It says how to change its size.
	Listed string

	Deleting bool
	// Unbalanced is set while the provider does not keep the zones at their size.
	Unbalanced bool
	// Autoscaler is set while something else owns the size. It says how to take that back.
	Autoscaler string
	// Messages are the provider's reports of trouble.
	Messages []string
	// Waiting is what the provider itself waits for, in words that follow "waiting for".
	Waiting string
	// Failure says why waiting will not help the pool, and what will.
	Failure string
	// Locked is set while the provider works on the pool's nodes, so that no drain of ours may begin.
	Locked bool
	// Stepwise is set where a step may take several calls, each of which changes its diff.
	Stepwise bool
	// Owner names the object whose controller keeps the pool. Unsynced is what that controller is yet
	// to do, Suspended is set while we have paused it, and Frozen says why it takes no change from us.
	Owner, Unsynced, Frozen string
	Suspended               bool
	// Facts are what the provider's own tool lists of a pool.
	Facts []Fact

	// Behind is set until the machines reflect the last change to the pool.
	Behind bool
	// Held is set while we keep the provider from replacing outdated machines, in order to do that ourselves.
	Held bool
	// CanSurge is set if the provider can add a machine, and later remove a chosen one.
	CanSurge bool
	// Headroom, if set, limits such machines.
	Headroom *Headroom
	// DroppedLabels and DroppedTaints have left the pool, and are ours to take off its Nodes.
	DroppedLabels map[string]string
	DroppedTaints []corev1.Taint
	Reservation   Reservation
}

// Headroom is how many more machines a pool can have, and what limits them.
type Headroom struct {
	Nodes int
	Limit string
}

// Fact is one column of a provider's own listing.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Machine is one of a pool's machines.
type Machine struct {
	view.Machine
	// Name is set where people know the machine by that and not by its id.
	Name          string
	Zone, Address string
	// Release is the version that it runs, and Target the one that an update brings.
	Release, Target string
	// Healthy is the provider's verdict on a running machine.
	Healthy bool
	// Leaving is set while it is being deleted.
	Leaving bool
	// Starting is set until a new machine has first been judged, where that changes which a shrink takes.
	Starting bool
	// MadeWith, where it is known of an outdated machine, holds by field every setting that outdates.
	MadeWith map[string]string
	Listing  Listing
}

// Unborn reports whether the machine is still being made.
func (m *Machine) Unborn() bool { return m.State == view.MachineBusy && !m.Leaving }

// Unspread reports whether the provider keeps the pool in one place, with no zones to add or remove.
func (s *Shape) Unspread() bool { return len(s.Zones) == 1 && s.Zones[0].Name == "" }

// Size returns the number of nodes in all.
func (s *Shape) Size() int { return s.PerZone * len(s.Zones) }

// Zone returns the named zone, or nil.
func (s *Shape) Zone(name string) *Zone {
	if i := slices.IndexFunc(s.Zones, func(z Zone) bool { return z.Name == name }); i >= 0 {
		return &s.Zones[i]
	}
	return nil
}

// ZoneNames returns the names of the zones.
func (s *Shape) ZoneNames() []string {
	if s.Unspread() {
		return nil
	}
	names := make([]string, len(s.Zones))
	for i, zone := range s.Zones {
		names[i] = zone.Name
	}
	return names
}

// Wants returns what a node of this shape needs to be usable.
func (s *Shape) Wants(ready *v1alpha1.Readiness) view.Wants {
	wants := view.Wants{Labels: s.Labels, Taints: s.Taints}
	if ready != nil {
		wants.Allocatable = view.ResourcesOf(ready.Allocatable)
	}
	return wants
}

// ValueOf returns the value of a field among settings, or "".
func ValueOf(settings []Setting, field string) string {
	setting, _ := lookUp(settings, field)
	return setting.Value
}

func lookUp(settings []Setting, field string) (Setting, bool) {
	if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Field == field }); i >= 0 {
		return settings[i], true
	}
	return Setting{}, false
}

// String shows the value, with its alias if it has one.
func (s Setting) String() string {
	if s.Alias == "" || s.Alias == s.Value {
		return s.Value
	}
	return s.Alias + " (" + s.Value + ")"
}

// Find returns the pool of a name, or nil.
func Find(pools []*Observed, name string) *Observed {
	if i := slices.IndexFunc(pools, func(o *Observed) bool { return o.Name == name }); i >= 0 {
		return pools[i]
	}
	return nil
}

// Staying returns the ids of a zone's machines that are not being deleted, first to go first.
func (o *Observed) Staying(zone string) []string {
	var ids []string
	for _, m := range o.Machines {
		if m.Zone == zone && !m.Leaving {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func (o *Observed) staying() []Machine {
	return slices.DeleteFunc(slices.Clone(o.Machines), func(m Machine) bool { return m.Leaving })
}

// TaintsOf converts a Pool's taints.
func TaintsOf(spec *v1alpha1.PoolSpec) []corev1.Taint {
	var taints []corev1.Taint
	for _, t := range spec.Taints {
		taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return taints
}
