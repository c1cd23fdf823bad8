package pool

import (
	"cmp"
	"regexp"
	"strconv"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// NewPool is the Fixed of a field that only a new pool can have another value of.
const NewPool = "move to a new pool"

var numbered = regexp.MustCompile(`^(.*-)([1-9][0-9]{0,5})$`)

// successorOf counts a name up, from workers to workers-2 to workers-3.
func successorOf(name string) string {
	if parts := numbered.FindStringSubmatch(name); parts != nil {
		number, _ := strconv.Atoi(parts[2]) // it is a few digits
		return parts[1] + strconv.Itoa(number+1)
	}
	return name + "-2"
}

// succession returns the lines that turn a Pool into its pool's replacement.
func succession(p *v1alpha1.Pool) []string {
	lines := []string{"metadata.name: " + successorOf(p.Name)}
	ionos := cmp.Or(p.Spec.IONOS, &v1alpha1.IONOSPool{})
	if p.Annotations[v1alpha1.SourceAnnotation] == v1alpha1.ViaCrossplane {
		lines = append(lines, "spec.forProvider.name: "+successorOf(p.ProviderPoolName()))
		if ionos.ID != "" {
			lines = append(lines, `metadata.annotations["crossplane.io/external-name"]: ""`)
		}
		return append(lines, `metadata.annotations["poolwright.dev/replaces"]: `+p.ProviderPoolName())
	}
	if p.Spec.PoolName != "" {
		lines = append(lines, "spec.poolName: "+successorOf(p.Spec.PoolName))
	}
	if ionos.ID != "" {
		lines = append(lines, "spec.ionos.id: null")
	}
	if ionos.ThroughCrossplane() && ionos.Crossplane != nil && ionos.Crossplane.Name != "" {
		lines = append(lines, "spec.ionos.crossplane.name: "+successorOf(ionos.Crossplane.Name))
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
