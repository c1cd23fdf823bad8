package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/pool"
)

// Name is the provider's field in a Pool.
const Name = "hosts"

// poolLabel holds the group whose pool a Node is in.
const poolLabel = "poolwright.dev/pool"

// hostAnnotation holds a Node's name in the inventory, which need not be like any of its own names.
const hostAnnotation = "poolwright.dev/host"

// Provider makes a pool of each group of an inventory.
type Provider struct {
	getenv func(string) string

	mu    sync.Mutex
	sites map[[2]string]*site
}

// New returns the provider, which finds the user's SSH files and vault password through getenv.
func New(getenv func(string) string) *Provider {
	return &Provider{getenv: getenv, sites: map[[2]string]*site{}}
}

// resolveInventory makes the path absolute, so that a saved plan works from any folder.
func resolveInventory(file string, p *v1alpha1.Pool) {
	if spec := p.Spec.Hosts; spec != nil && !filepath.IsAbs(spec.Inventory) {
		spec.Inventory = absolute(filepath.Join(filepath.Dir(file), spec.Inventory))
	}
}

// Describe implements pool.Provider.
func (*Provider) Describe() pool.Descriptor {
	return pool.Descriptor{Files: manifest.Extension{Complete: resolveInventory}}
}

// Locate implements pool.Provider.
func (*Provider) Locate(spec *v1alpha1.PoolSpec) pool.Ref {
	return pool.Ref{Cluster: spec.Hosts.Inventory}
}

// Refer implements pool.Provider.
func (*Provider) Refer(ref pool.Ref) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{Hosts: &v1alpha1.HostsPool{Inventory: absolute(ref.Cluster)}}
}

// site is one inventory with its cluster.
type site struct {
	getenv  func(string) string
	config  *rest.Config
	cluster *Cluster
	roster  *Roster
	id      string
	// specs holds what the Pools say, by group.
	specs map[string]v1alpha1.HostsPool
}

// Open implements pool.Provider.
func (p *Provider) Open(ctx context.Context, stated *v1alpha1.Pool, kubeconfig pool.Kubeconfig) (pool.Cluster, error) {
	config, err := kubeconfig()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := [2]string{config.Host, absolute(stated.Spec.Hosts.Inventory)}
	if p.sites[key] == nil {
		s := &site{getenv: p.getenv, config: config, specs: map[string]v1alpha1.HostsPool{}}
		if err := s.open(ctx, key[1], stated.Spec.Context); err != nil {
			return nil, err
		}
		p.sites[key] = s
	}
	s := p.sites[key]
	if group := stated.Spec.Hosts.Group; group != "" {
		if s.roster.Group(group) == nil {
			return nil, fmt.Errorf("%s has no group %s; add it there, or correct spec.hosts.group", s.roster.File, group)
		}
		s.specs[group] = *stated.Spec.Hosts
	}
	return s, nil
}

func (s *site) open(ctx context.Context, inventory, name string) (err error) {
	files := Files{Inventory: inventory}
	if password := s.getenv(VaultPasswordVariable); password != "" {
		files.VaultPasswords = []string{password}
	}
	if s.roster, err = Read(ctx, files); err != nil {
		return err
	}
	if s.cluster, err = Connect(ctx, s.config, name); err != nil {
		return err
	}
	c := s.cluster
	if err := cmp.Or(c.identify(ctx), c.canDrain(), s.roster.checkOwner(c)); err != nil {
		return err
	}
	system, err := c.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return c.explain("reading namespace kube-system", err)
	}
	s.id = string(system.UID)
	return nil
}

// Info implements pool.Cluster.
func (s *site) Info() pool.Info {
	resize := "its hosts are those of its group in " + s.roster.File + "; list more there and apply, or take some out with hosts remove"
	return pool.Info{Provider: Name, Name: s.cluster.Name, ID: s.id, PoolLabel: poolLabel, Static: resize}
}

// MachineID implements pool.Cluster.
func (*site) MachineID(node *corev1.Node) string { return node.Annotations[hostAnnotation] }

// Connect implements pool.Cluster. Open has checked that the cluster is the inventory's.
func (s *site) Connect(context.Context) (*rest.Config, error) { return s.config, nil }

// unsettled marks the errors that waiting may mend, as when a master reboots.
func unsettled(err error) error {
	if _, unreachable := errors.AsType[unreachableError](err); unreachable {
		return pool.Transient(err)
	}
	return err
}
