package inventory

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/manifest"
)

// Move takes a host out of one group and puts it in another.
type Move struct{ Host, From, To string }

// Gains says what becomes of a host whose new group sets a variable that the host did not have.
// No inventory can unset one.
type Gains bool

// The choices.
const (
	RefuseGains Gains = false
	AcceptGains Gains = true
)

// Move returns the inventory with hosts moved and their variables as they were: what a host would lose
// is written on its own line. A host that cannot be moved so stays, and the Rewrite says why.
func (inv *Inventory) Move(moves []Move, gains Gains) (*Rewrite, error) {
	stuck := map[string]*Problem{}
	for {
		before := len(stuck)
		moves = slices.DeleteFunc(slices.Clone(moves), func(m Move) bool {
			host := inv.hosts[m.Host]
			return host == nil || stuck[m.Host] != nil || !slices.Contains(host.Groups(), m.From)
		})
		try := inv.moveInFile
		if inv.parts != nil {
			try = inv.moveInFolder
		}
		rewrite, err := try(moves, gains, stuck)
		if err != nil {
			return nil, inv.asProblem(err)
		}
		if len(stuck) == before {
			return rewrite, nil
		}
	}
}

func (inv *Inventory) moveInFile(moves []Move, gains Gains, stuck map[string]*Problem) (*Rewrite, error) {
	after, pins, err := inv.attempt(moves, gains, stuck)
	if err != nil || after == nil {
		return nil, err
	}
	return inv.rewriteTo(after, stuck, pins)
}

// attempt is void if it adds to stuck.
func (inv *Inventory) attempt(moves []Move, gains Gains, stuck map[string]*Problem) (*Inventory, map[*Host][]Variable, error) {
	before := len(stuck)
	after, moved := inv, map[string]bool{}
	var err error
	for _, route := range routesOf(moves) {
		if after, err = after.travel(route, stuck); err != nil || len(stuck) > before {
			return nil, nil, err
		}
		maps.Copy(moved, route.hosts)
	}
	pins := map[*Host][]Variable{}
	for name := range moved {
		host := inv.hosts[name]
		if after.hosts[name] == nil {
			return nil, nil, errTangled
		}
		lost, gained := compareVars(host, after.hosts[name])
		if i := slices.IndexFunc(lost, func(v Variable) bool { return v.secret && inv.source.seal == nil }); i >= 0 {
			stuck[name] = lost[i].Problemf("is encrypted, and %s would lose it in its new group; set it in host_vars, or for both groups", name)
		} else if i := slices.IndexFunc(lost, inv.keptApart); i >= 0 {
			stuck[name] = lost[i].Problemf("may be a secret, so it is not copied into the inventory, and %s would lose it in its new group; set it in host_vars, or for both groups", name)
		} else if len(gained) > 0 && gains == RefuseGains {
			stuck[name] = gainProblem(inv.asSaved(gained[0], after.hosts[name]), name)
		} else if len(lost) > 0 {
			pins[host] = lost
		}
	}
	if len(stuck) > before {
		return nil, nil, nil
	}
	if after, err = after.pin(pins); err != nil {
		return nil, nil, err
	}
	return after, pins, inv.checkMoved(after, moves, stuck)
}

func gainProblem(v Variable, host string) *Problem {
	return v.Problemf("would begin to apply to %s in its new group; set it for the host now too, or pass --adopt-group-vars", host)
}

var secretName = regexp.MustCompile(`(?i)pass|secret|token|credential|_key$`)

// keptApart reports whether a variable looks like a secret in a file of its own, which fewer people may read.
func (inv *Inventory) keptApart(v Variable) bool {
	_, encrypted := v.value.(vaulted)
	return v.At.File != inv.File && inv.source.seal == nil && !encrypted && secretName.MatchString(v.Name)
}

// asSaved gives a variable that a moved host has from its groups the line that it has in the saved file.
func (inv *Inventory) asSaved(v Variable, moved *Host) Variable {
	for _, name := range moved.Groups() {
		if g := inv.groups[name]; g != nil && g.vars[v.Name].Name != "" && v.At.File == inv.File {
			v.At = g.vars[v.Name].At
		}
	}
	return v
}

// route is the hosts that go from one group to another.
type route struct {
	from, to string
	hosts    map[string]bool
}

func routesOf(moves []Move) []route {
	var routes []route
	for _, m := range moves {
		i := slices.IndexFunc(routes, func(r route) bool { return r.from == m.From && r.to == m.To })
		if i < 0 {
			i, routes = len(routes), append(routes, route{m.From, m.To, map[string]bool{}})
		}
		routes[i].hosts[m.Host] = true
	}
	return routes
}

