package hypershift

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/internal/credential"
	"poolwright.dev/poolwright/internal/pool"
)

const (
	callTimeout = 30 * time.Second
	// mostTries bounds the tries of a call that fails, and mostConflicts those of a write that
	// HyperShift's own keep getting ahead of.
	mostTries     = 6
	mostConflicts = 30
)

// management is the management cluster's API server.
type management struct {
	kube kubernetes.Interface
	// host is its address, without any credentials.
	host    string
	backoff time.Duration
}

func connectManagement(config *rest.Config, backoff time.Duration) (*management, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.UserAgent, config.WarningHandler = 100, 200, "poolwright", rest.NoWarnings{}
	m := &management{host: credential.Host(config), backoff: backoff}
	var err error
	if m.kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("kubeconfig for %s: %w; check its certificates and credentials", m.host, err)
	}
	return m, nil
}

// call is one request.
type call struct {
	method, path string
	body         []byte
	// dryRun has the server judge a write and store nothing.
	dryRun bool
}

// send makes a call once. An error that trying again may cure is marked with pool.ErrUnsettled.
func (m *management) send(ctx context.Context, c call) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := m.kube.Discovery().RESTClient().Verb(c.method).AbsPath(c.path).MaxRetries(0).SetHeader("Accept", runtime.ContentTypeJSON)
	if c.body != nil {
		request.Body(c.body).SetHeader("Content-Type", runtime.ContentTypeJSON)
	}
	if c.method == http.MethodPatch {
		request.SetHeader("Content-Type", string(types.MergePatchType))
	}
	if c.method == http.MethodPatch || c.method == http.MethodPost {
		// An older schema would otherwise drop what it does not know, a reservation included.
		request.Param("fieldValidation", metav1.FieldValidationStrict)
	}
	if c.dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, m.explain(err)
	}
	return result.Raw()
}

func (m *management) explain(err error) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered:
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return pool.Unsettled(fmt.Errorf("cannot reach the management cluster at %s: %w; check the kubeconfig and the network", m.host, err))
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the management cluster at %s refuses the kubeconfig's credentials (%w); log in again", m.host, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("in the management cluster, %w; docs/hypershift.md lists the rights needed", err)
	case status.Status().Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err):
		return pool.Unsettled(fmt.Errorf("the management cluster at %s failed: %w", m.host, err))
	}
	return err
}

// persist repeats something that is safe to repeat, while it fails in a way that may pass.
func (m *management) persist(ctx context.Context, try func() error) error {
	for failures, conflicts := 0, 0; ; {
		err, pause := try(), m.backoff
		switch {
		case apierrors.IsConflict(err) && conflicts < mostConflicts:
			conflicts++
		case errors.Is(err, pool.ErrUnsettled) && failures+1 < mostTries:
			pause <<= failures
			failures++
		default:
			return err
		}
		if pool.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// repeat makes a call that is safe to repeat.
func (m *management) repeat(ctx context.Context, c call) (reply []byte, err error) {
	err = m.persist(ctx, func() error {
		reply, err = m.send(ctx, c)
		return err
	})
	return reply, err
}

func read[T any](ctx context.Context, m *management, path string) (value T, err error) {
	reply, err := m.repeat(ctx, call{method: http.MethodGet, path: path})
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(reply, &value); err != nil {
		return value, fmt.Errorf("the management cluster at %s answered %s with something else (%w); check the kubeconfig", m.host, path, err)
	}
	return value, nil
}
