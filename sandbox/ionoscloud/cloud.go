// Package ionoscloud is a stand-in for the Kubernetes part of IONOS Cloud API v6. It speaks the wire
// protocol on loopback, and its nodes become real Nodes on a sandbox control plane.
//
// It is written from IONOS's published behaviour and shares no code with the product's client.
// Where IONOS leaves something open, it takes the choice that is harder on a client: two pools may
// share a name, a lower count removes any node, nothing but a rebuild drains, and a pool's new
// labels and taints reach only its new nodes.
package ionoscloud

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http/httptest"
	"sync"
	"time"
)

// Config sets the stand-in's pace and limits. The zero value has no delays and no rate limit.
type Config struct {
	Delays Delays
	// Burst requests are allowed at once, and PerMinute in the long run.
	Burst, PerMinute int
	// LimitUnstated keeps replies from announcing them, so that a client cannot pace itself.
	LimitUnstated bool
	// ZonelessDates leaves the Z off a node's date, which IONOS's SDK allows for and its OpenAPI file does not.
	ZonelessDates bool
	// Upstream is the folder whose ionos/ holds the OpenAPI file. With it, every call is checked.
	Upstream string
}

// Delays are the times that IONOS takes.
type Delays struct {
	// Call passes before each reply.
	Call time.Duration
	// Linger passes after a write, during which the pool is locked and still shows its old state.
	Linger time.Duration
	// Provision is spent in PROVISIONING, at first with no id, and Boot in PROVISIONED.
	Provision, Boot time.Duration
	// Terminate is spent in TERMINATING, before the Node goes.
	Terminate time.Duration
	// Drain is how long a rebuild honours disruption budgets. The default is IONOS's hour.
	Drain time.Duration
}

// Cloud is one contract behind an HTTP server.
type Cloud struct {
	config          Config
	token, password string
	server          *httptest.Server
	contract        *contract

	// ctx ends the operations, which act for IONOS's back end.
	ctx        context.Context
	cancel     context.CancelFunc
	operations sync.WaitGroup

	// mu guards the fields below, and every cluster, pool and node.
	mu          sync.Mutex
	clusters    []*Cluster
	datacenters []*Datacenter
	blocks      []*IPBlock
	bucket      bucket
	calls       []Call
	fault       Fault
	trouble     error
}

// Username goes with Password.
const Username = "sandbox@example.com"

// Start serves an empty contract on a free loopback port.
func Start(config Config) (*Cloud, error) {
	c := &Cloud{config: config, token: "sandbox-" + rand.Text(), password: rand.Text()}
	if config.Upstream != "" {
		var err error
		if c.contract, err = loadContract(config.Upstream); err != nil {
			return nil, err
		}
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.server = httptest.NewServer(c.gate(c.routes()))
	return c, nil
}

// Close stops the server. It returns every breach of the OpenAPI file, and any error that the back
// end met on a control plane, since that would otherwise pass for a slow cloud.
func (c *Cloud) Close() error {
	c.cancel()
	c.server.Close()
	c.operations.Wait()
	return c.trouble
}

// Token is the one bearer token that the API accepts.
func (c *Cloud) Token() string { return c.token }

// Password is that of Username.
func (c *Cloud) Password() string { return c.password }

// Endpoint is the base of the API's routes.
func (c *Cloud) Endpoint() string { return c.server.URL + apiRoot }

// Env returns the variables, as NAME=value, that point a client at the stand-in.
func (c *Cloud) Env() []string {
	return []string{"IONOS_TOKEN=" + c.token, "IONOS_API_URL=" + c.Endpoint()}
}

func (c *Cloud) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// complain keeps an error for Close. The lock is held.
func (c *Cloud) complain(err error) { c.trouble = errors.Join(c.trouble, err) }

func pause(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}
