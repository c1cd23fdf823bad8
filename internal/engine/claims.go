package engine

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/claim"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/runner"
)

// Place is a pool's cluster, with what is stored there.
type Place struct {
	pool.Info
	Cluster *cluster.Cluster
	// Claims and Records return what others may be reading too.
	Claims  func(context.Context) (map[string]claim.Claim, error)
	Records func(context.Context) ([]*runner.Record, error)
}

// Reach connects to a pool's cluster.
func (e *Engine) Reach(ctx context.Context, p *v1alpha1.Pool) (*Place, error) {
	sites, err := e.connect(ctx, []v1alpha1.Pool{*p})
	if err != nil {
		return nil, err
	}
	s := sites[0]
	return &Place{Info: s.Info, Cluster: s.kube, Claims: s.claims, Records: s.records}, nil
}

// contested returns the refusal to change the first of some pools that an operator keeps for anyone but holder.
func (s *site) contested(ctx context.Context, holder claim.Holder, pools []string) (refusal string, _ error) {
	if len(pools) == 0 {
		return "", nil
	}
	claims, err := s.claims(ctx)
	if apierrors.IsForbidden(err) {
		return "", nil // A plan needs no right to ConfigMaps.
	}
	for _, name := range pools {
		if c, claimed := claims[name]; claimed && !c.Paused && c.Holder != holder {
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
