package hosts

import (
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
)

// advisedNodes is the most nodes that OKD's manual recommends.
const advisedNodes = 2000

// warnOfStrays names the groups that look as if they held new hosts, and are not taken.
func (s *Scaleup) warnOfStrays() {
	for _, g := range s.roster.Groups {
		if strings.HasPrefix(strings.ToLower(g.Name), "new") && !slices.ContainsFunc(newGroups, g.Within) && len(g.Hosts()) > 0 {
			s.warn("%s: the hosts of group %s are not added; only those of %s are", g.At, g.Name, strings.Join(newGroups, ", "))
		}
	}
}

func (s *Scaleup) checkInventory() {
	r := s.roster
	if r.Group(clusterGroup) != nil || s.Cluster.Kind == OKD3 {
		for _, name := range []string{newMasters, newNodes} {
			if g := r.Group(name); len(g.Hosts()) > 0 && !g.Within(clusterGroup) {
				s.check(g.At.Problemf("%s is not a child of %s, so its hosts lack the cluster's variables; add it to [%[2]s:children]", name, clusterGroup))
			}
		}
		for _, a := range s.Additions {
			if slices.Contains(a.Groups, newMasters) && !slices.Contains(a.Groups, newNodes) {
				s.check(a.host.At(newMasters).Problemf("%s is a new master but no new node, so it would not be on the pod network; add it to [%s] too", a.Host, newNodes))
			}
		}
	}
	s.checkInfra()
	if total := len(s.Cluster.nodes) + len(s.Additions); total > advisedNodes {
		s.warn("the cluster will have %d nodes, and the recommended maximum is %d", total, advisedNodes)
	}
	s.foreseeMove()
}

// checkInfra finds the inventory whose registry and router could be placed nowhere.
func (s *Scaleup) checkInfra() {
	var first *inventory.Host
	for _, host := range s.roster.in(masterGroups, nodeGroups, newGroups) {
		// A host whose labels cannot be read may be the one.
		switch role, err := roleOf(host); {
		case err != nil, role.isInfra() && role.takesPods(s.Cluster):
			return
		case role.isInfra() && first == nil:
			first = host
		}
	}
	if first != nil {
		s.check(first.At(s.roster.destination(newNodes)).Problemf("no infra host takes pods, so the registry and the router cannot be placed; set openshift_schedulable=true on %s, or add an infra node", first.Name))
	}
}

// foreseeMove says now what would keep a host in its new group afterwards.
func (s *Scaleup) foreseeMove() {
	if s.roster.installer != nil {
		return
	}
	rewrite, err := s.roster.moved(hostNames(s.Additions), s.options.Gains)
	if err != nil {
		s.warn("the hosts will stay in their new groups: %v", err)
		return
	}
	for _, a := range s.Additions {
		if problem := rewrite.Stuck[a.Host]; problem != nil {
			a.warn("it will stay in %s: %v", a.Groups[0], problem)
		}
	}
}
