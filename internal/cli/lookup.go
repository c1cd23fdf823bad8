package cli

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"

	"poolwright.dev/poolwright/internal/manifest"
)

// lookup finds what converted objects refer to in the cluster that the flags choose, if there is one.
func (a *App) lookup(ctx context.Context) manifest.Lookup {
	return func(path string) ([]byte, error) {
		config, err := a.Connection.Config("")
		if errors.Is(err, errNoKubeconfig) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		client, err := discovery.NewDiscoveryClientForConfig(config)
		if err != nil {
			return nil, err
		}
		list, err := client.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").Timeout(30 * time.Second).DoRaw(ctx)
		switch {
		case apierrors.IsNotFound(err):
			return nil, nil
		case err != nil:
			return nil, err
		}
		return list, nil
	}
}
