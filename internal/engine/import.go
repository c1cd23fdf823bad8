package engine

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// Reference names a cluster with no file at hand.
type Reference struct {
	Provider string
	pool.Ref
}

// Import returns Pools for the named pools of a cluster, or for all. Planning them shows no change.
func (e *Engine) Import(ctx context.Context, ref Reference, names []string) ([]v1alpha1.Pool, error) {
	_, all, err := e.observeAt(ctx, ref, names)
	if err != nil {
		return nil, err
	}
	var pools []v1alpha1.Pool
	taken := map[string]bool{}
	for _, observed := range all {
		// Every pool gets its name, chosen or not, so that the name does not depend on the choice.
		p := poolNamed(observed.Name, observed.Spec, taken)
		// A provider's own default would have the operator delete a pool that it did not create.
		if p.Spec.DeletionPolicy == v1alpha1.DeletePolicy {
			p.Spec.DeletionPolicy = ""
		}
		if chosen(observed, names) {
			pools = append(pools, p)
		}
	}
	return pools, nil
}

// ListAt is List with no file. It also lists pools that share a name, which no set of Pools can.
func (e *Engine) ListAt(ctx context.Context, ref Reference, names []string) ([]PoolStatus, error) {
	s, all, err := e.observeAt(ctx, ref, names)
	if err != nil {
		return nil, err
	}
	statuses := []PoolStatus{}
	for _, observed := range all {
		if !chosen(observed, names) {
			continue
		}
		p := poolNamed(observed.Name, observed.Spec, map[string]bool{})
		apart := slices.DeleteFunc(slices.Clone(all), func(o *pool.Observed) bool { return o != observed && o.Name == observed.Name })
		statuses = append(statuses, s.status(ctx, &p, apart, nil))
	}
	return statuses, nil
}

func chosen(observed *pool.Observed, names []string) bool {
	return slices.Contains(names, observed.Name) || len(names) == 0 && !observed.Deleting
}

// observeAt returns all the pools of a cluster, which must have the named ones.
func (e *Engine) observeAt(ctx context.Context, ref Reference, names []string) (*site, []*pool.Observed, error) {
	stubs, err := e.Name(ref, []string{""})
	if err != nil {
		return nil, nil, err
	}
	stubs[0].Name = ""
	sites, err := e.open(ctx, stubs)
	if err != nil {
		return nil, nil, err
	}
	all, err := sites[0].observe(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		_, err = sites[0].existing(all, names[i])
	}
	return sites[0], all, err
}

// Name returns Pools that hold only their names and their cluster's, for pools that need not exist.
// They serve to delete and to wait.
func (e *Engine) Name(ref Reference, names []string) ([]v1alpha1.Pool, error) {
	provider, err := e.provider(ref.Provider)
	if err != nil {
		return nil, err
	}
	var pools []v1alpha1.Pool
	taken := map[string]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		pools = append(pools, poolNamed(name, provider.Refer(ref.Ref), taken))
	}
	return pools, nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// poolNamed gives a pool a valid metadata.name that is not yet taken.
func poolNamed(name string, spec v1alpha1.PoolSpec, taken map[string]bool) v1alpha1.Pool {
	base := name
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		base = cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-"), "pool")
	}
	valid := base
	for n := 2; taken[valid]; n++ {
		valid = fmt.Sprintf("%s-%d", base, n)
	}
	taken[valid] = true
	p := v1alpha1.Pool{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.PoolKind},
		ObjectMeta: metav1.ObjectMeta{Name: valid}, Spec: *spec.DeepCopy(),
	}
	if valid != name {
		p.Spec.PoolName = name
	}
	return p
}

// poolFromObserved returns a Pool that describes a pool as it is, with the settings that only a file has.
func poolFromObserved(p *v1alpha1.Pool, observed *pool.Observed) *v1alpha1.Pool {
	current := p.DeepCopy()
	current.Spec = *observed.Spec.DeepCopy()
	current.Spec.PoolName, current.Spec.Context = p.Spec.PoolName, p.Spec.Context
	current.Spec.Ready, current.Spec.Rollout = p.Spec.Ready.DeepCopy(), p.Spec.Rollout.DeepCopy()
	return current
}
