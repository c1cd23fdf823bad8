package pool

import (
	"slices"
	"strconv"
)

// StepKind says what a step does. The values appear in JSON output and saved plans.
type StepKind string

// The steps that a provider takes.
const (
	// Create makes the pool with its labels, size and settings. It need not set taints or add zones.
	Create    StepKind = "create"
	SetTaints StepKind = "setTaints"
	SetLabels StepKind = "setLabels"
	// Configure changes the settings that can change in place.
	Configure StepKind = "configure"
	AddZone   StepKind = "addZone"
	// Resize brings every zone to the desired size, which may be the size that it should have had.
	Resize     StepKind = "resize"
	RemoveZone StepKind = "removeZone"
	Delete     StepKind = "delete"
	// Vacate empties a pool whose reservation ends.
	Vacate StepKind = "vacate"
	// Replace follows our rollout of the outdated machines: it gives the provider its own rollouts back.
	Replace StepKind = "replaceNodes"
	// Discard deletes outdated machines that never came up, and so may never.
	Discard StepKind = "discardMachines"
	// Forget drops the record of labels and taints that have left both the pool and its Nodes.
	Forget StepKind = "forgetMarks"
	// Resume ends the pause of the pool's owner that a shrink needed.
	Resume StepKind = "resumeOwner"
	// Release deletes the pool's owner, and leaves the pool running.
	Release StepKind = "releaseOwner"
	// Buy is taken through a Reserver.
	Buy StepKind = "buy"
	// Join is taken through a Joiner. Enrol gives the pool's labels and taints to listed machines that have Nodes.
	Join  StepKind = "joinHosts"
	Enrol StepKind = "enrolHosts"
)

// The steps that are taken on Nodes.
const (
	// Mend gives Nodes the labels and taints that their pool has and they lack.
	Mend StepKind = "mendNodes"
	// Restore gives back the nodes that were drained for a removal that is no longer wanted.
	Restore StepKind = "restoreNodes"
)

// Step is one change to a pool.
type Step struct {
	Kind StepKind `json:"kind"`
	Zone string   `json:"zone,omitempty"`
	Diff []Change `json:"diff,omitempty"`
	// Adds counts the machines that it orders.
	Adds int `json:"adds,omitempty"`
	// Takes holds the ids of the machines that it removes, which are drained first.
	Takes []string `json:"takes,omitempty"`
	// Passing counts further machines that it removes, which an earlier step orders.
	Passing int `json:"passing,omitempty"`
	// Nodes names the Nodes of Mend and Restore, and the machines of Join and Enrol.
	Nodes []string `json:"nodes,omitempty"`
	// Replaces holds the ids of the machines that it replaces, and Upgrades of those that the provider
	// then updates by itself. Because names the fields that cause either.
	Replaces []string `json:"replaces,omitempty"`
	Upgrades []string `json:"upgrades,omitempty"`
	Because  []string `json:"because,omitempty"`
	// Holds is set where the provider may outdate the machines for the step, and so is kept from replacing them.
	Holds bool `json:"-"`
	// Reservation is the id of the one that Vacate leaves.
	Reservation string `json:"reservation,omitempty"`
	// Postponed is set until the pool's reservation starts.
	Postponed bool `json:"postponed,omitempty"`
}

// Change is one line of a diff. From is empty for what is added, and To for what is removed.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

// Refusal is a change that cannot be made.
type Refusal struct {
	Change
	// Reason gives the cause and the way out.
	Reason string `json:"reason"`
	// Lines, if any, end the reason: they are what to write in the Pool.
	Lines []string `json:"lines,omitempty"`
}

