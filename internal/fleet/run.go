package fleet

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
)

// Run is one run of a Rollout. Each cluster that it has reached keeps a copy. Every field only ever grows,
// so the copies can be merged in any order, and any of them may lag.
type Run struct {
	// Rollout is the name, after the namespace if there is one.
	Rollout string `json:"rollout"`
	// Number counts the runs. Two machines that each see only some clusters choose the same next one.
	Number int `json:"number"`
	// Update is the hash of what is done to which nodes. Spec also covers what a run may have corrected on its way.
	Update string `json:"update"`
	Spec   string `json:"spec"`

	Began  time.Time `json:"began"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	// Seen is when a runner last wrote it, and Until the latest time that it has had to wait for.
	Seen  time.Time `json:"seen"`
	Until time.Time `json:"until,omitzero"`

	Waves []v1alpha1.Wave `json:"waves"`
	// Members holds, by cluster, a short hash of each node's name. A cluster that could not be reached at the
	// start gets its entry at its turn.
	Members map[string][]string `json:"-"`

	// Rolled holds when each cluster was done, and Undone when it was taken back.
	Rolled map[string]time.Time `json:"rolled,omitempty"`
	Undone map[string]time.Time `json:"undone,omitempty"`
	// Untouched holds the clusters that were done with no node to roll, and so have no rollout.
	Untouched map[string]time.Time `json:"untouched,omitempty"`
	// Approved and Passed are by wave. A wave has passed once its soak has ended well.
	Approved map[string]Approval  `json:"approved,omitempty"`
	Passed   map[string]time.Time `json:"passed,omitempty"`
	// Undoing holds the waves that are to be taken back.
	Undoing map[string]time.Time `json:"undoing,omitempty"`

	// The run is halted while Halt's number is above Resumed.
	Halt    Halt `json:"halt,omitzero"`
	Resumed int  `json:"resumed,omitempty"`
	// Failed holds, by cluster, the time of the latest failure that has halted the run.
	Failed map[string]time.Time `json:"failed,omitempty"`
	// Notified holds the messages that have been sent.
	Notified map[string]time.Time `json:"notified,omitempty"`

	Ended   time.Time `json:"ended,omitzero"`
	Outcome Outcome   `json:"outcome,omitempty"`
}

// Approval says who let a wave begin.
type Approval struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// Halt is why no further cluster starts.
type Halt struct {
	Number int    `json:"number"`
	Cause  string `json:"cause"`
	// Wave is the one that has failed. It is empty for a pause.
	Wave   string `json:"wave,omitempty"`
	Paused bool   `json:"paused,omitempty"`
}

// Open reports whether the run is unfinished. An undo opens a finished one again.
func (r *Run) Open() bool {
	return r.Ended.IsZero() || r.undoing() && r.Outcome != Undone && r.Outcome != Aborted
}

func (r *Run) undoing() bool { return len(r.Undoing) > 0 }

// Halted reports whether a failure or a pause holds the run.
func (r *Run) Halted() bool { return r.Open() && r.Halt.Number > r.Resumed }

func (r *Run) halt(h Halt) {
	// A failure outweighs a pause, and the first failure the later ones.
	if !r.Halted() || r.Halt.Paused && !h.Paused {
		h.Number = max(r.Halt.Number, r.Resumed) + 1
		r.Halt = h
	}
}

// Pause keeps further clusters from starting.
func (r *Run) Pause(by string) { r.halt(Halt{Cause: "paused by " + by, Paused: true}) }

// Resume ends a pause, or has what failed tried again.
func (r *Run) Resume() { r.Resumed = max(r.Resumed, r.Halt.Number) }

// End finishes the run for good.
func (r *Run) End(outcome Outcome, now time.Time) { r.Ended, r.Outcome = now, outcome }

// Unapproved returns the first wave that still needs an approval, or nil.
func (r *Run) Unapproved() *v1alpha1.Wave {
	for i := range r.Waves {
		if _, approved := r.Approved[r.Waves[i].Name]; r.Waves[i].Approval && !approved {
			return &r.Waves[i]
		}
	}
	return nil
}

// Approve lets a wave begin when its turn comes, and returns its name. The wave "" is the first that needs it.
func (r *Run) Approve(wave, by string, now time.Time) (string, error) {
	if next := r.Unapproved(); wave == "" && next != nil {
		// A repeated command must not approve the wave after the one that was meant.
		if i := slices.IndexFunc(r.Waves, func(w v1alpha1.Wave) bool { return w.Name == next.Name }); i > 0 && !r.rolled(&r.Waves[i-1]) {
			return "", fmt.Errorf("wave %s of Rollout %s is not done yet; to approve wave %s ahead of that, pass --wave %[3]s", r.Waves[i-1].Name, r.Rollout, next.Name)
		}
		wave = next.Name
	}
	switch {
	case wave == "":
		return "", fmt.Errorf("no wave of Rollout %s, run %d, awaits an approval", r.Rollout, r.Number)
	case !slices.ContainsFunc(r.Waves, func(w v1alpha1.Wave) bool { return w.Name == wave }):
		return "", fmt.Errorf("run %d of Rollout %s has no wave %q; check the name", r.Number, r.Rollout, wave)
	}
	if _, approved := r.Approved[wave]; !approved {
		set(&r.Approved, wave, Approval{by, now})
	}
	return wave, nil
}

// rolled reports whether all of a wave's clusters are done.
func (r *Run) rolled(wave *v1alpha1.Wave) bool {
	return !slices.ContainsFunc(wave.Clusters, func(name string) bool { return r.Rolled[name].IsZero() })
}

func (r *Run) origin() rollout.Origin {
	return rollout.Origin{Rollout: r.Rollout, Run: r.Number, Update: r.Update}
}

// same reports whether other, which may be nil, is a copy of this run.
func (r *Run) same(other *Run) bool {
	return other != nil && r.Number == other.Number && r.Update == other.Update
}

// after reports whether this run has taken the place of another, which may be nil.
func (r *Run) after(other *Run) bool {
	return other == nil || !r.same(other) && cmp.Or(cmp.Compare(r.Number, other.Number), r.Began.Compare(other.Began), cmp.Compare(r.Update, other.Update)) > 0
}

var errSuperseded = errors.New("a later run of the Rollout has taken its place")

// merge adds what another copy knows.
func (r *Run) merge(other *Run) {
	if other.Began.Before(r.Began) {
		r.Began, r.By, r.Reason = other.Began, other.By, other.Reason
	}
	if other.Seen.After(r.Seen) {
		r.Seen, r.Spec, r.Waves = other.Seen, other.Spec, other.Waves
	}
	for into, from := range map[*map[string]time.Time]map[string]time.Time{
		&r.Rolled: other.Rolled, &r.Undone: other.Undone, &r.Untouched: other.Untouched,
		&r.Passed: other.Passed, &r.Undoing: other.Undoing, &r.Failed: other.Failed, &r.Notified: other.Notified,
	} {
		for key, at := range from {
			set(into, key, latest((*into)[key], at))
		}
	}
	for wave, approval := range other.Approved {
		if known, approved := r.Approved[wave]; !approved || approval.At.Before(known.At) {
			set(&r.Approved, wave, approval)
		}
	}
	for name, nodes := range other.Members {
		if known, fixed := r.Members[name]; !fixed || !slices.Equal(known, nodes) {
			set(&r.Members, name, slices.Compact(slices.Sorted(slices.Values(slices.Concat(known, nodes)))))
		}
	}
	if other.Halt.Number > r.Halt.Number || other.Halt.Number == r.Halt.Number && r.Halt.Paused && !other.Halt.Paused {
		r.Halt = other.Halt
	}
	if r.Until, r.Resumed = latest(r.Until, other.Until), max(r.Resumed, other.Resumed); other.Ended.After(r.Ended) {
		r.Ended, r.Outcome = other.Ended, other.Outcome
	}
}

func (r *Run) clone() *Run {
	c := *r
	c.Members, c.Approved = maps.Clone(r.Members), maps.Clone(r.Approved)
	for _, m := range []*map[string]time.Time{&c.Rolled, &c.Undone, &c.Untouched, &c.Passed, &c.Undoing, &c.Failed, &c.Notified} {
		*m = maps.Clone(*m)
	}
	return &c
}

func set[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func memberID(name string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(name))) }

func memberIDs(members []rollout.Member) []string {
	ids := make([]string, len(members))
	for i := range members {
		ids[i] = memberID(members[i].Name)
	}
	slices.Sort(ids)
	return ids
}
