package main

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	podStart = 2 * time.Second
	podStop  = time.Second
)

// setting is all that decides a run, but for who rolls.
type setting struct {
	workload.Shape
	// budget is a count or a percentage of the nodes.
	budget string
	update time.Duration
}

func newSetting(nodes int, seed uint64, budget string, update time.Duration) setting {
	return setting{workload.Shape{Nodes: nodes, Seed: seed, PodStart: podStart, PodStop: podStop}, budget, update}
}

// limit is how many nodes may be down at once.
func (s setting) limit() int {
	// Budgets are constants of this program.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(s.budget)), s.Nodes, false)
	return max(1, limit)
}

// updateCommand is the same for every contender. It signs a log, which proves that each node was updated once.
func (s setting) updateCommand() string {
	return fmt.Sprintf(`echo "$POOLWRIGHT_NODE" >>%s && sleep %g`, updateLog, s.update.Seconds())
}
