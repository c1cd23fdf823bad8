// Package cluster is the way to a Kubernetes API server: it keeps a view current, and cordons and evicts.
package cluster

import (
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/internal/credential"
)

// client-go's default of 5 calls a second would be what limits a rollout. The server has its own limits.
const (
	callsPerSecond = 150
	callBurst      = 300
)

// Cluster is a connection to one API server.
type Cluster struct {
	Client kubernetes.Interface
	// Urgent has a rate limit of its own, so that a flood of evictions cannot delay a Lease or a record.
	Urgent  kubernetes.Interface
	Dynamic dynamic.Interface
	// Host is the server's address, without any credentials.
	Host string
	// Config is how the server is reached. It holds credentials.
	Config *rest.Config
	// MachineID is the provider's way to match a Node to its machine. It is nil where no provider is known.
	MachineID func(*corev1.Node) string
}

// Connect prepares a connection. It sends nothing.
func Connect(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.UserAgent = callsPerSecond, callBurst, "poolwright"
	config.WarningHandler = rest.NoWarnings{}
	// It would cut every watch; each call has a deadline of its own.
	config.Timeout = 0
	c := &Cluster{Host: credential.Host(config), Config: config}
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig for %s: %w; check its certificates and credentials", c.Host, err)
	}
	var errs [3]error
	c.Dynamic, errs[0] = dynamic.NewForConfigAndClient(config, transport)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	c.Client, errs[1] = kubernetes.NewForConfigAndClient(config, transport)
	c.Urgent, errs[2] = kubernetes.NewForConfigAndClient(config, transport)
	for _, err := range errs {
		if err != nil {
			return nil, fmt.Errorf("kubeconfig for %s: %w", c.Host, err)
		}
	}
	return c, nil
}

// Explain adds the remedy to an error of the API server, met while doing something such as "listing pods".
func (c *Cluster) Explain(doing string, err error) error {
	if unreachable, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the cluster at %s: %w; check the kubeconfig and the network", c.Host, unreachable.Err)
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s refuses the kubeconfig's credentials (%w); log in again", c.Host, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s: %w; docs/rollouts.md lists the rights needed", doing, err)
	}
	return fmt.Errorf("%s on %s: %w", doing, c.Host, err)
}
