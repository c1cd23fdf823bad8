package runner

import (
	"fmt"
	"time"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// pastMember is a node as some rollout left it.
type pastMember struct {
	*rollout.Member
	record *Record
}

// inherit gives new members what an earlier rollout knew of the nodes that it left cordoned: what
// they offered before, and that a command may still be running. Whoever uncordons one settles both.
func inherit(members []rollout.Member, records []*Record, v *view.View, now time.Time) []rollout.Member {
	latest := map[string]pastMember{}
	for _, record := range records {
		for i := range record.Members {
			m := &record.Members[i]
			if _, found := latest[m.Node]; !found {
				latest[m.Node] = pastMember{m, record}
			}
		}
	}
	for i := range members {
		m := &members[i]
		past, found := latest[m.Node]
		if !found || past.Phase == rollout.Done || !cordonedByUs(v.Node(m.Node)) {
			continue
		}
		if m.CapacityBefore = past.CapacityBefore; past.unsettled() {
			m.Phase, m.Unknown, m.KeepCordon, m.Running, m.Try, m.Ended = rollout.Failed, true, true, past.Running, max(past.Try, 1), now
			m.Message = fmt.Sprintf("rollout %s may have begun a command for it, whose outcome is unknown", past.record.ID)
		}
	}
	return members
}

func cordonedByUs(node *view.Node) bool {
	return node != nil && node.Cordoned() && node.Ours.Has(view.Cordon)
}

// unsettled reports whether a command for the member may be running where this machine cannot see it.
func (p pastMember) unsettled() bool {
	var step string
	switch try, retried := p.record.Steering.Retry[p.Name]; {
	case p.Unknown:
		return !retried || try != p.Try
	case p.Phase == rollout.Updating && p.Machine == "":
		// A provider's update shows in its machine, but a command's only where it runs.
		step = "update"
	case p.Phase == rollout.Draining && p.Running != "":
		step = fmt.Sprintf("beforeDrain-%d", p.Hook+1)
	case p.Phase == rollout.Verifying && p.Running != "":
		step = fmt.Sprintf("afterUpdate-%d", p.Hook+1)
	default:
		return false
	}
	files, err := filesOf(keyOf(p.record, p.Member, step))
	// One that runs here holds the node's lock, for which the next command waits.
	if err != nil || files.running() {
		return err != nil
	}
	if _, known := files.outcome(); known {
		return false
	}
	return files.begun() || p.Running == "" || p.Running != hostOf(p.record)
}

// leftBehind returns, as skipped members, the marked nodes of an unfinished rollout that the one in
// its place has not chosen. Nothing else would take their marks off. The record may be nil.
func leftBehind(members []rollout.Member, record *Record, v *view.View, now time.Time) (left []rollout.Member) {
	if record == nil || !record.Open() {
		return nil
	}
	chosen := map[string]bool{}
	for i := range members {
		chosen[members[i].Node], chosen[members[i].Name] = true, true
	}
	for i := range record.Members {
		old := &record.Members[i]
		node := v.Node(old.Node)
		if node == nil || node.Ours == 0 || chosen[node.Name] {
			continue
		}
		m := rollout.MemberOfNode(node, 0)
		m.Phase, m.Message, m.Ended, chosen[node.Name] = rollout.Skipped, "no longer chosen", now, true
		m.CapacityBefore, m.Unknown = old.CapacityBefore, pastMember{old, record}.unsettled()
		left = append(left, m)
	}
	return left
}

// releaseDrains lets a new rollout give back the nodes that the unfinished one in its place was only
// draining. It takes any other cordon of ours for the sign of a failure. The record may be nil.
func releaseDrains(state *rollout.State, record *Record) {
	if record == nil || !record.Open() {
		return
	}
	untouched := map[string]bool{}
	for i := range record.Members {
		old := &record.Members[i]
		untouched[old.Node] = (old.Phase == rollout.Draining || old.Phase == rollout.Pending) && !old.KeepCordon
	}
	for _, m := range state.Members {
		m.KeepCordon = m.KeepCordon && (m.Unknown || !untouched[m.Node])
	}
}
