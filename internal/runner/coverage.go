package runner

import (
	"cmp"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// QuietPeriod is how long the same job leaves a node alone after a rollout of it has finished.
const QuietPeriod = 12 * time.Hour

// Coverage says that a finished rollout has dealt with a node.
type Coverage struct {
	// ID is a hash of the machine's id, or else of the Node's name.
	ID       string    `json:"id"`
	Finished time.Time `json:"finished"`
	// Skipped is set when a person left the node out, so that being outdated is no reason to roll it.
	Skipped bool `json:"skipped,omitempty"`
}

func coverageID(m *rollout.Member) string { return idOf(cmp.Or(m.Machine, m.Node)) }

func (r *Record) complete() bool { return r.Verdict != nil && r.Verdict.Outcome == rollout.Complete }

// guards reports whether the job leaves out the nodes that its record, which may be nil, covers.
func (j *Job) guards(r *Record, now time.Time) bool {
	return r != nil && j.Spec.Kind == rollout.Update && !j.Request.Again && !j.Request.Operation.Conditional() && !r.Open() && now.Sub(r.Finished) < QuietPeriod
}

// coverage lists the nodes that a finished rollout, or one shortly before it, has dealt with.
// Each keeps its own time, so that a stream of new nodes cannot put the others off for ever.
func (r *Record) coverage(now time.Time) map[string]Coverage {
	covered := map[string]Coverage{}
	for _, c := range r.Covered {
		if now.Sub(c.Finished) < QuietPeriod {
			covered[c.ID] = c
		}
	}
	for i := range r.Members {
		m := &r.Members[i]
		if !r.complete() || r.dropped(m) {
			continue
		}
		for _, id := range []string{coverageID(m), idOf(m.Successor)} {
			covered[id] = Coverage{id, r.Finished, m.Phase == rollout.Skipped && slices.Contains(r.Steering.Skip, m.Name)}
		}
	}
	return covered
}

// dropped reports whether a node was skipped only because it was gone, or no longer matched, when its turn came.
func (r *Record) dropped(m *rollout.Member) bool {
	return m.Phase == rollout.Skipped && m.Machine == "" && !slices.Contains(r.Steering.Skip, m.Name)
}

// uncovered divides the chosen nodes into those that are due and those that are covered.
func uncovered(chosen []rollout.Member, coverage map[string]Coverage, v *view.View) (due []rollout.Member, covered []Coverage) {
	for _, m := range chosen {
		c, found := coverage[coverageID(&m)]
		// A machine that is outdated again was brought to an older version. The version is no part of a job's
		// identity, since a patch that comes out during a long rollout must not keep that from resuming.
		behind := m.Outdated && !c.Skipped
		node := v.Node(m.Node)
		namesake := m.Machine == "" && node != nil && node.Created.After(c.Finished.Add(time.Second))
		if found && !behind && !namesake {
			covered = append(covered, c)
		} else {
			due = append(due, m)
		}
	}
	return due, covered
}

// newlyChosen returns the chosen nodes that an unfinished rollout does not list, or has dropped.
func (j *Job) newlyChosen(start *StartState) []rollout.Member {
	record := start.Record
	had, names, known, awaited := map[string]bool{}, map[string]bool{}, map[string]bool{}, false
	for _, c := range record.Covered {
		had[c.ID] = true
	}
	for _, id := range record.Known {
		known[id] = true
	}
	for i := range record.Members {
		m := &record.Members[i]
		if !record.dropped(m) {
			had[coverageID(m)], had[idOf(m.Successor)], names[m.Name] = true, true, true
		}
		replaced := j.Spec.Targets[m.Target].Expect == rollout.ExpectReplace && !m.Drained.IsZero()
		awaited = awaited || m.Phase != rollout.Done && (replaced || m.Retires())
	}
	return slices.DeleteFunc(slices.Clone(start.Chosen), func(m rollout.Member) bool {
		// What has come since the last runner looked may be a successor.
		node := start.View.Node(m.Node)
		newcomer := !known[m.Machine] && (node == nil || !known[node.UID])
		return had[coverageID(&m)] || names[m.Name] || awaited && newcomer
	})
}

// extend adds members, each in place of a dropped one that stood for the same node.
func extend(members, more []rollout.Member) []rollout.Member {
	for _, m := range more {
		i := slices.IndexFunc(members, func(old rollout.Member) bool { return old.Name == m.Name || old.Machine == "" && old.Node == m.Node })
		if i < 0 {
			members = append(members, m)
			continue
		}
		// The count tells the files of one try's commands from another's.
		m.Try, m.KeepCordon, m.Losses = max(m.Try, members[i].Try), members[i].KeepCordon, members[i].Losses
		members[i] = m
	}
	return members
}
