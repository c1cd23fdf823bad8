package ionos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/management"
)

const (
	nodePoolAPI     = "k8s.ionoscloud.crossplane.io/v1alpha1"
	nodePools       = "/apis/" + nodePoolAPI + "/nodepools"
	providerConfigs = "/apis/ionoscloud.crossplane.io/v1alpha1/providerconfigs"
)

// crossplaneClient calls the management cluster in which Crossplane runs.
type crossplaneClient struct{ *management.Client }

func connectCrossplane(kubeconfig pool.Kubeconfig, backoff time.Duration) (*crossplaneClient, error) {
	config, err := kubeconfig()
	if err != nil {
		return nil, fmt.Errorf("ionos.via: Crossplane needs its management cluster: %w", err)
	}
	m, err := management.Connect(config, backoff, "docs/crossplane.md")
	return &crossplaneClient{m}, err
}

// get reads one object of a collection.
func get[T any](ctx context.Context, m *crossplaneClient, collection, name string) (object T, _ error) {
	if name == "" || len(rest.IsValidPathSegmentName(name)) > 0 {
		return object, fmt.Errorf("invalid resource name %q", name)
	}
	return management.Read[T](ctx, m.Client, collection+"/"+name)
}

// resources returns the NodePools of all clusters.
func (m *crossplaneClient) resources(ctx context.Context) ([]*resource, error) {
	list, err := management.Read[management.List[*resource]](ctx, m.Client, nodePools)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster at %s has no Crossplane provider for IONOS Cloud; pick the management cluster with --context or spec.context", m.Host)
	}
	return list.Items, err
}

// edit applies a change to the latest version of a NodePool, and writes it if it differs.
func (m *crossplaneClient) edit(ctx context.Context, name string, change func(*resource, *unstructured.Unstructured) error) error {
	return m.Update(ctx, management.Call{Method: http.MethodPut, Path: nodePools + "/" + name}, func(live []byte) ([]byte, error) {
		object, r := &unstructured.Unstructured{}, &resource{}
		if err := errors.Join(object.UnmarshalJSON(live), json.Unmarshal(live, r)); err != nil {
			return nil, err
		}
		before, _ := object.MarshalJSON() // it was read from JSON
		if err := change(r, object); err != nil {
			return nil, err
		}
		after, err := object.MarshalJSON()
		if bytes.Equal(after, before) {
			return nil, nil
		}
		return after, err
	})
}
