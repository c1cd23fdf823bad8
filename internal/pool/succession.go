package pool

import (
	"regexp"
	"strconv"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// NewPool is the Fixed of a field that only a new pool can have another value of.
const NewPool = "move to a new pool"

var numbered = regexp.MustCompile(`^(.*-)([1-9][0-9]{0,5})$`)

// SuccessorOf counts a name up, from workers to workers-2 to workers-3.
func SuccessorOf(name string) string {
	if parts := numbered.FindStringSubmatch(name); parts != nil {
		number, _ := strconv.Atoi(parts[2]) // it is a few digits
		return parts[1] + strconv.Itoa(number+1)
	}
	return name + "-2"
}

// succession returns the lines that turn a Pool into its pool's replacement.
func succession(p *v1alpha1.Pool) []string {
	lines := []string{"metadata.name: " + SuccessorOf(p.Name)}
	if p.Spec.PoolName != "" {
		lines = append(lines, "spec.poolName: "+SuccessorOf(p.Spec.PoolName))
	}
	return append(lines, "spec.replaces: "+p.ProviderPoolName())
}

// showSuccession adds those lines to each refusal that a new pool would lift.
func (c *Changes) showSuccession(p *v1alpha1.Pool) {
	for i := range c.Refusals {
		if refusal := &c.Refusals[i]; p != nil && refusal.Reason == inPlaceRefusal+NewPool {
			refusal.Reason, refusal.Lines = refusal.Reason+" by writing", succession(p)
		}
	}
}
