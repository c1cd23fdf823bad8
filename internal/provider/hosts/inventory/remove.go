package inventory

import "slices"

// Remove returns the inventory without some hosts. Their host_vars files stay.
func (inv *Inventory) Remove(names ...string) (*Rewrite, error) {
	if inv.parts != nil {
		after, rewrite, err := inv.editParts(func(part *Inventory) (*Rewrite, error) { return part.Remove(names...) })
		if err == nil {
			err = inv.checkRemoved(after, names)
		}
		return rewrite, err
	}
	groups := map[string]bool{}
	for _, name := range names {
		if host := inv.hosts[name]; host != nil {
			for _, at := range host.entries {
				groups[at.group.Name] = true
			}
		}
	}
	leaves := func(_ *entry, h *Host) bool { return slices.Contains(names, h.Name) }
	open, err := inv.unfolded(groups, noEntry)
	if err != nil {
		return nil, inv.asProblem(err)
	}
	after, err := open.revise(func(e editor, d *draft) error {
		return recast(open, e, d, leaves, func(*entry, run[bool]) []string { return nil })
	})
	if err != nil {
		return nil, inv.asProblem(err)
	}
	if err := inv.checkRemoved(after, names); err != nil {
		return nil, err
	}
	return inv.rewriteTo(after, nil, nil)
}

func (inv *Inventory) checkRemoved(after *Inventory, names []string) error {
	staying := slices.DeleteFunc(slices.Clone(inv.Hosts), func(h *Host) bool { return slices.Contains(names, h.Name) })
	if len(after.Hosts) != len(staying) || slices.ContainsFunc(staying, func(h *Host) bool { return !isUnchanged(h, after.hosts[h.Name]) }) {
		return inv.asProblem(errTangled)
	}
	return nil
}
