package engine

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/claim"
)

// conflict returns the refusal to change the first of some pools that an operator keeps for anyone but holder.
func (s *site) conflict(ctx context.Context, holder claim.Holder, pools []string) (refusal string, _ error) {
	if len(pools) == 0 {
		return "", nil
	}
	claims, err := s.Claims(ctx)
	if apierrors.IsForbidden(err) {
		return "", nil // A plan needs no right to ConfigMaps.
	}
	for _, name := range pools {
		if c, claimed := claims[name]; claimed && !c.Paused && !holder.Covers(c.Holder) {
			return fmt.Sprintf("the operator keeps pool %s as %s, and would undo this; change that resource, or pause it: "+
				"kubectl annotate -n %s pools.poolwright.dev %s %s=true. If the operator is gone for good: %s",
				name, c.Holder, c.Holder.Namespace, c.Holder.Name, v1alpha1.PausedAnnotation, c.Removal()), nil
		}
	}
	return "", err
}

// changing names the pools that the plan does something to.
func (c *ClusterPlan) changing() (names []string) {
	for _, p := range c.Pools {
		if len(p.Steps) > 0 {
			names = append(names, p.Name)
		}
	}
	return names
}
