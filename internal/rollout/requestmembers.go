package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"poolwright.dev/poolwright/internal/view"
)

// Choose returns the members that a new rollout of the request has. The view holds the provider's machines.
func (r *Request) Choose(v *view.View) ([]Member, error) {
	if r.Provider == "" {
		return r.chooseNodes(v)
	}
	var members []Member
	var pools []string
	targets, unknown := map[string]int{}, sets.New(r.Nodes...)
	for i, t := range r.Targets {
		targets[t.PoolID], pools = i, append(pools, t.Name)
	}
	if r.Machines != nil {
		for _, id := range r.Machines {
			// A removal takes one with no Node too, or it would spend the budget.
			if machine := v.Machine(id); machine != nil && (r.Kind == Remove || !machine.Leaving && v.NodeOfMachine(id) != nil) {
				members = append(members, MemberOfMachine(v, machine, targets[machine.Pool]))
			}
		}
	}
	for i := 0; r.Machines == nil && i < len(v.Machines()); i++ {
		machine := &v.Machines()[i]
		target, ours := targets[machine.Pool]
		if member := MemberOfMachine(v, machine, target); ours && !machine.Leaving && r.Picks(machine, member.Name) {
			// An update of the host leaves the provider's version as it is.
			member.Outdated = member.Outdated && r.Operation.Host.IsZero()
			members = append(members, member)
			unknown.Delete(machine.ID, machine.Address, member.Name)
		}
	}
	if unknown.Len() > 0 && r.Origin.Undoes == "" {
		return nil, fmt.Errorf("there is no node or worker %q in %s; get nodes lists them", sets.List(unknown)[0], strings.Join(pools, ", "))
	}
	if r.Kind == Update {
		slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	}
	return members, nil
}

// Picks reports whether the selection takes a machine of one of its pools, whose Node has this name.
func (s *Selection) Picks(machine *view.Machine, name string) bool {
	if len(s.Nodes) > 0 {
		return s.names(machine.ID) || s.names(machine.Address) || s.names(name)
	}
	return machine.Outdated || s.IncludeCurrent
}

func (s *Selection) names(name string) bool {
	_, found := slices.BinarySearch(s.Nodes, name)
	return found
}

func (r *Request) chooseNodes(v *view.View) (members []Member, _ error) {
	selector, err := labels.Parse(r.Targets[0].Selector)
	if err != nil {
		return nil, err
	}
	undoes := r.Origin.Undoes != ""
	for _, node := range v.Nodes() {
		if undoes && r.names(node.Name) || !undoes && (len(r.Nodes) == 0 && r.Kind == Update || r.names(node.Name)) && selector.Matches(labels.Set(node.Labels)) {
			members = append(members, MemberOfNode(node, 0))
		}
	}
	if r.Kind == Remove || undoes {
		return members, nil // Some may have been removed since.
	}
	for _, name := range r.Nodes {
		switch node := v.Node(name); {
		case node == nil:
			return nil, fmt.Errorf("there is no node %q; kubectl get nodes lists them", name)
		case r.Kind.IsMaintenance() && node.Maintenance != nil && node.Maintenance.Version > view.MaintenanceVersion:
			return nil, fmt.Errorf("node %s was taken out in format %d, and this program reads %d; use a newer Poolwright", name, node.Maintenance.Version, view.MaintenanceVersion)
		case r.Kind == Undrain && node.Maintenance == nil && node.Cordoned():
			return nil, fmt.Errorf("node %s was not taken out with poolwright drain; check why it is cordoned, then kubectl uncordon it", name)
		case !selector.Matches(labels.Set(node.Labels)):
			return nil, fmt.Errorf("node %s does not match the selector %s; leave out one of them", name, selector)
		}
	}
	// A mistyped label must not pass for a finished rollout.
	if len(members) == 0 {
		return nil, fmt.Errorf("no node matches the selector %q; kubectl get nodes --show-labels lists their labels", selector)
	}
	return members, nil
}
