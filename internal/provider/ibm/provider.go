// Package ibm is the provider for IBM Cloud Kubernetes Service and Red Hat OpenShift on IBM Cloud,
// on VPC and on classic infrastructure.
package ibm

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// Name is the provider's field in a Pool.
const Name = "ibm"

const (
	vpcInfrastructure     = "vpc-gen2"
	classicInfrastructure = "classic"
	maxClusterWorkers     = 500
)

// Provider is one IBM Cloud account.
type Provider struct {
	client client

	mu    sync.Mutex
	found map[reference]clusterReply
}

type reference struct{ cluster, group string }

// New returns the provider. It checks the config when it is first used.
func New(config Config) *Provider {
	return &Provider{client: newClient(config), found: map[reference]clusterReply{}}
}

// Variables implements pool.Lasting.
func (*Provider) Variables() []string { return []string{keyVariable, iamVariable, endpointVariable} }

// Under implements pool.Lasting.
func (p *Provider) Under(variables map[string]string) pool.Lasting {
	config := p.client.config
	config.APIKey, config.Profile = strings.TrimSpace(variables[keyVariable]), ""
	config.IAMEndpoint, config.Endpoint = cmp.Or(variables[iamVariable], config.IAMEndpoint), cmp.Or(variables[endpointVariable], config.Endpoint)
	return New(config)
}

// Afresh implements pool.Lasting.
func (p *Provider) Afresh() pool.Provider {
	return &Provider{client: p.client, found: map[reference]clusterReply{}}
}

// Refer implements pool.Provider. The scope is a resource group's id.
func (*Provider) Refer(cluster, scope string) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{IBM: &v1alpha1.IBMPool{Cluster: cluster, ResourceGroup: scope}}
}

// Open implements pool.Provider.
func (p *Provider) Open(ctx context.Context, spec *v1alpha1.PoolSpec, kubeconfig pool.Kubeconfig) (pool.Cluster, error) {
	if err := p.client.config.check(); err != nil {
		return nil, err
	}
	details, err := p.find(ctx, reference{spec.IBM.Cluster, spec.IBM.ResourceGroup})
	if err != nil {
		return nil, err
	}
	if details.Provider != vpcInfrastructure && details.Provider != classicInfrastructure {
		return nil, fmt.Errorf("cluster %s runs on %q infrastructure; only VPC and classic clusters are supported", details.Name, details.Provider)
	}
	// Older clusters lack the policy/v1 evictions that every drain makes.
	if minor := minorOf(details.Version); minor[0] == 1 && minor[1] < 22 || minor[0] == 3 || minor[0] == 4 && minor[1] < 9 {
		return nil, fmt.Errorf("cluster %s is at %s, and Poolwright needs Kubernetes 1.22 or OpenShift 4.9; update its master first", details.Name, details.Version)
	}
	c := &cluster{client: p.client, clusterReply: details, kubeconfig: kubeconfig}
	c.client.group = details.ResourceGroup
	return c, nil
}

func (p *Provider) find(ctx context.Context, ref reference) (clusterReply, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if details, known := p.found[ref]; known {
		return details, nil
	}
	scoped := p.client
	scoped.group = ref.group
	details, err := read[clusterReply](ctx, scoped, query("/v2/getCluster", "cluster", ref.cluster))
	switch {
	case hasCode(err, codeUnknownCluster):
		return details, fmt.Errorf("cluster %q: %w; check its name, its resource group and the API key's account", ref.cluster, err)
	case hasStatus(err, http.StatusNotFound):
		return details, fmt.Errorf("cluster %q: %w; check its name, and that %s ends in /global", ref.cluster, err, endpointVariable)
	case err != nil:
		return details, err
	}
	p.found[ref] = details
	return details, nil
}

// cluster is one cluster, for the length of one command.
type cluster struct {
	clusterReply
	client     client
	kubeconfig pool.Kubeconfig
	// kube is set by Connect.
	kube      kubernetes.Interface
	flavors   memo[flavorReply]
	resources memo[resourceReply]
}

func (c *cluster) classic() bool   { return c.Provider == classicInfrastructure }
func (c *cluster) openShift() bool { return c.Type == "openshift" }

// Info implements pool.Reader.
func (c *cluster) Info() pool.Info {
	info := pool.Info{Provider: Name, Name: c.Name, ID: c.ID, PoolLabel: poolNameLabel, MinNodes: 1, MaxNodes: maxClusterWorkers}
	if c.openShift() {
		info.MinNodes = 2
	}
	return info
}
