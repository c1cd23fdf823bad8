package hosts

import (
	"slices"

	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/internal/pool"
)

// The steps of a pool of hosts.
const (
	// joinHosts returns once its hosts have Nodes.
	joinHosts pool.StepKind = "joinHosts"
	// enrolHosts gives the pool's labels and taints to hosts that have Nodes.
	enrolHosts pool.StepKind = "enrolHosts"
)

// membership is how far a host is from being its pool's.
type membership struct {
	// absent is set until it has joined the cluster.
	absent bool
	// applied is what the pool last gave its Node, or nil if the Node is not yet the pool's.
	applied *pool.NodeMetadata
	// rival names another pool that has its Node.
	rival string
}

// memberships holds those of a pool's hosts, by name.
type memberships map[string]membership

func (memberships) Facts() []pool.Fact { return nil }

func membershipOf(observed *pool.Observed, m pool.Machine) membership {
	return observed.Details.(memberships)[m.ID]
}

// Plan implements pool.Cluster. It never removes a host, as only its owner can say that it is to go.
func (s *site) Plan(desired pool.Desired, observed *pool.Observed) pool.Changes {
	if !desired.Delete && observed != nil {
		return planHosts(desired, observed)
	}
	c := pool.Plan(desired, observed, pool.ResizeWhole)
	if observed != nil && c.Orphan == "" {
		c = pool.Changes{Steps: []pool.Step{}, Refusals: []pool.Refusal{{Change: pool.Change{Field: "size", From: "the inventory's"}, Reason: s.Info().Static}}}
	}
	return c
}

func planHosts(desired pool.Desired, observed *pool.Observed) pool.Changes {
	c := pool.Changes{Steps: []pool.Step{}, Warnings: slices.Concat(desired.Warnings, observed.Messages), Refusals: slices.Clone(desired.Refusals), Existing: pool.IDs(observed.Machines)}
	enrol := pool.Step{Kind: enrolHosts, Summary: "give hosts the pool's labels and taints"}
	join := pool.Step{Kind: joinHosts, Summary: "join hosts", Synchronous: true}
	for _, m := range observed.Machines {
		host := membershipOf(observed, m)
		has := ptr.Deref(host.applied, pool.NodeMetadata{})
		switch diff := append(pool.DiffLabels(has.Labels, desired.Labels), pool.DiffTaints(has.Taints, desired.Taints)...); {
		case host.rival != "":
			c.Refusals = append(c.Refusals, pool.Refusal{Change: pool.Change{Field: "host " + m.ID, From: "in pool " + host.rival}, Reason: "a node can be in one pool; take the host out of one of the two groups"})
		case host.absent:
			join.Nodes, join.Adds, join.Diff = append(join.Nodes, m.ID), join.Adds+1, diff
		case host.applied == nil || len(diff) > 0:
			enrol.Nodes = append(enrol.Nodes, m.ID)
			enrol.Diff = append(enrol.Diff, slices.DeleteFunc(diff, func(change pool.Change) bool { return slices.Contains(enrol.Diff, change) })...)
		}
	}
	c.Steps = append(c.Steps, slices.DeleteFunc([]pool.Step{enrol, join}, func(s pool.Step) bool { return len(s.Nodes) == 0 })...)
	return c
}
