// Package crossplane is a stand-in for the NodePool controller of Crossplane's IONOS provider. It
// watches a real API server, and calls the stand-in IONOS Cloud over HTTP.
//
// It has the real controller's faults. It ignores edits to fixed fields, and to the count of an
// autoscaled pool; it reverts serverType, and whatever is set through the API; it never turns
// autoscaling off; it repeats an update for ever after a rename, or once maintenance has passed a
// pinned version; and it reports Synced while Ready still shows the time before.
package crossplane

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
)

// Config describes a controller.
type Config struct {
	Management *controlplane.Plane
	Cloud      *ionoscloud.Cloud
	// ProviderConfig is created. Only the NodePools that name it are reconciled, so tests can share a plane.
	ProviderConfig string
	// Poll is the time between two looks at each pool. The real one's is a minute.
	Poll time.Duration
	// Old plays a release before 1.2.5, whose every update sends the count of an autoscaled pool.
	Old bool
	// Early plays v1.1.12, whose Synced has no generation, and whose status keeps the first version that it saw.
	Early bool
}

// Controller is a running controller.
type Controller struct {
	Config
	client dynamic.Interface
	store  cache.Store
	cancel context.CancelFunc
	done   sync.WaitGroup
	// turn is held during a round.
	turn sync.Mutex
	err  error
}

// Start creates the ProviderConfig with its Secret, and runs the controller until Close.
func Start(ctx context.Context, config Config) (*Controller, error) {
	client, err := dynamic.NewForConfig(config.Management.Config)
	if err != nil {
		return nil, err
	}
	c := &Controller{Config: config, client: client}
	if err := c.configure(ctx); err != nil {
		return nil, err
	}
	ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	informer := dynamicinformer.NewFilteredDynamicInformer(client, resourceOf("NodePool"), "", 0, nil, nil).Informer()
	c.store = informer.GetStore()
	c.done.Go(func() { informer.RunWithContext(ctx) })
	c.done.Go(func() { c.run(ctx) })
	return c, nil
}

func (c *Controller) configure(ctx context.Context) error {
	credentials, _ := json.Marshal(map[string]string{ // it holds only strings
		"user": ionoscloud.Username, "password": base64.StdEncoding.EncodeToString([]byte(c.Cloud.Password())), "host_url": c.Cloud.Endpoint(),
	})
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: c.ProviderConfig}, Data: map[string][]byte{"credentials": credentials}}
	if _, err := c.Management.Client.CoreV1().Secrets(metav1.NamespaceDefault).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return err
	}
	return c.Create(ctx, "ProviderConfig", fmt.Sprintf(
		"{metadata: {name: %q}, spec: {credentials: {source: Secret, secretRef: {namespace: default, name: %[1]q, key: credentials}}}}", c.ProviderConfig))
}

func (c *Controller) run(ctx context.Context) {
	ticker := time.NewTicker(cmp.Or(c.Poll, 40*time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		c.turn.Lock()
		for _, object := range c.own() {
			err := c.reconcile(ctx, object)
			if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				c.err = cmp.Or(c.err, err)
			}
		}
		c.turn.Unlock()
	}
}

func (c *Controller) own() (objects []*unstructured.Unstructured) {
	for _, item := range c.store.List() {
		object := item.(*unstructured.Unstructured)
		if name, _, _ := unstructured.NestedString(object.Object, "spec", "providerConfigRef", "name"); name == c.ProviderConfig {
			objects = append(objects, object.DeepCopy())
		}
	}
	return objects
}

// Hold keeps the controller from doing anything, as a backlog does, until release is called.
func (c *Controller) Hold() (release func()) {
	c.turn.Lock()
	return sync.OnceFunc(c.turn.Unlock)
}

// Close stops the controller and removes its NodePools, but not their pools. It returns the first
// error that the API server gave it.
func (c *Controller) Close() error {
	c.cancel()
	c.done.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	for _, object := range c.own() {
		err := c.Edit(ctx, object.GetName(), "metadata: {finalizers: null}")
		if err == nil {
			err = c.nodePools().Delete(ctx, object.GetName(), metav1.DeleteOptions{})
		}
		if !apierrors.IsNotFound(err) {
			c.err = errors.Join(c.err, err)
		}
	}
	return c.err
}

func (c *Controller) nodePools() dynamic.ResourceInterface {
	return c.client.Resource(resourceOf("NodePool"))
}

// Create makes an object of one of the provider's kinds from YAML, as kubectl would.
func (c *Controller) Create(ctx context.Context, kind, text string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		return err
	}
	object.SetGroupVersionKind(resourceOf(kind).GroupVersion().WithKind(kind))
	_, err := c.client.Resource(resourceOf(kind)).Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	return err
}

// Edit merges YAML into a NodePool, as another user would.
func (c *Controller) Edit(ctx context.Context, name, patch string) error {
	body, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil {
		_, err = c.nodePools().Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{})
	}
	return err
}

// NodePool returns the controller's NodePool that describes a pool of some name, as it is stored now.
func (c *Controller) NodePool(ctx context.Context, poolName string) (*NodePool, error) {
	list, err := c.nodePools().List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(list.Items); i++ {
		var n *NodePool
		if n, err = decode(&list.Items[i]); err == nil && n.Spec.ProviderConfigRef.Name == c.ProviderConfig && n.Spec.ForProvider.Name == poolName {
			return n, nil
		}
	}
	return nil, err
}
