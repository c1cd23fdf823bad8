package roll

import (
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// Drain returns the job that takes named nodes out for a person.
func Drain(on runner.Runner, clusterName, by, reason string, options Options) (*Rollout, error) {
	return maintenance(on, clusterName, rollout.Drain, "taking out", rollout.Operation{Name: "take out", By: by, Reason: reason}, options)
}

// Undrain returns the job that verifies such nodes and gives them back.
func Undrain(on runner.Runner, clusterName string, options Options) (*Rollout, error) {
	return maintenance(on, clusterName, rollout.Undrain, "giving back", rollout.Operation{Name: "give back", Expect: rollout.ExpectHeartbeat}, options)
}

func maintenance(on runner.Runner, clusterName string, kind rollout.Kind, doing string, operation rollout.Operation, options Options) (*Rollout, error) {
	return newRollout(on, clusterName, doing+" "+rollout.SomeOf(options.Nodes, 3), rollout.Request{
		Kind: kind, Operation: operation, Selection: rollout.Selection{Nodes: options.Nodes},
		Targets: []rollout.TargetRequest{{Name: "all nodes", Policy: options.Policy.Apply(nil)}},
	}, &options)
}
