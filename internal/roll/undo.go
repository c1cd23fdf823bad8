package roll

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// Reversal says how an update can be taken back, or why it cannot.
type Reversal struct {
	Possible bool   `json:"possible"`
	How      string `json:"how"`
}

func (o *Options) reversal() Reversal {
	if o.Undo == "" {
		return Reversal{How: "no undo command is given"}
	}
	return Reversal{true, "by the undo command"}
}

func (ps Pools) reversal(targets []rollout.TargetRequest) Reversal {
	var earlier []string
	for i, t := range targets {
		if len(t.From) == 0 && len(targets) > 1 {
			continue
		}
		if err := Revert(ps.Provider, ps.Items[i].Spec.DeepCopy(), t.From); err != nil {
			return Reversal{How: err.Error()}
		}
		for _, field := range slices.Sorted(maps.Keys(t.From)) {
			earlier = append(earlier, field+" "+t.From[field][0])
		}
	}
	if len(earlier) == 0 {
		return Reversal{How: errUnchanged.Error()}
	}
	return Reversal{true, "by replacing the nodes again, with " + strings.Join(earlier, ", ")}
}

var errUnchanged = errors.New("no earlier setting of the machines is known")

// Revert gives a spec the settings that its pool's machines had before a rollout.
func Revert(provider pool.Cluster, spec *v1alpha1.PoolSpec, from map[string][]string) error {
	reverter, reverts := provider.(pool.Reverter)
	if !reverts {
		return fmt.Errorf("provider %s offers no earlier version of a machine", provider.Info().Provider)
	}
	settings := map[string]string{}
	for _, field := range slices.Sorted(maps.Keys(from)) {
		if values := from[field]; len(values) != 1 {
			return fmt.Errorf("the machines had different values of %s (%s)", field, strings.Join(values, ", "))
		}
		settings[field] = from[field][0]
	}
	if len(settings) == 0 {
		return errUnchanged
	}
	return reverter.Revert(spec, settings)
}

// UndoesOnFailure reports whether the policy asks for a failed rollout to be taken back.
func UndoesOnFailure(request *rollout.Request) bool {
	return request != nil && request.Kind == rollout.Update && slices.ContainsFunc(request.Targets, func(t rollout.TargetRequest) bool {
		return t.Policy != nil && t.Policy.OnFailure == v1alpha1.FailureUndo
	})
}

// ForUndo returns the options that take back the nodes which a rollout has changed. Its Nodes are empty if
// there are none. Where the record is of a selector, and o has no policy, the record's own applies.
func (o Options) ForUndo(record *runner.Record) (Options, error) {
	request := record.Request
	switch {
	case record.Kind != rollout.Update:
		return o, fmt.Errorf("rollout %s (%s) is no update, so there is nothing to undo", record.ID, record.Title)
	case request == nil:
		return o, fmt.Errorf("rollout %s was begun by an earlier release, which did not store what it did; roll its nodes with your own command", record.ID)
	}
	back := Options{
		Undo: o.Undo, Reason: o.Reason, Caller: o.Caller, Policy: o.Policy, Origin: request.Origin,
		Selection: rollout.Selection{IncludeCordoned: o.IncludeCordoned || request.IncludeCordoned},
	}
	back.Policy.undo, back.Origin.Undoes, back.Origin.UndoesBegan = true, record.ID, record.Began
	if stored := request.Targets[0].Policy; request.Provider == "" && o.Policy.File == nil && request.Origin.Rollout == "" && stored != nil {
		if slices.ContainsFunc(slices.Concat(stored.BeforeDrain, stored.AfterUpdate), func(h v1alpha1.Hook) bool { return h.Exec != "" }) {
			return o, fmt.Errorf("rollout %s ran exec hooks, of which its record has only hashes; pass its --policy", record.ID)
		}
		back.Policy.File = stored
	}
	for i := range record.Members {
		if m := &record.Members[i]; m.Changed() {
			back.Nodes = append(back.Nodes, cmp.Or(m.Successor, m.Machine, m.Node))
		}
	}
	was := request.Operation
	if back.Expect = was.Expect; request.Provider != "" || !was.Host.IsZero() {
		back.Host, back.NodeImage = rollout.HostUpdate{Run: o.Undo, Reboot: was.Host.Reboot}, cmp.Or(o.NodeImage, was.NodeImage)
		if was.Host.Run == "" {
			// Nothing is known of this command, which may return before its reboot.
			back.Expect = rollout.ExpectAlive
		}
	}
	return back, nil
}
