package rollout

import (
	"maps"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

// cordonWait is how long to wait for someone else's cordon to end. It is short, as most are meant to last.
const cordonWait = time.Minute

// outage is a node, or a machine without one, that is down though we did not take it down.
type outage struct {
	// since is zero if it was down when this runner began.
	since time.Time
	// cordoned is set while that is all that is wrong with it.
	cordoned bool
}

// noteOutage records a slot that is down though we did not take it down.
func (s *step) noteOutage(name string, node *view.Node, machine *view.Machine) {
	if node != nil && node.InMaintenance() {
		return // It is meant to stay out.
	}
	o, known := s.state.memory.outages[name]
	returns := s.state.Guest && node != nil && inOthersFlight(node)
	if !known && s.state.memory.outages != nil || returns && o.since.IsZero() {
		o.since = s.now
	}
	o.cordoned = !returns && node != nil && node.Ready && (machine == nil || machine.State != view.MachineBusy)
	s.decision.memory.outages[name] = o
}

// expectReturn makes a blocker wait for those of the named nodes that went down during this run.
func (s *step) expectReturn(blocker *Blocker, m *Member, names ...string) {
	for _, name := range names {
		o, limit := s.decision.memory.outages[name], s.policyOf(m).UpdateTimeout
		if o.cordoned {
			limit = min(limit, cordonWait)
		}
		if until := o.since.Add(limit); !o.since.IsZero() && until.After(blocker.until) {
			blocker.expect("node "+name+", which went down during this run, to come back", until)
		}
	}
}

func (s *step) nodesDown() []string { return slices.Sorted(maps.Keys(s.decision.memory.outages)) }

// outageBlocker keeps a member that has only just gone down from starting as one that is down already.
// It could come back in the middle of its update, and exceed its budget.
func (s *step) outageBlocker(m *Member, node *view.Node) *Blocker {
	if node == nil || node.Ready || s.removes() {
		return nil
	}
	blocker := &Blocker{Reason: NodeBudgetSpent, Kind: "Node", Object: node.Name, Message: "node " + node.Name + " went down during this run", Remedy: "run again"}
	if s.expectReturn(blocker, m, m.Name); !s.now.Before(blocker.until) {
		return nil
	}
	return blocker
}
