package view

import (
	"cmp"
	"slices"
)

// MachineState is a provider's word on a machine.
type MachineState int

// The states of a machine.
const (
	// MachineRunning is deployed, with no operation pending.
	MachineRunning MachineState = iota
	// MachineBusy is being made, updated or deleted.
	MachineBusy
	// MachineFailed will not get better by waiting.
	MachineFailed
	// MachineGone is deleted.
	MachineGone
)

// Machine is a provider's worker, which may have no Node yet or any more.
type Machine struct {
	ID string
	// Pool is the id of the machine's pool.
	Pool    string
	Address string
	// Group is shared by a machine and whichever replaces it: typically the pool and the zone.
	Group string
	// Labels are those its Node will have, as far as known; budgets use them until then.
	Labels map[string]string
	State  MachineState
	// Status is the provider's own description, shown while waiting.
	Status  string
	Version string
	// Outdated is set when the rollout's operation would change Version.
	Outdated bool
	// Leaving is set while it is being deleted.
	Leaving bool
}

// SetMachines replaces the list of all the cluster's machines.
func (v *View) SetMachines(machines []Machine) {
	v.machines = slices.Clone(machines)
	slices.SortFunc(v.machines, func(a, b Machine) int { return cmp.Compare(a.ID, b.ID) })
	v.machineByID = make(map[string]*Machine, len(machines))
	for i := range v.machines {
		v.machineByID[v.machines[i].ID] = &v.machines[i]
	}
}

// Machines returns the machines in order of id; none where no provider lists them.
func (v *View) Machines() []Machine { return v.machines }

// Machine returns the machine with this id, or nil.
func (v *View) Machine(id string) *Machine { return v.machineByID[id] }

// NodeOfMachine returns a machine's Node, or nil. Of several, it is the Ready one, else the newest.
func (v *View) NodeOfMachine(id string) *Node {
	var best *Node
	for _, node := range v.nodesByMachine[id] {
		if best == nil || livelier(node, best) {
			best = node
		}
	}
	return best
}

func livelier(a, b *Node) bool {
	if a.Ready != b.Ready {
		return a.Ready
	}
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) > 0
}
