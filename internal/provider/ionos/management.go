package ionos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"poolwright.dev/poolwright/internal/credential"
	"poolwright.dev/poolwright/internal/pool"
)

var (
	nodePools       = schema.GroupVersionResource{Group: "k8s.ionoscloud.crossplane.io", Version: "v1alpha1", Resource: "nodepools"}
	providerConfigs = schema.GroupVersionResource{Group: "ionoscloud.crossplane.io", Version: "v1alpha1", Resource: "providerconfigs"}
)

// management is the API server of the cluster in which Crossplane runs.
type management struct {
	kube dynamic.Interface
	// host is its address, without any credentials.
	host    string
	backoff time.Duration
}

func connectManagement(kubeconfig pool.Kubeconfig, backoff time.Duration) (*management, error) {
	config, err := kubeconfig()
	if err != nil {
		return nil, fmt.Errorf("ionos.via: Crossplane needs its management cluster: %w", err)
	}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.UserAgent, config.WarningHandler = -1, callTimeout, "poolwright", rest.NoWarnings{}
	m := &management{host: credential.Host(config), backoff: backoff}
	if m.kube, err = dynamic.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("kubeconfig for %s: %w; check its certificates and credentials", m.host, err)
	}
	return m, nil
}

// explain marks with pool.ErrTransient what trying again may cure.
func (m *management) explain(err error) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil
	case !answered, status.Status().Code >= http.StatusInternalServerError, apierrors.IsTooManyRequests(err):
		return pool.Transient(fmt.Errorf("no answer from the management cluster at %s: %w; check the kubeconfig and the network", m.host, err))
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fmt.Errorf("in the management cluster at %s, %w; docs/crossplane.md lists the rights needed", m.host, err)
	}
	return err
}

// repeat makes a call that is safe to repeat.
func (m *management) repeat(ctx context.Context, call func() error) error {
	return pool.Retry(ctx, m.backoff, pool.ErrTransient, func() error { return m.explain(call()) })
}

func (m *management) get(ctx context.Context, kind schema.GroupVersionResource, namespace, name string, into any) error {
	var object *unstructured.Unstructured
	err := m.repeat(ctx, func() (err error) {
		object, err = m.kube.Resource(kind).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
		return err
	})
	if err != nil {
		return err
	}
	return recode(object, into)
}

// resources returns every NodePool, whatever its cluster.
func (m *management) resources(ctx context.Context) ([]*resource, error) {
	var list *unstructured.UnstructuredList
	err := m.repeat(ctx, func() (err error) {
		list, err = m.kube.Resource(nodePools).List(ctx, metav1.ListOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster at %s has no Crossplane provider for IONOS Cloud; pick the management cluster with --context or spec.context", m.host)
	} else if err != nil {
		return nil, err
	}
	var decoded struct{ Items []*resource }
	err = recode(list, &decoded)
	return decoded.Items, err
}

// edit changes a NodePool as it is at that moment, and writes it unless that changes nothing.
func (m *management) edit(ctx context.Context, name string, change func(*resource, *unstructured.Unstructured) error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 30, Duration: m.backoff, Jitter: 1}, func() error {
		return pool.Retry(ctx, m.backoff, pool.ErrTransient, func() error {
			object, r := &unstructured.Unstructured{}, &resource{}
			if err := m.get(ctx, nodePools, "", name, object); err != nil {
				return err
			}
			before, _ := object.MarshalJSON() // it was read from JSON
			if err := errors.Join(json.Unmarshal(before, r), change(r, object)); err != nil {
				return err
			}
			if after, err := object.MarshalJSON(); err != nil || string(after) == string(before) {
				return err
			}
			// An older schema would otherwise drop what it does not know.
			_, err := m.kube.Resource(nodePools).Update(ctx, object, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
			return m.explain(err)
		})
	})
}

func recode(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
