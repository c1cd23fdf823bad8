package view

import (
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
)

// conditionCost is far above what a test of a name takes, and keeps a decision quick whatever a cluster holds.
const conditionCost = 10_000

var (
	conditionEnv = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv(cel.OptionalTypes(), ext.Strings()) })
	// programs holds a function that returns the program for each expression seen so far. A cluster has few.
	programs sync.Map
)

// mayMeet reports whether a pod's eviction may meet a webhook's match conditions. It knows only the
// pod's name, so a condition that asks for more counts as met.
func mayMeet(conditions []string, pod *Pod) bool {
	for _, expression := range conditions {
		compiled, _ := programs.LoadOrStore(expression, sync.OnceValues(func() (cel.Program, error) { return compile(expression) }))
		program, err := compiled.(func() (cel.Program, error))()
		if err != nil {
			continue
		}
		names := map[string]string{"name": pod.Name, "namespace": pod.Namespace}
		if verdict, _, _ := program.Eval(map[string]any{"object": map[string]any{"metadata": names}, "request": names}); verdict == types.False {
			return false
		}
	}
	return true
}

func compile(expression string) (cel.Program, error) {
	env, err := conditionEnv()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return env.Program(parsed, cel.CostLimit(conditionCost))
}
