// Package ionos is the provider for IONOS Cloud Managed Kubernetes.
//
// It changes a pool through the Cloud API, or through the Crossplane NodePool that owns it. Nodes
// are always listed, deleted and replaced through the API, as a NodePool knows none of them.
package ionos

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/credential"
	"poolwright.dev/poolwright/internal/pool"
)

// Name is the provider's field in a Pool.
const Name = "ionos"

const poolLabel = "cloud.ionos.com/nodepool-name"

// Provider is the user's IONOS Cloud contracts and management clusters.
type Provider struct {
	config Config
	// clients, which hold the rate limits, outlast what the provider remembers.
	clients *pool.Memory[Login, *client]

	mu          sync.Mutex
	managements map[string]*management
	// logins holds those of ProviderConfigs, by context and name.
	logins     map[[2]string]Login
	catalogues map[Login]*catalogue
	clusters   map[string]*cluster
}

// New returns the provider. It checks the config when it is first used.
func New(config Config) *Provider {
	return &Provider{
		config: config, clients: &pool.Memory[Login, *client]{}, managements: map[string]*management{}, logins: map[[2]string]Login{},
		catalogues: map[Login]*catalogue{}, clusters: map[string]*cluster{},
	}
}

// Variables implements pool.Lasting.
func (*Provider) Variables() []string {
	return []string{"IONOS_TOKEN", "IONOS_USERNAME", "IONOS_PASSWORD", contractVariable, endpointVariable}
}

// Under implements pool.Lasting.
func (p *Provider) Under(variables map[string]string) pool.Lasting {
	config := p.config
	config.Login = ConfigFrom(func(name string) string { return variables[name] }).Login
	config.Login.Endpoint = cmp.Or(config.Login.Endpoint, p.config.Login.Endpoint)
	return New(config)
}

// Afresh implements pool.Lasting.
func (p *Provider) Afresh() pool.Provider {
	fresh := New(p.config)
	fresh.clients = p.clients
	return fresh
}

// Refer implements pool.Provider. The scope is the way to change pools, as in ionos.via.
func (*Provider) Refer(cluster, scope string) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{IONOS: &v1alpha1.IONOSPool{Cluster: cluster, Via: scope}}
}

// Open implements pool.Provider. Only Crossplane needs the kubeconfig, which is then its cluster's.
func (p *Provider) Open(ctx context.Context, spec *v1alpha1.PoolSpec, kubeconfig pool.Kubeconfig) (_ pool.Cluster, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var m *management
	if spec.IONOS.ThroughCrossplane() {
		if m = p.managements[spec.Context]; m == nil {
			if m, err = connectManagement(kubeconfig, p.config.Backoff); err != nil {
				return nil, err
			}
			p.managements[spec.Context] = m
		}
	}
	login, err := p.loginFor(ctx, spec, m)
	if err != nil {
		return nil, err
	}
	if p.catalogues[login] == nil {
		lasting, _ := p.clients.Recall(login, func() (*client, error) { return newClient(login, p.config.Backoff), nil })
		p.catalogues[login] = newCatalogue(lasting)
	}
	found, err := p.catalogues[login].findCluster(ctx, spec.IONOS.Cluster)
	if err != nil {
		return nil, err
	}
	if p.clusters[found.ID] == nil {
		p.clusters[found.ID] = newCluster(found, p.catalogues[login], p.config)
	}
	c := p.clusters[found.ID]
	switch c.wishes.pin(spec.IONOS.ID); {
	case m == nil:
	case c.management == nil:
		c.management = m
	case c.management.host != m.host:
		return nil, fmt.Errorf("the pools of cluster %s name two management clusters; give them one spec.context", c.name())
	}
	return c, nil
}

func (p *Provider) loginFor(ctx context.Context, spec *v1alpha1.PoolSpec, m *management) (login Login, err error) {
	if m == nil || p.config.Login.complete() {
		return p.config.Login, p.config.Login.check(endpointVariable)
	}
	key := [2]string{spec.Context, resourceOf(spec.IONOS).ProviderConfig}
	if login, known := p.logins[key]; known {
		return login, nil
	}
	if login, err = m.login(ctx, key[1]); err == nil {
		login.Contract = p.config.Login.Contract
		p.logins[key] = login
	}
	return login, err
}

// cluster is one cluster, for the length of one command.
type cluster struct {
	item[clusterProperties]
	*catalogue
	config Config
	// management is nil unless a Pool goes through Crossplane.
	management *management
	wishes     wishes
	// roster is the first listing, by which Pools are identified.
	roster func(context.Context) ([]*entry, error)

	// namesakes holds the ids of pools that have a Pool's name and not its id. They must not pass
	// for its pool once that is gone.
	namesakes sync.Map

	writes    writeLog
	nodeLists nodeCache
	stalls    stallLog
}

func newCluster(found item[clusterProperties], known *catalogue, config Config) *cluster {
	c := &cluster{item: found, catalogue: known, config: config}
	c.roster, c.writes.linger = remember(c.readEntries), config.Linger
	return c
}

func (c *cluster) name() string { return c.Properties.Name }

// Info implements pool.Reader.
func (c *cluster) Info() pool.Info {
	return pool.Info{Provider: Name, Name: c.name(), ID: c.ID, PoolLabel: poolLabel}
}

// Connect implements pool.Reader. The kubeconfig comes from the API, and stays in memory.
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