func (inv *Inventory) travel(r route, stuck map[string]*Problem) (*Inventory, error) {
	inv, err := inv.unfolded(map[string]bool{r.from: true, r.to: true}, noEntry)
	if err == nil && inv.groups[r.to] == nil {
		inv, err = inv.revise(func(e editor, _ *draft) error { return e.declare(r.to, inv.groups[r.from]) })
	}
	if err == nil && slices.ContainsFunc(inv.groups[r.from].members, func(h *Host) bool { return r.hosts[h.Name] }) {
		inv, err = inv.withList(r.to, hostsSection, r.moveHosts)
	}
	if err == nil && len(r.children(inv, stuck)) > 0 {
		inv, err = inv.withList(r.to, childrenSection, r.moveChildren)
	}
	return inv, err
}

// withList runs an edit that adds to one of a group's lists, which it first opens if need be.
func (inv *Inventory) withList(group string, kind section, edit func(*Inventory, editor, *draft, place) error) (*Inventory, error) {
	if inv.groups[group] == nil {
		return nil, errTangled
	}
	opened, err := inv.revise(func(e editor, _ *draft) error {
		if _, found := list(e, inv.groups[group], kind); found {
			return nil
		}
		return e.open(inv.groups[group], kind)
	})
	if err != nil {
		return nil, err
	}
	return opened.revise(func(e editor, d *draft) error {
		to, found := list(e, opened.groups[group], kind)
		if !found {
			return errTangled
		}
		return edit(opened, e, d, to)
	})
}

func (r route) moveHosts(inv *Inventory, e editor, d *draft, to place) error {
	type fate struct{ leaves, arrives, withPort bool }
	return recast(inv, e, d, func(at *entry, h *Host) fate {
		if at.group.Name != r.from || !r.hosts[h.Name] {
			return fate{}
		}
		there := slices.Contains(h.groups, inv.groups[r.to])
		// Only a host's first mention gives it a port, and this one may become the first.
		return fate{true, !there || !e.isBare(at), h.entries[0] == at || at.pattern.port == ""}
	}, func(at *entry, part run[fate]) []string {
		if part.fate.arrives {
			e.add(to, at.place, respellRun(e, at, part.first, part.end, part.fate.withPort, nil))
		}
		return nil
	})
}

// children returns the child groups that go whole. One that only some hosts would leave holds them all.
func (r route) children(inv *Inventory, stuck map[string]*Problem) (whole []*link) {
	for _, l := range inv.groups[r.from].links {
		hosts := l.child.Hosts()
		stays := slices.IndexFunc(hosts, func(h *Host) bool { return !r.hosts[h.Name] })
		if stays < 0 && len(hosts) > 0 {
			whole = append(whole, l)
			continue
		}
		for _, host := range hosts {
			if r.hosts[host.Name] && stuck != nil {
				stuck[host.Name] = Position{inv.File, l.line}.Problemf("%s is in %s through group %s, which moves only together with %s", host.Name, r.from, l.child.Name, hosts[stays].Name)
			}
		}
	}
	return whole
}

func (r route) moveChildren(inv *Inventory, e editor, d *draft, to place) error {
	for _, l := range r.children(inv, nil) {
		first, last, err := e.extent(l.place)
		if err != nil {
			return err
		}
		var left []string
		if onlyNamed := l.value == nil || manifest.IsNull(l.value); !onlyNamed || !slices.Contains(inv.groups[r.to].children, l.child) {
			e.add(to, l.place, d.lines[first:last+1])
		} else if before, comment, has := strings.Cut(d.lines[first], "#"); has {
			// The other group has this child already, so only its comment stays.
			left = []string{before[:indentOf(before)] + "#" + comment}
		}
		d.replace(first, last, left)
	}
	return nil
}

// pin sets variables on each host's last entry, which beats its other entries and every group.
func (inv *Inventory) pin(pins map[*Host][]Variable) (*Inventory, error) {
	byName, groups := map[string][]Variable{}, map[string]bool{}
	for host, vars := range pins {
		entries := inv.hosts[host.Name].entries
		byName[host.Name], groups[entries[len(entries)-1].group.Name] = vars, true
	}
	// Hosts with equal pins stay one range.
	fateOf := func(at *entry, h *Host) string {
		var words []string
		for _, v := range byName[h.Name] {
			if at == h.entries[len(h.entries)-1] {
				words = append(words, v.Name, spell(v.value, yamlScalar))
			}
		}
		return strings.Join(words, "\n")
	}
	inv, err := inv.unfolded(groups, func(at *entry) bool {
		return slices.ContainsFunc(at.hosts, func(h *Host) bool { return fateOf(at, h) != "" })
	})
	if err != nil {
		return nil, err
	}
	return inv.revise(func(e editor, d *draft) error {
		return recast(inv, e, d, fateOf, func(at *entry, part run[string]) []string {
			return respellRun(e, at, part.first, part.end, true, byName[at.hosts[part.first].Name])
		})
	})
}

func sortByName(vars []Variable) []Variable {
	slices.SortFunc(vars, func(a, b Variable) int { return cmp.Compare(a.Name, b.Name) })
	return vars
}
