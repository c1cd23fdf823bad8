package ionos

import (
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// The steps for a pool that a Crossplane NodePool owns.
const (
	// resumeOwner ends the pause that a shrink needed.
	resumeOwner pool.StepKind = "resumeOwner"
	// releaseOwner deletes the NodePool, and leaves the pool running.
	releaseOwner pool.StepKind = "releaseOwner"
)

// details is what only IONOS Cloud and Crossplane know of a pool.
type details struct {
	// locked is set while IONOS works on the pool's nodes, so that no drain may begin.
	locked bool
	// owner names the NodePool. Unsynced is what Crossplane has yet to do, and frozen says why it takes no change from us.
	owner, unsynced, frozen string
	// paused is set while we have paused the NodePool.
	paused bool
	facts  []pool.Fact
}

func (d *details) Facts() []pool.Fact { return d.facts }

func detailsOf(observed *pool.Observed) *details {
	if observed == nil {
		return &details{}
	}
	return observed.Details.(*details)
}

// Plan implements pool.Cluster.
func (*cluster) Plan(desired pool.Desired, observed *pool.Observed) pool.Changes {
	d := detailsOf(observed)
	switch {
	case !desired.Delete || desired.Orphan != "" || !observed.Exists():
	case observed.Spec.DeletionPolicy == v1alpha1.OrphanPolicy:
		desired.Orphan = "the deletionPolicy of " + d.owner + " is Orphan"
	case desired.Pool.Spec.IONOS.ThroughCrossplane() && d.owner == "":
		desired.Orphan = "no NodePool resource owns it; to delete it, use ionos.via: API"
	}
	c := pool.Plan(desired, observed, pool.ResizeWhole)
	if c.Orphan != "" && d.owner != "" {
		c.Steps = append(c.Steps, pool.Step{Kind: releaseOwner, Summary: "delete the pool's owner and leave the pool", Diff: []pool.Change{{Field: "owner", From: d.owner}}})
	} else if !observed.Exists() {
		return c
	}
	if c.Unsynced = d.unsynced; d.paused && !desired.Delete {
		c.Steps = append(c.Steps, pool.Step{Kind: resumeOwner, Summary: "end the pause of the pool's owner", Implied: true})
	}
	for i := range c.Steps {
		// IONOS removes one node a call, and each call changes the step's diff.
		if c.Steps[i].Stage = fmt.Sprint(c.Steps[i].Diff); d.locked {
			c.Steps[i].Wait = observed.Waiting
		}
	}
	for i := range c.Refusals {
		if len(c.Refusals[i].Lines) > 0 {
			c.Refusals[i].Lines = succession(desired.Pool, c.Refusals[i].Lines)
		}
	}
	if d.frozen != "" && len(c.Steps) > 0 {
		c.Refusals = append(c.Refusals, pool.Refusal{Change: pool.Change{Field: "owner", From: d.owner}, Reason: d.frozen})
	}
	return c
}

// succession completes the lines that turn a Pool, or a NodePool manifest, into its pool's replacement.
func succession(p *v1alpha1.Pool, lines []string) []string {
	spec := p.Spec.IONOS
	if p.Annotations[v1alpha1.SourceAnnotation] == v1alpha1.ViaCrossplane {
		lines = []string{lines[0], "spec.forProvider.name: " + pool.SuccessorOf(p.ProviderPoolName())}
		if spec.ID != "" {
			lines = append(lines, `metadata.annotations["crossplane.io/external-name"]: ""`)
		}
		return append(lines, `metadata.annotations["poolwright.dev/replaces"]: `+p.ProviderPoolName())
	}
	if spec.ID != "" {
		lines = slices.Insert(lines, len(lines)-1, "spec.ionos.id: null")
	}
	if name := resourceOf(spec).Name; spec.ThroughCrossplane() && name != "" {
		lines = slices.Insert(lines, len(lines)-1, "spec.ionos.crossplane.name: "+pool.SuccessorOf(name))
	}
	return lines
}
