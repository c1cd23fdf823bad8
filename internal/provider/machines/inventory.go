package machines

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/pool"
)

// Inventory is one reading of a namespace.
type Inventory struct {
	deployments, sets []Group
	Machines          []Machine
}

func named(groups []Group, name string) *Group {
	if i := slices.IndexFunc(groups, func(g Group) bool { return g.Metadata.Name == name }); i >= 0 {
		return &groups[i]
	}
	return nil
}

// Deployment returns the MachineDeployment of a name, or nil.
func (in *Inventory) Deployment(name string) *Group { return named(in.deployments, name) }

// Set returns the MachineSet of a name, or nil.
func (in *Inventory) Set(name string) *Group { return named(in.sets, name) }

func (in *Inventory) setsOf(deployment string) []Group {
	return slices.DeleteFunc(slices.Clone(in.sets), func(set Group) bool { return ownerName(set.Metadata, "MachineDeployment") != deployment })
}

// HasOutdatedSet reports whether an outdated MachineSet of a MachineDeployment still asks for Machines.
func (in *Inventory) HasOutdatedSet(deployment *Group) bool {
	return slices.ContainsFunc(in.setsOf(deployment.Metadata.Name), func(set Group) bool {
		return set.Spec.Replicas > 0 && set.Spec.Template.Spec != deployment.Spec.Template.Spec
	})
}

// Observe converts a pool's Machines, first those that a shrink loses least by. The deployment may be nil.
func (in *Inventory) Observe(owned []Machine, deployment *Group) []pool.Machine {
	// currency is 0 for a Machine of an outdated set.
	currency := func(m *Machine) int {
		if set := in.Set(m.set()); set != nil && deployment != nil && set.Spec.Template.Spec != deployment.Spec.Template.Spec {
			return 0
		}
		return 1
	}
	setCreated := func(m *Machine) time.Time {
		if set := in.Set(m.set()); set != nil {
			return set.Metadata.CreationTimestamp.Time
		}
		return m.Metadata.CreationTimestamp.Time // Its set was made after the sets were read.
	}
	slices.SortFunc(owned, func(a, b Machine) int {
		return cmp.Or(cmp.Compare(currency(&a), currency(&b)), setCreated(&a).Compare(setCreated(&b)), strings.Compare(a.set(), b.set()),
			cmp.Compare(a.deletePriority(), b.deletePriority()), b.Metadata.CreationTimestamp.Compare(a.Metadata.CreationTimestamp.Time), strings.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	machines := make([]pool.Machine, len(owned))
	for i := range owned {
		m := owned[i].observed()
		if m.Target, m.Outdated = m.Release, currency(&owned[i]) == 0; m.Outdated {
			m.Target = deployment.Spec.Template.Spec.Version
		}
		machines[i] = m
	}
	return machines
}
