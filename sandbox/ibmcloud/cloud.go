// Package ibmcloud is a stand-in for IBM Cloud's IAM and Kubernetes Service APIs. It speaks their
// wire protocol on loopback, and its workers become real Nodes on a sandbox control plane.
//
// It is written from IBM's published behaviour and shares no code with the product's client. Where
// IBM leaves something open, it takes the choice that is harder on a client.
package ibmcloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http/httptest"
	"sync"
	"time"
)

// Config sets the stand-in's pace and limits. The zero value has IBM's limits and no delays.
type Config struct {
	Delays Delays
	// TokenLifetime is how long an IAM token lasts, in whole seconds. The default is an hour.
	TokenLifetime time.Duration
	// WorkerQuota is the most workers that the account may have. The default is 200.
	WorkerQuota int
	// RateWindow is the time in which 200 requests are allowed. The default is 10 seconds.
	RateWindow time.Duration
}

// Delays are the times that IBM takes.
type Delays struct {
	// Reply passes between a write's effect and its reply.
	Reply time.Duration
	// Listing passes before a new worker shows in lists and counts.
	Listing time.Duration
	// Pending is spent in provision_pending, and in reload_pending while the Node still reads Ready.
	Pending time.Duration
	// Provision is spent in provisioning, and Deploy in deploying.
	Provision, Deploy time.Duration
	// Reload is spent in reloading, with the Node not Ready.
	Reload time.Duration
	// Delete is spent in deleting, before the Node goes.
	Delete time.Duration
	// GPU passes between a Node's turning Ready and its GPUs' becoming allocatable.
	GPU time.Duration
	// Propagate passes before a pool's new labels and taints reach the Nodes that it already has.
	Propagate time.Duration
}

// Cloud is one IBM Cloud account behind an HTTP server.
type Cloud struct {
	config Config
	apiKey string
	server *httptest.Server

	// ctx ends the background jobs, which act for IBM's back end.
	ctx    context.Context
	cancel context.CancelFunc
	jobs   sync.WaitGroup

	// mu guards the fields below, and every cluster, pool and worker.
	mu       sync.Mutex
	clusters []*Cluster
	tokens   map[string]time.Time
	// trusted is a profile's name, and the token of the pod that may use it.
	trusted  [2]string
	admitted []time.Time
	calls    []Call
	faults   []*armedFault
	jobErr   error
}

// Start serves an empty account on a free loopback port.
func Start(config Config) (*Cloud, error) {
	config.TokenLifetime = cmp.Or(config.TokenLifetime, time.Hour)
	config.WorkerQuota = cmp.Or(config.WorkerQuota, 200)
	config.RateWindow = cmp.Or(config.RateWindow, 10*time.Second)
	if config.TokenLifetime%time.Second != 0 {
		return nil, errors.New("TokenLifetime must be whole seconds, as IAM states it")
	}
	c := &Cloud{config: config, apiKey: "sandbox-" + rand.Text(), tokens: map[string]time.Time{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.server = httptest.NewServer(c.gate(c.routes()))
	return c, nil
}

// Close stops the server and removes the Nodes that it made. It also returns any error that the
// back end met on a control plane, since that would otherwise pass for a slow cloud.
func (c *Cloud) Close() error {
	c.cancel()
	c.server.Close()
	c.jobs.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	err := c.jobErr
	for _, cluster := range c.clusters {
		err = errors.Join(err, cluster.removeNodes(ctx))
	}
	return err
}

// APIKey is the one key that IAM accepts.
func (c *Cloud) APIKey() string { return c.apiKey }

// IAMEndpoint is the base of IAM's routes.
func (c *Cloud) IAMEndpoint() string { return c.server.URL }

// Endpoint is the base of the Kubernetes Service's routes.
func (c *Cloud) Endpoint() string { return c.server.URL + serviceRoot }

// Env returns the variables, as NAME=value, that point a client at the stand-in.
func (c *Cloud) Env() []string {
	return []string{
		"IBMCLOUD_API_KEY=" + c.APIKey(),
		"IBMCLOUD_IAM_API_ENDPOINT=" + c.IAMEndpoint(),
		"IBMCLOUD_CS_API_ENDPOINT=" + c.Endpoint(),
	}
}

// locked runs change under the cloud's lock.
func (c *Cloud) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// background runs job until it ends or ctx does, and keeps its error for Close.
func (c *Cloud) background(ctx context.Context, job func(context.Context) error) {
	c.jobs.Go(func() {
		if err := job(ctx); err != nil && ctx.Err() == nil {
			c.locked(func() { c.jobErr = errors.Join(c.jobErr, err) })
		}
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
