package pool

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/view"
)

// PlanNodes adds the steps for Nodes that have drifted from their pool.
func (c *Changes) PlanNodes(desired Desired, observed *Observed, v *view.View) {
	if observed == nil || observed.Deleting {
		return
	}
	// What the pool itself is yet to get has a step already.
	settled := Stamp{maps.Clone(desired.Labels), observed.DroppedLabels, slices.Clone(desired.Taints), observed.DroppedTaints}
	maps.DeleteFunc(settled.Labels, func(key, value string) bool { return !hasLabel(observed.Labels, key, value) })
	settled.Taints = slices.DeleteFunc(settled.Taints, func(t corev1.Taint) bool { return !hasTaint(observed.Taints, t) })

	mend, restore := Step{Kind: Mend}, Step{Kind: Restore}
	nodes := observed.Nodes(v, c.Takes())
	for _, node := range nodes {
		if settled.Alters(node) {
			mend.Nodes = append(mend.Nodes, node.Name)
		}
		// A zone with too many machines has a removal under way that its workers do not show yet.
		if node.Ours.Has(view.Leaving) && !observed.sheds(node.Machine) {
			restore.Nodes = append(restore.Nodes, node.Name)
		}
	}
	at := slices.IndexFunc(c.Steps, func(s Step) bool { return s.Removes() })
	if at < 0 {
		at = len(c.Steps)
	}
	steps := slices.DeleteFunc([]Step{mend, restore}, func(s Step) bool { return len(s.Nodes) == 0 })
	// A machine that has no Node yet may still be given what the pool has dropped.
	if observed.Drops() && len(mend.Nodes) == 0 && len(nodes)+len(c.Takes()) >= len(observed.staying()) {
		steps = append(steps, Step{Kind: Forget})
	}
	c.Steps = slices.Insert(c.Steps, at, steps...)
}

// Drops reports whether the pool's Nodes may have labels or taints that it no longer has.
func (o *Observed) Drops() bool { return len(o.DroppedLabels)+len(o.DroppedTaints) > 0 }

// WithSelector adds the labels that make a Node the pool's, which a provider may set late.
func (o *Observed) WithSelector(wants view.Wants) view.Wants {
	wants.Labels = labels.Merge(wants.Labels, o.Selector)
	return wants
}

// selects reports whether the provider has marked a Node as the pool's.
func (o *Observed) selects(node *view.Node) bool {
	return labels.SelectorFromValidatedSet(o.Selector).Matches(labels.Set(node.Labels))
}

func (o *Observed) sheds(machine string) bool {
	zone := o.Machines[slices.IndexFunc(o.Machines, func(m Machine) bool { return m.ID == machine })].Zone
	return o.Zone(zone) == nil || !o.sizedElsewhere() && len(o.Staying(zone)) > o.PerZone
}

// Nodes returns the Nodes of the pool's running machines, but for those with the given ids.
// It leaves out a Node that the provider is yet to label: taints of ours would make that write fail.
func (o *Observed) Nodes(v *view.View, except []string) []*view.Node {
	var nodes []*view.Node
	for _, m := range o.Machines {
		if node := v.NodeOfMachine(m.ID); node != nil && m.State == view.MachineRunning && o.selects(node) && !slices.Contains(except, m.ID) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Stamp is what a pool puts on its Nodes, and what it no longer does.
type Stamp struct {
	Labels, FormerLabels map[string]string
	Taints, FormerTaints []corev1.Taint
}

// Alters reports whether Apply would change the node.
func (s Stamp) Alters(node *view.Node) bool {
	labels, taints := s.Apply(node.Labels, node.Taints)
	return !maps.Equal(labels, node.Labels) || len(diffTaints(node.Taints, taints)) > 0
}

// Apply returns a Node's labels and taints with the pool's in place. All others stay.
func (s Stamp) Apply(labels map[string]string, taints []corev1.Taint) (map[string]string, []corev1.Taint) {
	stamped := map[string]string{}
	maps.Copy(stamped, labels)
	maps.DeleteFunc(stamped, func(key, value string) bool { return hasLabel(s.FormerLabels, key, value) })
	maps.Copy(stamped, s.Labels)

	taints = slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool {
		superseded := slices.ContainsFunc(s.Taints, func(wanted corev1.Taint) bool { return wanted.MatchTaint(&t) })
		return !hasTaint(s.Taints, t) && (superseded || hasTaint(s.FormerTaints, t))
	})
	return stamped, append(taints, without(s.Taints, taints)...)
}

func hasLabel(labels map[string]string, key, value string) bool {
	found, has := labels[key]
	return has && found == value
}

func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) && t.Value == taint.Value })
}

func without(taints, others []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool { return hasTaint(others, t) })
}
