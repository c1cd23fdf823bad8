package pool

import "slices"

// UndecidedZones names the zones of a spread pool in which it is not yet known which machines a
// shrink takes: the provider picks by state, and some are still coming up. A shrink that takes only
// such machines has nothing to drain, and so nothing to wait for.
func (c *Changes) UndecidedZones(observed *Observed) (zones []string) {
	resize := c.Step(Resize)
	if resize == nil || observed == nil || observed.Unspread() {
		return nil
	}
	if !slices.ContainsFunc(observed.Machines, func(m Machine) bool { return !m.Unborn() && slices.Contains(resize.Takes, m.ID) }) {
		return nil
	}
	for _, zone := range observed.Zones {
		starting := slices.ContainsFunc(observed.Machines, func(m Machine) bool { return m.Zone == zone.Name && !m.Leaving && m.Starting })
		if starting || observed.refills(zone) && len(observed.Messages) == 0 {
			zones = append(zones, zone.Name)
		}
	}
	return zones
}

// leaveOpen lets a later plan take other machines of the undecided zones than this one names.
func (c *Changes) leaveOpen(observed *Observed) {
	zones := c.UndecidedZones(observed)
	for _, zone := range zones {
		c.Existing = slices.DeleteFunc(c.Existing, func(id string) bool { return slices.Contains(observed.Staying(zone), id) })
		c.Warnings = append(c.Warnings, "workers of zone "+zone+" are still coming up, so the resize may take others there than those named")
	}
}
