package pool

import (
	"cmp"
	"slices"
)

// Effect is what a change to a setting does to the machines that exist.
type Effect int

// The effects.
const (
	// Harmless leaves them running as they are.
	Harmless Effect = iota
	// Outdates has them replaced by a rollout of ours.
	Outdates
	// Upgrades has the provider drain and update them itself.
	Upgrades
	// MayOutdate is Outdates or Harmless, and which shows only once the change is made.
	MayOutdate
)

// causing returns the fields of a diff that have an effect.
func causing(effect Effect, diff []Change, settings []Setting) (fields []string) {
	for _, change := range diff {
		if setting, _ := lookUp(settings, change.Field); setting.Effect == effect {
			fields = append(fields, change.Field)
		}
	}
	return fields
}

// configure plans the settings that change in place, and returns those that outdate machines.
func (c *Changes) configure(settings []Setting, more []Change, observed *Observed) (outdating []string) {
	step := Step{Kind: Configure, Diff: append(c.compare("", observed.Settings, settings), more...)}
	if len(step.Diff) == 0 {
		return nil
	}
	if observed.PerZone > 0 {
		outdating, step.Holds = causing(Outdates, step.Diff, settings), len(causing(MayOutdate, step.Diff, settings)) > 0
		upgrading := causing(Upgrades, step.Diff, settings)
		if step.Because = slices.Concat(outdating, upgrading); len(upgrading) > 0 {
			taken := c.Takes()
			step.Upgrades = slices.DeleteFunc(idsOf(observed.staying()), func(id string) bool { return slices.Contains(taken, id) })
		}
	}
	c.Steps = append(c.Steps, step)
	return outdating
}

// replace plans the rollout of the machines that some fields outdate, or that an earlier run outdated.
func (c *Changes) replace(outdating []string, desired []Setting, observed *Observed) {
	if len(outdating) == 0 && !observed.Held && !c.Holds() {
		return
	}
	all, taken := len(outdating) > 0 || observed.Behind, c.Takes()
	discard, replace := Step{Kind: Discard}, Step{Kind: Replace, Because: outdating}
	for _, m := range observed.staying() {
		switch {
		case slices.Contains(taken, m.ID), !all && !m.Outdated, all && m.madeWith(desired, observed.Settings):
		case !all && m.Unborn():
			discard.Replaces = append(discard.Replaces, m.ID)
		default:
			replace.Replaces = append(replace.Replaces, m.ID)
		}
	}
	if len(discard.Replaces) > 0 {
		c.Steps = append(c.Steps, discard)
	}
	c.Steps = append(c.Steps, replace)
}

// Holds reports whether a step may turn out to outdate the machines.
func (c *Changes) Holds() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Holds })
}

// madeWith reports whether an outdated machine has the settings that its pool is to have, and so will be current again.
func (m *Machine) madeWith(desired, observed []Setting) bool {
	for field, value := range m.MadeWith {
		if value != cmp.Or(ValueOf(desired, field), ValueOf(observed, field)) {
			return false
		}
	}
	return len(m.MadeWith) > 0
}
