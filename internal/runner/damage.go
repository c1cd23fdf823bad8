package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// damage is what is wrong with a stored record. The record then holds what could be read of it.
type damage struct {
	cause error
	// membersLost is set when some nodes may be in the rollout though no member stands for them.
	membersLost bool
}

// Damaged returns an error if the record was changed into something that no runner would write.
func (r *Record) Damaged() error {
	if r.damage.cause == nil {
		return nil
	}
	remedy := "end it and give its nodes back with: poolwright rollout abort " + r.ID
	if !r.Open() {
		remedy = "it has finished, so delete that ConfigMap, or pass --again to roll its nodes anew"
	}
	return fmt.Errorf("the record of rollout %s, ConfigMap %s/%s%[1]s, is damaged (%[4]w); %[5]s", r.ID, Namespace, recordPrefix, r.damage.cause, remedy)
}

// noteDamage keeps the first cause, as the later ones mostly follow from it.
func (r *Record) noteDamage(part string, cause error) {
	if cause != nil && r.damage.cause == nil {
		r.damage.cause = fmt.Errorf("%s: %w", part, cause)
	}
}

// checkMembers notes the members that a rollout could hang or crash on, and leaves only such as it can give back.
func (r *Record) checkMembers() {
	if len(r.Members) == 0 && r.Open() {
		r.noteDamage(bodyKey, errors.New("it lists no node"))
		r.damage.membersLost = true
	}
	names, subjects := map[string]bool{}, map[string]bool{}
	var kept []rollout.Member
	for i, m := range r.Members {
		var err error
		switch subject := cmp.Or(m.Machine, m.Node); {
		case m.Name == "" || subject == "":
			err = fmt.Errorf("entry %d names no node", i+1)
		case names[m.Name] || subjects[subject]:
			err = fmt.Errorf("node %s is listed twice", m.Name)
		default:
			names[m.Name], subjects[subject] = true, true
			r.noteDamage(bodyKey, r.repair(&m))
			kept = append(kept, m)
		}
		r.noteDamage(bodyKey, err)
		r.damage.membersLost = r.damage.membersLost || err != nil
	}
	r.Members = kept
}

// repair returns what was wrong with a member, if anything.
func (r *Record) repair(m *rollout.Member) (err error) {
	phases := []rollout.Phase{rollout.Pending, rollout.Draining, rollout.Done, rollout.Failed, rollout.Skipped}
	if r.Kind != rollout.Remove {
		phases = append(phases, rollout.Updating, rollout.Verifying)
	}
	if !slices.Contains(phases, m.Phase) {
		err = fmt.Errorf("node %s has the phase %q", m.Name, m.Phase)
		if m.Phase = rollout.Pending; r.Kind != rollout.Remove && !m.Drained.IsZero() && m.Ended.IsZero() {
			m.Phase = rollout.Updating
		}
	}
	if m.Target < 0 || m.Target >= max(len(r.Targets), 1) {
		err, m.Target = fmt.Errorf("node %s is in pool number %d, which the rollout does not have", m.Name, m.Target), 0
	}
	if m.Hook < 0 || m.Try < 0 {
		err, m.Hook, m.Try = fmt.Errorf("node %s has a negative count", m.Name), 0, 0
	}
	return err
}

// lostMembers finds the nodes that a damaged record no longer lists, by the marks that a rollout leaves on them.
func (r *Record) lostMembers(v *view.View, records []*Record) []rollout.Member {
	if !r.damage.membersLost || r.Kind.IsMaintenance() {
		return nil
	}
	listed := map[string]bool{}
	for _, other := range records {
		for i := range other.Members {
			if m := &other.Members[i]; other.ID == r.ID || other.Open() && unfinished(m) {
				listed[cmp.Or(m.Machine, m.Node)], listed[m.Node], listed[m.Successor] = true, true, true
			}
		}
	}
	delete(listed, "")
	var lost []rollout.Member
	for _, node := range v.Nodes() {
		// A cordon alone is what any earlier rollout leaves on a node that failed.
		leaves := node.Ours.Has(view.Leaving)
		ours := node.Ours&^view.Cordon != 0 && (r.Kind == "" || leaves == (r.Kind == rollout.Remove))
		if !ours || listed[node.Name] || listed[node.Machine] {
			continue
		}
		m := rollout.MemberOfNode(node, 0)
		if !leaves && node.Ours.Has(view.Cordon) && !plainlyUndrained(node) {
			m.Phase = rollout.Updating
		}
		lost = append(lost, m)
	}
	return lost
}

// plainlyUndrained reports whether a node has a pod with which its update cannot have begun.
func plainlyUndrained(node *view.Node) bool {
	cordon := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	return node.Ready && slices.ContainsFunc(node.Pods(), func(pod *view.Pod) bool { return pod.Movable() && !pod.Needs.Tolerates(cordon) })
}
