package pool

import (
	"context"
	"slices"

	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/view"
)

// Joiner is a Cluster whose pools are lists of machines that exist already.
type Joiner interface {
	// Join takes a Join step, and returns once its machines have Nodes.
	Join(context.Context, Step, Desired, progress.Sink) error
}

// Listing is how far a listed machine is from being its pool's.
type Listing struct {
	// Absent is set until it has joined the cluster.
	Absent bool
	// Marks is what the pool last gave its Node, or nil if the Node is not yet the pool's.
	Marks *Shape
	// Rival names another pool that has its Node.
	Rival string
}

// planListed never removes a machine, as only its owner can say that it is to go.
func planListed(desired Desired, observed *Observed) Changes {
	c := Changes{Steps: []Step{}, Warnings: slices.Concat(desired.Warnings, observed.Messages), Refusals: slices.Clone(desired.Refusals), Existing: idsOf(observed.Machines)}
	enrol, join := Step{Kind: Enrol}, Step{Kind: Join}
	diffFrom := func(marks *Shape) []Change {
		return append(diffLabels(marks.Labels, desired.Labels), diffTaints(marks.Taints, desired.Taints)...)
	}
	for _, m := range observed.Machines {
		switch l := m.Listing; {
		case l.Rival != "":
			c.Refusals = append(c.Refusals, Refusal{Change: Change{Field: "host " + m.ID, From: "in pool " + l.Rival}, Reason: "a node can be in one pool; take the host out of one of the two groups"})
		case l.Absent:
			join.Nodes, join.Adds, join.Diff = append(join.Nodes, m.ID), join.Adds+1, diffFrom(&Shape{})
		case l.Marks == nil:
			enrol.include(m.ID, diffFrom(&Shape{}))
		case len(diffFrom(l.Marks)) > 0:
			enrol.include(m.ID, diffFrom(l.Marks))
		}
	}
	c.Steps = append(c.Steps, slices.DeleteFunc([]Step{enrol, join}, func(s Step) bool { return len(s.Nodes) == 0 })...)
	return c
}

func (s *Step) include(machine string, diff []Change) {
	s.Nodes = append(s.Nodes, machine)
	for _, change := range diff {
		if !slices.Contains(s.Diff, change) {
			s.Diff = append(s.Diff, change)
		}
	}
}

// unenrolled returns the Nodes that an Enrol step is about to make the pool's.
func (o *Observed) unenrolled(v *view.View) (nodes []*view.Node) {
	for _, m := range o.Machines {
		if node := v.Node(m.Name); node != nil && o.Listed != "" && m.Listing == (Listing{}) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
