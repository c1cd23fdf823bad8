// Package toy is the smallest provider that does everything. Its cloud lives in memory.
package toy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// Name is the provider's field in a Pool.
const Name = "toy"

const poolLabel = "toy.example/pool"

// Provider opens the clusters of Clouds.
type Provider struct{}

// Describe implements pool.Provider.
func (Provider) Describe() pool.Descriptor { return pool.Descriptor{} }

// Locate implements pool.Provider.
func (Provider) Locate(spec *v1alpha1.PoolSpec) pool.Ref { return pool.Ref{Cluster: spec.Toy.Cluster} }

// Refer implements pool.Provider.
func (Provider) Refer(ref pool.Ref) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{Toy: &v1alpha1.ToyPool{Cluster: ref.Cluster}}
}

// Open implements pool.Provider.
func (Provider) Open(_ context.Context, p *v1alpha1.Pool, kubeconfig pool.Kubeconfig) (pool.Cluster, error) {
	cloud, found := Clouds.Load(p.Spec.Toy.Cluster)
	if !found {
		return nil, fmt.Errorf("there is no cluster %q; check spec.toy.cluster", p.Spec.Toy.Cluster)
	}
	return &cluster{p.Spec.Toy.Cluster, cloud.(*Cloud), kubeconfig}, nil
}

type cluster struct {
	name       string
	cloud      *Cloud
	kubeconfig pool.Kubeconfig
}

func (c *cluster) Info() pool.Info {
	return pool.Info{Provider: Name, Name: c.name, ID: c.name, PoolLabel: poolLabel}
}

func (c *cluster) Connect(context.Context) (*rest.Config, error) { return c.kubeconfig() }

func (*cluster) MachineID(node *corev1.Node) string {
	return strings.TrimPrefix(node.Spec.ProviderID, "toy://")
}

func (c *cluster) Observe(ctx context.Context) (all []*pool.Observed, err error) {
	var groups []Group
	err = pool.Retry(ctx, time.Millisecond, pool.ErrTransient, func() (err error) {
		groups, err = c.cloud.List()
		return transient(err)
	})
	for _, g := range groups {
		spec := v1alpha1.PoolSpec{Size: new(int32(len(g.Servers))), Labels: g.Labels, Toy: &v1alpha1.ToyPool{Cluster: c.name, Flavor: g.Flavor}}
		for _, t := range g.Taints {
			spec.Taints = append(spec.Taints, v1alpha1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
		o := &pool.Observed{Shape: shapeOf(g.Name, &spec), ID: g.Name, MachineType: g.Flavor, Spec: spec, Selector: map[string]string{poolLabel: g.Name}}
		for _, s := range g.Servers {
			m := view.Machine{ID: s.ID, Group: g.Name, Labels: o.Selector, Status: "running", Outdated: s.Old}
			if s.Broken {
				m.State, m.Status = view.MachineFailed, "broken"
			}
			o.Machines = append(o.Machines, pool.Machine{Machine: m, Healthy: !s.Broken})
		}
		all = append(all, o)
	}
	return all, err
}

func shapeOf(name string, spec *v1alpha1.PoolSpec) pool.Shape {
	return pool.Shape{
		Name: name, PerZone: spec.TotalSize(), Zones: []pool.Zone{{}}, Labels: spec.Labels, Taints: pool.TaintsOf(spec),
		Settings: []pool.Setting{{Field: "toy.flavor", Value: spec.Toy.Flavor, Fixed: pool.NewPool}},
	}
}

func (*cluster) Resolve(_ context.Context, p *v1alpha1.Pool, _ []*pool.Observed) (pool.Desired, error) {
	if p.Spec.DeletionProtection || p.Spec.Autoscaling != nil {
		return pool.Desired{}, errors.New("the toy cloud has no deletionProtection and no autoscaling; leave them out")
	}
	return pool.Desired{Shape: shapeOf(p.ProviderPoolName(), &p.Spec), Pool: p}, nil
}

func (*cluster) Plan(desired pool.Desired, observed *pool.Observed) pool.Changes {
	return pool.Plan(desired, observed, pool.ResizeWhole)
}

func (c *cluster) Apply(_ context.Context, step pool.Step, desired pool.Desired, observed *pool.Observed, _ progress.Sink) error {
	switch step.Kind {
	case pool.Create:
		return transient(c.cloud.Create(Group{Name: desired.Name, Flavor: desired.Pool.Spec.Toy.Flavor, Labels: desired.Labels, Taints: desired.Taints}, desired.PerZone))
	case pool.SetLabels, pool.SetTaints:
		return transient(c.cloud.Relabel(observed.Name, desired.Labels, desired.Taints))
	case pool.Resize:
		return transient(c.cloud.Resize(observed.Name, desired.PerZone))
	case pool.Delete:
		return transient(c.cloud.Delete(observed.Name))
	}
	return fmt.Errorf("the toy cloud has no call to %s", step.Summary)
}

func (c *cluster) Updates(context.Context, []*pool.Observed, string) (pool.Updates, error) {
	return pool.Updates{Operation: rollout.Operation{Name: "replace", Expect: rollout.ExpectReplace, Destroys: true}, Updater: c}, nil
}

// Update implements runner.Updater. A server that is gone has been replaced, so the call is safe to repeat.
func (c *cluster) Update(ctx context.Context, update runner.NodeUpdate) error {
	if update.Resumed && !update.Evident {
		if err := update.Confirm(ctx); err != nil {
			return err
		}
	}
	return pool.Retry(ctx, time.Millisecond, pool.ErrTransient, func() error {
		return transient(c.cloud.Replace(update.Member.Group, update.Member.Machine))
	})
}

func transient(err error) error {
	if errors.Is(err, ErrUnavailable) {
		return pool.Transient(err)
	}
	return err
}
