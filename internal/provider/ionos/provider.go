// Package ionos is the provider for IONOS Cloud Managed Kubernetes.
//
// It changes a pool through the Cloud API, or through the Crossplane NodePool that owns it. Nodes
// are always listed, deleted and replaced through the API, as a NodePool knows none of them.
package ionos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/credential"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/ionos/crossplane"
	"poolwright.dev/poolwright/internal/runner"
)

// Name is the provider's field in a Pool.
const Name = "ionos"

const poolLabel = "cloud.ionos.com/nodepool-name"

// Provider is the user's IONOS Cloud contracts and management clusters.
type Provider struct {
	config Config
	// clients, which hold the rate limits, outlast what the provider remembers.
	clients *pool.Cache[Login, *client]

	mu          sync.Mutex
	managements pool.Cache[string, *crossplaneClient]
	// logins holds those of ProviderConfigs, by context and name.
	logins     pool.Cache[[2]string, Login]
	catalogues pool.Cache[Login, *catalogue]
	clusters   pool.Cache[string, *cluster]
}

// New returns the provider. It checks the config when it is first used.
func New(config Config) *Provider {
	return &Provider{config: config, clients: &pool.Cache[Login, *client]{}}
}

// WithSecret implements pool.Operable.
func (p *Provider) WithSecret(variables map[string]string) pool.Operable {
	config := p.config
	config.Login = ConfigFrom(func(name string) string { return variables[name] }).Login
	config.Login.Endpoint = cmp.Or(config.Login.Endpoint, p.config.Login.Endpoint)
	return New(config)
}

// WithoutCache implements pool.Operable.
func (p *Provider) WithoutCache() pool.Provider {
	return &Provider{config: p.config, clients: p.clients}
}

var (
	_ pool.Operable = (*Provider)(nil)
	_ runner.Surger = (*updater)(nil)
)

// Describe implements pool.Provider.
func (*Provider) Describe() pool.Descriptor {
	return pool.Descriptor{
		Scope:      pool.Flag{Name: "via", Usage: "the `WAY` to change pools: API or Crossplane", Field: "spec.ionos.via", Values: []string{v1alpha1.ViaAPI, v1alpha1.ViaCrossplane}},
		SecretKeys: []string{"IONOS_TOKEN", "IONOS_USERNAME", "IONOS_PASSWORD", contractVariable, endpointVariable}, Files: crossplane.Files(),
	}
}

// Locate implements pool.Provider.
func (*Provider) Locate(spec *v1alpha1.PoolSpec) pool.Ref {
	// An id changes which pool a name means, for all who share the cluster.
	return pool.Ref{Cluster: spec.IONOS.Cluster, Scope: spec.IONOS.Via + "/" + spec.IONOS.ID + "/" + resourceOf(spec.IONOS).ProviderConfig}
}

// Refer implements pool.Provider.
func (*Provider) Refer(ref pool.Ref) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{IONOS: &v1alpha1.IONOSPool{Cluster: ref.Cluster, Via: ref.Scope}}
}

