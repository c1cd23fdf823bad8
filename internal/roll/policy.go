package roll

import (
	"cmp"
	"reflect"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// PolicyOverride is what a command line says about the rollout policy.
type PolicyOverride struct {
	// File, if set, stands in place of a Pool's own policy. Flags go on top of either.
	File  *v1alpha1.RolloutPolicy
	Flags v1alpha1.RolloutPolicy
	// undo is set for the way back from an update.
	undo bool
}

// IsZero reports whether the override changes nothing.
func (o *PolicyOverride) IsZero() bool { return reflect.ValueOf(*o).IsZero() }

// Apply returns a copy of a policy, which may be nil, with the override on top.
func (o *PolicyOverride) Apply(stated *v1alpha1.RolloutPolicy) *v1alpha1.RolloutPolicy {
	p, f := cmp.Or(o.File, stated, &v1alpha1.RolloutPolicy{}).DeepCopy(), &o.Flags
	p.MaxUnavailable, p.MaxSurge = cmp.Or(f.MaxUnavailable, p.MaxUnavailable), cmp.Or(f.MaxSurge, p.MaxSurge)
	p.DrainTimeout, p.UpdateTimeout = cmp.Or(f.DrainTimeout, p.DrainTimeout), cmp.Or(f.UpdateTimeout, p.UpdateTimeout)
	p.AllowPending, p.DeleteEmptyDirData = f.AllowPending || p.AllowPending, f.DeleteEmptyDirData || p.DeleteEmptyDirData
	p.DeleteUnmanagedPods, p.DeleteLocalVolumes = f.DeleteUnmanagedPods || p.DeleteUnmanagedPods, f.DeleteLocalVolumes || p.DeleteLocalVolumes
	if f.Windows != nil {
		p.Windows = f.Windows
	}
	if f.Gates != nil {
		p.Gates = f.Gates
	}
	if o.undo {
		// The gates that the update has closed would keep it from being undone.
		p.Canary, p.Gates, p.OnFailure = nil, nil, ""
	}
	return p
}
