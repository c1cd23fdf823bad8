// Package ibm is the provider for IBM Cloud Kubernetes Service and Red Hat OpenShift on IBM Cloud,
// on VPC and on classic infrastructure.
package ibm

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/manifest"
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
	client   client
	clusters pool.Cache[pool.Ref, clusterReply]
}

// New returns the provider. It checks the config when it is first used.
func New(config Config) *Provider {
	return &Provider{client: newClient(config)}
}

// WithSecret implements pool.Operable.
func (p *Provider) WithSecret(variables map[string]string) pool.Operable {
	config := p.client.config
	config.APIKey, config.Profile = strings.TrimSpace(variables[keyVariable]), ""
	config.IAMEndpoint, config.Endpoint = cmp.Or(variables[iamVariable], config.IAMEndpoint), cmp.Or(variables[endpointVariable], config.Endpoint)
	return New(config)
}

// WithoutCache implements pool.Operable.
func (p *Provider) WithoutCache() pool.Provider {
	return &Provider{client: p.client}
}

var (
	_ pool.Operable  = (*Provider)(nil)
	_ pool.Validator = (*cluster)(nil)
)

// Describe implements pool.Provider.
func (*Provider) Describe() pool.Descriptor {
	return pool.Descriptor{
		Scope:      pool.Flag{Name: "resource-group", Usage: "the `ID` of the cluster's resource group", Field: "spec.ibm.resourceGroup"},
		Operations: []pool.Flag{{Name: reload, Usage: "reload classic IBM workers instead of updating them"}},
		SecretKeys: []string{keyVariable, iamVariable, endpointVariable},
		Files:      manifest.Extension{Target: target},
	}
}

// Locate implements pool.Provider.
func (*Provider) Locate(spec *v1alpha1.PoolSpec) pool.Ref {
	return pool.Ref{Cluster: spec.IBM.Cluster, Scope: spec.IBM.ResourceGroup}
}

// Refer implements pool.Provider.
func (*Provider) Refer(ref pool.Ref) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{IBM: &v1alpha1.IBMPool{Cluster: ref.Cluster, ResourceGroup: ref.Scope}}
}

// Open implements pool.Provider.
func (p *Provider) Open(ctx context.Context, stated *v1alpha1.Pool, kubeconfig pool.Kubeconfig) (pool.Cluster, error) {
	if err := p.client.config.check(); err != nil {
		return nil, err
	}
	ref := p.Locate(&stated.Spec)
	details, err := p.clusters.Get(ref, func() (clusterReply, error) { return p.find(ctx, ref) })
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

func (p *Provider) find(ctx context.Context, ref pool.Ref) (clusterReply, error) {
	scoped := p.client
	scoped.group = ref.Scope
	details, err := read[clusterReply](ctx, scoped, query("/v2/getCluster", "cluster", ref.Cluster))
	switch {
	case hasCode(err, codeUnknownCluster):
		return details, fmt.Errorf("cluster %q: %w; check its name, its resource group and the API key's account", ref.Cluster, err)
	case hasStatus(err, http.StatusNotFound):
		return details, fmt.Errorf("cluster %q: %w; check its name, and that %s ends in /global", ref.Cluster, err, endpointVariable)
	}
	return details, err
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

// Info implements pool.Cluster.
func (c *cluster) Info() pool.Info {
	info := pool.Info{Provider: Name, Name: c.Name, ID: c.ID, PoolLabel: poolNameLabel, MinNodes: 1, MaxNodes: maxClusterWorkers}
	if c.openShift() {
		info.MinNodes = 2
	}
	return info
}

// MachineID implements pool.Cluster. The label is there from registration, while the provider id may be set later.
func (*cluster) MachineID(node *corev1.Node) string {
	return cmp.Or(node.Labels["ibm-cloud.kubernetes.io/worker-id"], node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:])
}

func target(doc manifest.Document, name string) (what, remedy string) {
	if cluster := doc.Text("spec", "ibm", "cluster"); cluster != "" {
		what = fmt.Sprintf("pool %q of cluster %q", name, cluster)
		if group := doc.Text("spec", "ibm", "resourceGroup"); group != "" {
			what += fmt.Sprintf(" in resource group %q", group)
		}
	}
	return what, "keep one, or change spec.poolName"
}
