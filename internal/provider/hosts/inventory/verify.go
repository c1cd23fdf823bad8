package inventory

import (
	"errors"
	"reflect"
	"slices"
)

// Every edit is read back and compared, so that a layout which the editors misjudge is never saved.
var errTangled = errors.New("an edit would change other hosts too, as with YAML anchors")

// compareVars returns the variables that a host no longer has as they were, and those that are new.
func compareVars(before, after *Host) (lost, gained []Variable) {
	was, is := before.Vars().merged(), after.Vars().merged()
	for name, v := range was {
		if now, ok := is[name]; !ok || !reflect.DeepEqual(now.value, v.value) {
			lost = append(lost, v)
		}
	}
	for name, v := range is {
		if _, ok := was[name]; !ok {
			gained = append(gained, v)
		}
	}
	return sortByName(lost), sortByName(gained)
}

func isUnchanged(before, after *Host) bool {
	if after == nil {
		return false
	}
	lost, gained := compareVars(before, after)
	return len(lost)+len(gained) == 0 && slices.Equal(before.Groups(), after.Groups())
}

func (inv *Inventory) checkMoved(after *Inventory, moves []Move, stuck map[string]*Problem) error {
	if len(after.Hosts) != len(inv.Hosts) {
		return errTangled
	}
	left := map[string][]string{}
	for _, m := range moves {
		now := after.hosts[m.Host]
		if now == nil || slices.Contains(now.Groups(), m.From) || !slices.Contains(now.Groups(), m.To) {
			return errTangled
		}
		left[m.Host] = append(left[m.Host], m.From)
	}
	for _, host := range inv.Hosts {
		now := after.hosts[host.Name]
		if left[host.Name] == nil {
			if !isUnchanged(host, now) {
				return errTangled
			}
			continue
		}
		if slices.ContainsFunc(host.groups, func(g *Group) bool {
			return !slices.Contains(left[host.Name], g.Name) && !slices.Contains(now.Groups(), g.Name)
		}) {
			return errTangled
		}
		if lost, _ := compareVars(host, now); len(lost) > 0 {
			stuck[host.Name] = lost[0].Problemf("cannot be written on the line of %s, which would lose it in its new group; set it in host_vars, or for both groups", host.Name)
		}
	}
	return nil
}

func (inv *Inventory) asProblem(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	return Position{File: inv.File}.Problemf("the file cannot be edited, as %v; edit it by hand", err)
}