// Open implements pool.Provider. Only Crossplane needs the kubeconfig, which is then its cluster's.
func (p *Provider) Open(ctx context.Context, stated *v1alpha1.Pool, kubeconfig pool.Kubeconfig) (_ pool.Cluster, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var m *crossplaneClient
	if stated.Spec.IONOS.ThroughCrossplane() {
		if m, err = p.managements.Get(stated.Spec.Context, func() (*crossplaneClient, error) { return connectCrossplane(kubeconfig, p.config.Backoff) }); err != nil {
			return nil, err
		}
	}
	login, err := p.loginFor(ctx, &stated.Spec, m)
	if err != nil {
		return nil, err
	}
	api, _ := p.clients.Get(login, func() (*client, error) { return newClient(login, p.config.Backoff), nil })
	known, _ := p.catalogues.Get(login, func() (*catalogue, error) { return newCatalogue(api), nil })
	found, err := find(ctx, known.clusters, "cluster", stated.Spec.IONOS.Cluster)
	if err != nil {
		return nil, err
	}
	c, _ := p.clusters.Get(found.ID, func() (*cluster, error) { return newCluster(found, known, p.config), nil })
	c.statedIDs.set(stated.Spec.IONOS.ID, true)
	switch {
	case m == nil:
	case c.management == nil:
		// The Pools that came before may name a pool that Crossplane owns.
		c.management, c.firstList, c.identified = m, remember(c.readEntries), 0
	case c.management.Host != m.Host:
		return nil, fmt.Errorf("the pools of cluster %s name two management clusters; give them one stated.Spec.context", c.name())
	}
	if stated.Spec.PoolName+stated.Name != "" {
		c.opened = append(c.opened, stated)
	}
	for ; c.identified < len(c.opened); c.identified++ {
		next := c.opened[c.identified]
		if err := c.identify(ctx, next); err != nil {
			c.opened = slices.Delete(c.opened, c.identified, c.identified+1)
			return nil, fmt.Errorf("pool %s: %w", next.ProviderPoolName(), err)
		}
	}
	return c, nil
}

func (p *Provider) loginFor(ctx context.Context, spec *v1alpha1.PoolSpec, m *crossplaneClient) (Login, error) {
	if m == nil || p.config.Login.complete() {
		return p.config.Login, p.config.Login.check(endpointVariable)
	}
	key := [2]string{spec.Context, resourceOf(spec.IONOS).ProviderConfig}
	return p.logins.Get(key, func() (Login, error) {
		login, err := m.login(ctx, key[1])
		login.Contract = p.config.Login.Contract
		return login, err
	})
}

// cluster is one cluster, for the length of one command.
type cluster struct {
	item[clusterProperties]
	*catalogue
	config Config
	// management is nil unless a Pool goes through Crossplane.
	management *crossplaneClient
	// statedIDs holds the ids that Pools state, and desired the resolved Pools by name.
	statedIDs syncMap[string, bool]
	desired   syncMap[string, properties]
	// opened holds the Pools so far, of which the first identified have been checked against firstList.
	opened     []*v1alpha1.Pool
	identified int
	firstList  func(context.Context) ([]*entry, error)

	// namesakes holds the ids of pools that have a Pool's name and not its id. They must not pass
	// for its pool once that is gone.
	namesakes syncMap[string, bool]

	writes       writeLog
	nodeLists    syncMap[string, nodeList]
	failingSince sync.Map
}

func newCluster(found item[clusterProperties], known *catalogue, config Config) *cluster {
	c := &cluster{item: found, catalogue: known, config: config}
	c.firstList, c.writes.linger = remember(c.readEntries), config.Linger
	return c
}

func (c *cluster) name() string { return c.Properties.Name }

// Info implements pool.Cluster.
func (c *cluster) Info() pool.Info {
	return pool.Info{Provider: Name, Name: c.name(), ID: c.ID, PoolLabel: poolLabel}
}

// MachineID implements pool.Cluster.
func (*cluster) MachineID(node *corev1.Node) string {
	return strings.TrimPrefix(node.Spec.ProviderID, "ionos://")
}

// Connect implements pool.Cluster. The kubeconfig comes from the API, and stays in memory.
func (c *cluster) Connect(ctx context.Context) (*rest.Config, error) {
	file, err := c.client.fetch(ctx, raw(c.client.KubernetesApi.K8sKubeconfigGet(ctx, c.ID).Execute))
	if err != nil {
		return nil, fmt.Errorf("getting the kubeconfig of cluster %s, which is %s: %w", c.name(), c.Metadata.State, err)
	}
	config, err := credential.LoadKubeconfig(file, "")
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig of cluster %s %w; check %s, and that the cluster is ACTIVE", c.name(), err, endpointVariable)
	}
	return config, nil
}