// Changes is the plan for one pool.
type Changes struct {
	Steps    []Step    `json:"steps"`
	Refusals []Refusal `json:"refusals,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
	// Existing holds the ids of the pool's machines when it was planned.
	Existing []string `json:"existing,omitempty"`
	// Vacates is set if the pool is to be emptied whenever its reservation ends.
	Vacates bool `json:"vacates,omitempty"`
}

// Removes reports whether the step takes machines away, and so must follow a drain.
func (s *Step) Removes() bool {
	return s.Kind == Delete || s.Kind == RemoveZone || len(s.Takes) > 0 || s.Passing > 0
}

// OnNodes reports whether the step is taken in the cluster and not at the provider.
func (s *Step) OnNodes() bool { return s.Kind == Mend || s.Kind == Restore }

// Takes returns the ids of all the machines that the steps remove.
func (c *Changes) Takes() []string {
	var ids []string
	for _, step := range c.Steps {
		ids = append(ids, step.Takes...)
	}
	return ids
}

// Adds counts the machines that the steps order.
func (c *Changes) Adds() (count int) {
	for _, step := range c.Steps {
		count += step.Adds
	}
	return count
}

// Removes reports whether any step takes machines away.
func (c *Changes) Removes() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Removes() })
}

// Protected reports whether the pool's protection refuses its deletion.
func (c *Changes) Protected() bool {
	return slices.ContainsFunc(c.Refusals, func(r Refusal) bool { return r.Field == protectionField })
}

// Due reports whether any step need not wait for a reservation.
func (c *Changes) Due() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return !s.Postponed })
}

// Has reports whether there is a step of a kind.
func (c *Changes) Has(kind StepKind) bool { return c.Step(kind) != nil }

// Step returns the first step of a kind, or nil.
func (c *Changes) Step(kind StepKind) *Step {
	if i := slices.IndexFunc(c.Steps, func(s Step) bool { return s.Kind == kind }); i >= 0 {
		return &c.Steps[i]
	}
	return nil
}

// Beyond returns the first of later's steps that does something which c does not, or nil. What is
// left of c after some of its steps is never beyond it.
func (c *Changes) Beyond(later Changes) *Step {
	for i, step := range later.Steps {
		if !c.implies(step, later) && !slices.ContainsFunc(c.Steps, func(reviewed Step) bool { return c.covers(reviewed, step) }) {
			return &later.Steps[i]
		}
	}
	return nil
}

// implies reports whether a step follows from c, though c may not list it.
func (c *Changes) implies(step Step, later Changes) bool {
	switch step.Kind {
	case Mend, Forget, Resume:
		// These only make true what the pool already says.
		return true
	case Restore:
		// A node that is still there after a removal is one that the provider did not take after all.
		return c.Removes() && !later.Removes()
	case Discard:
		return c.Has(Replace)
	case Vacate:
		return c.Vacates
	case Resize:
		// A pool that was emptied at one reservation's end fills again on the next.
		return c.Vacates && c.Has(Configure) && !step.Removes()
	default:
		return false
	}
}

func (c *Changes) covers(reviewed, step Step) bool {
	unshown := func(change Change) bool {
		return !slices.ContainsFunc(reviewed.Diff, change.onTheWayOf) && !slices.Contains(reviewed.Diff, Change{change.Field, change.From, Unbought})
	}
	unforeseen := func(id string) bool { return slices.Contains(c.Existing, id) && !slices.Contains(reviewed.Takes, id) }
	return reviewed.Kind == step.Kind && reviewed.Zone == step.Zone && !slices.ContainsFunc(step.Diff, unshown) &&
		within(step.Nodes, reviewed.Nodes) && !slices.ContainsFunc(step.Takes, unforeseen)
}

// onTheWayOf reports whether a change is another, or what is left of a resize that takes several calls.
func (c Change) onTheWayOf(whole Change) bool {
	if c == whole || c.Field != whole.Field || c.To != whole.To {
		return c == whole
	}
	number := func(text string) int {
		n, _ := strconv.Atoi(text) // a size is a number
		return n
	}
	return c.Field == boundsField || c.Field == totalField && number(c.To) < number(c.From) && number(c.From) < number(whole.From)
}

func within(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(item string) bool { return !slices.Contains(whole, item) })
}

// Summary says what the step does, in words that can follow "to".
func (s *Step) Summary() string {
	if s.Kind == Replace && len(s.Replaces) == 0 {
		return "restore the pool's own update strategy"
	}
	return map[StepKind]string{
		Create: "create the pool", SetTaints: "set the taints", SetLabels: "set the labels", Configure: "change the settings",
		AddZone: "add zone " + s.Zone, Resize: "resize the pool", RemoveZone: "remove zone " + s.Zone, Delete: "delete the pool",
		Join: "join hosts", Enrol: "give hosts the pool's labels and taints",
		Mend: "put the pool's labels and taints on its nodes", Restore: "give back drained nodes",
		Vacate: "empty the pool, as its reservation ends", Replace: "replace the outdated nodes", Discard: "discard outdated machines that never came up",
		Forget: "forget the labels and taints that its nodes have lost", Buy: "buy a Capacity Block",
		Resume: "end the pause of the pool's owner", Release: "delete the pool's owner and leave the pool",
	}[s.Kind]
}
