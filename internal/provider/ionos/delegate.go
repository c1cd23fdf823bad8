package ionos

import (
	"errors"
	"fmt"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

const (
	viaField    = "ionos.via"
	futileField = "what the NodePool asks in vain"
)

func resourceSettings(spec *v1alpha1.PoolSpec, futilities string) []pool.Setting {
	return slices.DeleteFunc([]pool.Setting{
		{Field: viaField, Value: v1alpha1.ViaCrossplane},
		{Field: "deletionPolicy", Value: spec.DeletionPolicy},
		{Field: "ionos.crossplane.providerConfig", Value: resourceOf(spec.IONOS).ProviderConfig},
		{Field: futileField, Value: futilities},
	}, func(s pool.Setting) bool { return s.Value == "" })
}

// delegate fits a resolved pool to Crossplane, and refuses what its controller would not do.
func delegate(desired *pool.Desired, observed *pool.Observed) error {
	const instead = "make that change with ionos.via: API while the NodePool is paused, then edit the NodePool to match"
	if observed == nil {
		desired.Settings = append(desired.Settings, resourceSettings(&desired.Pool.Spec, "")...)
		return nil
	}
	desired.Settings = append(desired.Settings, resourceSettings(&desired.Pool.Spec, none)...)
	for i := range desired.Settings {
		if desired.Settings[i].Field == serverTypeField {
			desired.Settings[i].Fixed = "Crossplane reverts this edit, so " + instead
		}
	}
	switch sized := desired.SizedFor(observed); {
	case observed.Bounds != nil && desired.Bounds == nil:
		return errors.New("autoscaling: Crossplane never turns it off, and ignores the count while it is on; set min and max to one number, or " + instead)
	case desired.Bounds != nil && sized.PerZone != observed.PerZone:
		return fmt.Errorf("autoscaling: Crossplane sends no count with it, so IONOS would refuse bounds that leave out the %d nodes that the pool has; use bounds that take them in, or %s",
			observed.PerZone, instead)
	}
	return nil
}
