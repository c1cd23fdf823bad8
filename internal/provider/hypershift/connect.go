package hypershift

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/internal/credential"
	"poolwright.dev/poolwright/internal/provider/management"
)

// Connect implements pool.Cluster. The way to the hosted cluster is the kubeconfig that HyperShift keeps for it.
func (c *cluster) Connect(ctx context.Context) (*rest.Config, error) {
	name := c.hosted.Status.Kubeconfig.Name
	if name == "" {
		return nil, fmt.Errorf("hosted cluster %s has no kubeconfig yet; wait until its control plane is available", c.name)
	}
	subject := fmt.Sprintf("the kubeconfig of hosted cluster %s, in Secret %s/%s,", c.name, c.namespace, name)
	secret, err := management.Read[corev1.Secret](ctx, c.management, "/api/v1/namespaces/"+c.namespace+"/secrets/"+name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s is missing; wait for HyperShift to write it again", subject)
	case err != nil:
		return nil, err
	}
	config, err := credential.LoadKubeconfig(secret.Data["kubeconfig"], "")
	switch {
	case errors.Is(err, credential.ErrReaches):
		return nil, fmt.Errorf("%s %w, which HyperShift's never does; find out who changed it", subject, err)
	case err != nil:
		return nil, fmt.Errorf("%s %w; delete the Secret, and HyperShift writes it again", subject, err)
	}
	return config, nil
}
