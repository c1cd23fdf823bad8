package fleet

import (
	"cmp"
	"slices"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// Outcome is how a go at a run ends. The values appear in JSON output.
type Outcome string

// The outcomes. Only Complete, Undone and Aborted finish a run.
const (
	Complete         Outcome = "complete"
	Undone           Outcome = "undone"
	Aborted          Outcome = "aborted"
	Failed           Outcome = "failed"
	Blocked          Outcome = "blocked"
	AwaitingApproval Outcome = "awaitingApproval"
	Paused           Outcome = "paused"
	Postponed        Outcome = "postponed"
	Interrupted      Outcome = "interrupted"
	// Idle means that no run was due.
	Idle Outcome = "idle"
)

// Phase is how far one cluster has come in a run. The values appear in JSON output.
type Phase string

// The phases.
const (
	PhasePending     Phase = "pending"
	PhaseRolling     Phase = "rolling"
	PhasePostponed   Phase = "postponed"
	PhaseBlocked     Phase = "blocked"
	PhaseUnreachable Phase = "unreachable"
	PhaseFailed      Phase = "failed"
	PhaseDone        Phase = "done"
	PhaseUndoing     Phase = "undoing"
	PhaseUndone      Phase = "undone"
)

// Result is where a run stands.
type Result struct {
	Rollout string  `json:"rollout"`
	Run     int     `json:"run"`
	Outcome Outcome `json:"outcome"`
	// Earlier is set when the run had finished before this go.
	Earlier bool `json:"earlier,omitempty"`
	// Wave is the one at which it stands, and Message says what it waits for, or what went wrong.
	Wave    string `json:"wave,omitempty"`
	Message string `json:"message,omitempty"`
	// Until is when a postponed run can go on.
	Until    time.Time       `json:"until,omitzero"`
	Began    time.Time       `json:"began,omitzero"`
	Finished time.Time       `json:"finished,omitzero"`
	Clusters []ClusterResult `json:"clusters"`
}

// ClusterResult is one cluster's part in a Result.
type ClusterResult struct {
	Name  string `json:"name"`
	Wave  string `json:"wave,omitempty"`
	Phase Phase  `json:"phase"`
	// ID is that of the cluster's rollout, once it has one.
	ID      string    `json:"id,omitempty"`
	Message string    `json:"message,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	// Done counts the Nodes that are updated, or were left out.
	Nodes    int               `json:"nodes"`
	Done     int               `json:"done"`
	Blockers []rollout.Blocker `json:"blockers,omitempty"`
	Losses   []rollout.Loss    `json:"losses,omitempty"`
	// Actual is what this go did there, if anything.
	Actual *forecast.Result `json:"-"`

	// soaking is set on a postponed cluster that keeps its slot.
	soaking bool
}

// stateOf describes a cluster as its records show it.
func stateOf(s *site, wave string, run *Run) ClusterResult {
	c := ClusterResult{Name: s.label, Wave: wave, Phase: PhasePending, Nodes: len(run.Members[s.name])}
	if record := s.record(run); record != nil {
		c.follow(record)
	}
	switch {
	case !run.Undone[s.name].IsZero():
		c.Phase, c.Done, c.Message, c.Blockers = PhaseUndone, 0, "", nil
	case s.unreachable != nil:
		c.Phase, c.Message = PhaseUnreachable, s.unreachable.Error()
	case !run.Rolled[s.name].IsZero():
		if !run.Untouched[s.name].IsZero() {
			c.Nodes = 0
		}
		c.Phase, c.Done = PhaseDone, c.Nodes
	}
	return c
}

func (c *ClusterResult) follow(record *runner.Record) {
	c.ID, c.Nodes, c.Done, c.Losses = record.ID, len(record.Members), len(record.Named(rollout.Done, rollout.Skipped)), rollout.LossesOf(record.Members)
	verdict := cmp.Or(record.Verdict, &rollout.EndState{})
	c.Phase, c.Message, c.Blockers, c.Until, c.soaking = PhaseRolling, record.Waiting, verdict.Blockers, verdict.Until, verdict.Soaking
	switch verdict.Outcome {
	case rollout.Complete:
		c.Phase = PhaseDone
	case rollout.Halted:
		c.Phase, c.Message = PhaseFailed, append(record.Failures(), "")[0]
	case rollout.Blocked:
		c.Phase, c.Message = PhaseBlocked, append(runner.Causes(verdict.Blockers), "")[0]
	case rollout.Postponed:
		c.postpone(verdict.Until, verdict.Soaking)
	case rollout.Aborted:
		c.Phase, c.Message = PhaseFailed, cmp.Or(append(record.Failures(), "")[0], "its rollout was aborted")
	case rollout.Interrupted:
	}
}

func (c *ClusterResult) postpone(until time.Time, soaking bool) {
	c.Phase, c.Until, c.soaking, c.Message = PhasePostponed, until, soaking, "its window opens "+moment(until)
	if soaking {
		c.Message = "its canary soaks until " + moment(until)
	}
}

func moment(t time.Time) string { return t.Format("Mon 2 Jan 2006 15:04:05 MST") }

// Status says where a run, which may be nil, stands by the clusters' records alone.
func (f *Fleet) Status(run *Run) *Result {
	if run == nil {
		return &Result{Rollout: f.Name(), Outcome: Idle, Clusters: []ClusterResult{}}
	}
	f.align(run)
	result := run.Summary(f.Clock.Now())
	for _, wave := range run.Waves {
		for _, name := range wave.Clusters {
			result.Clusters = append(result.Clusters, stateOf(f.byName[name], wave.Name, run))
		}
	}
	if i := slices.IndexFunc(result.Clusters, func(c ClusterResult) bool { return c.Phase == PhaseBlocked }); i >= 0 && result.Outcome == Unfinished {
		result.Outcome, result.Message = Blocked, "cluster "+result.Clusters[i].Name+": "+result.Clusters[i].Message
	}
	return result
}

// Unfinished stands in a Summary for a run that is rolling a wave, or would be if it had a runner.
const Unfinished Outcome = "unfinished"

// Summary says where a run stands, as far as one copy of it shows. It has no clusters.
func (r *Run) Summary(now time.Time) *Result {
	result := &Result{Rollout: r.Rollout, Run: r.Number, Outcome: Unfinished, Began: r.Began, Clusters: []ClusterResult{}}
	if !r.Open() {
		result.Outcome, result.Finished = r.Outcome, r.Ended
		if r.Outcome != Complete && !r.Halt.Paused && r.Halt.Number > r.Resumed {
			result.Message = r.Halt.Cause
		}
		return result
	}
	i := slices.IndexFunc(r.Waves, func(w v1alpha1.Wave) bool { return r.Passed[w.Name].IsZero() })
	wave := &r.Waves[max(i, 0)]
	switch result.Wave = wave.Name; {
	case r.undoing():
		result.Message = "it is being undone"
	case r.Halted() && r.Halt.Paused:
		result.Outcome, result.Message = Paused, r.Halt.Cause
	case r.Halted():
		result.Outcome, result.Message = Failed, r.Halt.Cause
	case r.Unapproved() == wave:
		result.Outcome, result.Message = AwaitingApproval, "wave "+wave.Name+" needs an approval"
	case r.rolled(wave) && now.Before(r.soakEnd(wave)):
		result.Outcome, result.Until = Postponed, r.soakEnd(wave)
		result.Message = "wave " + wave.Name + " soaks until " + moment(result.Until)
	}
	return result
}

func (r *Run) soakEnd(wave *v1alpha1.Wave) (end time.Time) {
	for _, name := range wave.Clusters {
		end = latest(end, r.Rolled[name])
	}
	return end.Add(wave.Soak.Duration)
}
