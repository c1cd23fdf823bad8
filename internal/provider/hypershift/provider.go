// Package hypershift is the provider for the NodePools of HyperShift hosted clusters on AWS.
//
// It writes NodePools and reads Cluster API's objects in the management cluster. It asks EC2 only
// about pools that have a reservation.
package hypershift

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hypershift/capacityblock"
)

// Name is the provider's field in a Pool.
const Name = "hypershift"

// Config is what the provider needs beyond a kubeconfig.
type Config struct {
	// Getenv gives the AWS variables.
	Getenv func(string) string
	// Backoff is the first pause before a failed call is tried again; 0 for the default.
	Backoff time.Duration
}

// Provider is the user's management clusters and AWS account.
type Provider struct {
	*capacityblock.Accounts
	backoff time.Duration

	mu     sync.Mutex
	opened map[reference]*cluster
}

type reference struct{ context, namespace, name string }

// New returns the provider. It makes no call until a pool needs one.
func New(config Config) *Provider {
	return &Provider{Accounts: capacityblock.NewAccounts(config.Getenv), backoff: cmp.Or(config.Backoff, 250*time.Millisecond), opened: map[reference]*cluster{}}
}

// Variables implements pool.Lasting.
func (*Provider) Variables() []string { return capacityblock.Variables() }

// Under implements pool.Lasting.
func (p *Provider) Under(variables map[string]string) pool.Lasting {
	return &Provider{Accounts: p.Accounts.Under(variables), backoff: p.backoff, opened: map[reference]*cluster{}}
}

// Afresh implements pool.Lasting.
func (p *Provider) Afresh() pool.Provider {
	return &Provider{Accounts: p.Accounts, backoff: p.backoff, opened: map[reference]*cluster{}}
}

// Refer implements pool.Provider. The scope is the HostedCluster's namespace.
func (*Provider) Refer(cluster, scope string) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{HyperShift: &v1alpha1.HyperShiftPool{Cluster: cluster, Namespace: scope}}
}

// Open implements pool.Provider. The kubeconfig is the management cluster's.
func (p *Provider) Open(ctx context.Context, spec *v1alpha1.PoolSpec, kubeconfig pool.Kubeconfig) (pool.Cluster, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ref := reference{spec.Context, spec.HyperShift.ClusterNamespace(), spec.HyperShift.Cluster}
	if c := p.opened[ref]; c != nil {
		return c, nil
	}
	config, err := kubeconfig()
	if err != nil {
		return nil, err
	}
	c := &cluster{reference: ref, accounts: p.Accounts}
	if c.management, err = connectManagement(config, p.backoff); err != nil {
		return nil, err
	}
	if err := c.load(ctx); err != nil {
		return nil, err
	}
	p.opened[ref] = c
	return c, nil
}

// cluster is one hosted cluster, for the length of one command.
type cluster struct {
	reference
	management *management
	accounts   *capacityblock.Accounts
	hosted     hostedCluster
	// machineAPI is the version of Cluster API that the management cluster prefers.
	machineAPI string
	// needs holds, by pool, what was looked up of the place that its instances launch in.
	needs pool.Memory[string, capacityblock.Need]
}

func (c *cluster) load(ctx context.Context) (err error) {
	c.hosted, err = read[hostedCluster](ctx, c.management, c.hyperShiftPath("hostedclusters", c.name))
	switch {
	case apierrors.IsNotFound(err):
		return c.notFound(ctx)
	case err != nil:
		return err
	case c.hosted.Spec.Platform.Type != awsPlatform:
		return fmt.Errorf("hosted cluster %s runs on %s; only AWS is supported", c.name, c.hosted.Spec.Platform.Type)
	}
	group, err := read[metav1.APIGroup](ctx, c.management, "/apis/"+machineGroup)
	if err != nil {
		return fmt.Errorf("looking for Cluster API: %w", err)
	}
	// The preferred version is the stored one, which needs no conversion webhook.
	for _, served := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
		if served.Version == "v1beta1" || served.Version == "v1beta2" {
			c.machineAPI = served.Version
			return c.checkSupported()
		}
	}
	return fmt.Errorf("the management cluster at %s serves Cluster API as %s, and Poolwright knows v1beta1 and v1beta2; use a newer Poolwright", c.management.host, group.PreferredVersion.Version)
}

// notFound tells a wrong name from a wrong kubeconfig.
func (c *cluster) notFound(ctx context.Context) error {
	others, err := read[list[hostedCluster]](ctx, c.management, c.hyperShiftPath("hostedclusters"))
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster at %s has no HyperShift; pick the management cluster, not the hosted one, with --context or spec.context", c.management.host)
	}
	var names []string
	for _, other := range others.Items {
		names = append(names, other.Metadata.Name)
	}
	if len(names) > 0 {
		return fmt.Errorf("namespace %s has no HostedCluster %q, only %s; check the name", c.namespace, c.name, strings.Join(names, ", "))
	}
	return fmt.Errorf("namespace %s at %s has no HostedCluster %q; check the namespace, and that the kubeconfig is the management cluster's", c.namespace, c.management.host, c.name)
}

// Info implements pool.Reader.
func (c *cluster) Info() pool.Info {
	return pool.Info{Provider: Name, Name: c.name, ID: c.hosted.Metadata.UID, PoolLabel: poolKey}
}

func (c *cluster) hyperShiftPath(parts ...string) string {
	return "/apis/" + nodePoolAPI + "/namespaces/" + c.namespace + "/" + strings.Join(parts, "/")
}

// machinePath leads into the namespace of the hosted control plane.
func (c *cluster) machinePath(parts ...string) string {
	namespace := c.namespace + "-" + strings.ReplaceAll(c.name, ".", "-")
	return "/apis/" + machineGroup + "/" + c.machineAPI + "/namespaces/" + namespace + "/" + strings.Join(parts, "/")
}
