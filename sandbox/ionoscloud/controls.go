package ionoscloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// AddPool makes a pool whose nodes are READY at once, and returns its id. It adds nothing to Counts.
// Outdated nodes are those that maintenance left on the old version.
func (c *Cluster) AddPool(ctx context.Context, properties Properties, outdated bool) (string, error) {
	var p *pool
	var refused *refusal
	c.cloud.locked(func() {
		if p, refused = c.draft(properties); refused != nil {
			return
		}
		version := p.K8sVersion
		if p.state = active; outdated {
			version = OldVersion
		}
		for range p.NodeCount {
			n := p.newNode(version)
			n.state, n.known = ready, true
		}
	})
	if refused != nil {
		return "", fmt.Errorf("add pool %s: %w", properties.Name, refused.err())
	}
	var err error
	for _, n := range p.snapshot() {
		err = errors.Join(err, n.register(ctx, true))
	}
	return p.id, err
}

// Pool is a pool at one moment.
type Pool struct {
	Properties
	ID, State string
	// Idle is set while no operation runs.
	Idle  bool
	Nodes []Node
}

// Node is a node at one moment.
type Node struct {
	ID, Name, State string
	Outdated        bool
}

// Pool returns a copy of the first pool of a name, with its nodes in order of age.
func (c *Cluster) Pool(name string) (found Pool, exists bool) {
	c.cloud.mu.Lock()
	defer c.cloud.mu.Unlock()
	p := c.poolByName(name)
	if p == nil {
		return found, false
	}
	found = Pool{Properties: p.clone(), ID: p.id, State: p.state, Idle: !p.working}
	for _, n := range p.nodes {
		found.Nodes = append(found.Nodes, Node{n.id, n.name, n.state, n.version != p.K8sVersion})
	}
	return found, true
}

// EditPool updates a pool as another user, the autoscaler or maintenance would.
func (c *Cluster) EditPool(name string, edit func(*Properties)) error {
	return c.withPool(name, func(p *pool) *refusal {
		edited := p.clone()
		edit(&edited)
		before, after, sent := fieldsOf(p.Properties), fieldsOf(edited), fields{}
		for key := range before {
			if after[key] == nil {
				sent[key] = []byte("null")
			}
		}
		for key, value := range after {
			if !slices.Equal(before[key], value) {
				sent[key] = value
			}
		}
		return p.update(sent)
	})
}

// SetPoolState puts a pool in a state, such as MAINTENANCE, until it is set again.
func (c *Cluster) SetPoolState(name, state string) error {
	return c.withPool(name, func(p *pool) *refusal {
		p.setState(state)
		return nil
	})
}

// SetState puts the cluster in a state. It takes writes only while ACTIVE.
func (c *Cluster) SetState(state string) { c.cloud.locked(func() { c.state = state }) }

// SetKubeconfig replaces the file that the API hands out.
func (c *Cluster) SetKubeconfig(text string) { c.cloud.locked(func() { c.kubeconfig = []byte(text) }) }

func (c *Cluster) withPool(name string, act func(*pool) *refusal) error {
	c.cloud.mu.Lock()
	defer c.cloud.mu.Unlock()
	if p := c.poolByName(name); p != nil {
		return act(p).err()
	}
	return notFound().err()
}

// Quirks are the ways in which IONOS's back end may go wrong, each for as long as it is set.
type Quirks struct {
	// FailProvisioning makes every new node fail, as a spent quota does.
	FailProvisioning bool
	FailDestroying   bool
	// IgnoreTaints accepts taints and keeps none, as a contract without them might.
	IgnoreTaints bool
	// IgnoreLabelUpdates accepts an update and keeps the old labels.
	IgnoreLabelUpdates bool
}

// SetQuirks replaces the cluster's quirks.
func (c *Cluster) SetQuirks(quirks Quirks) { c.cloud.locked(func() { c.quirks = quirks }) }

func (c *Cluster) currentQuirks() (quirks Quirks) {
	c.cloud.locked(func() { quirks = c.quirks })
	return quirks
}

// Counts are the things made and done in a cluster, apart from what AddPool made.
type Counts struct {
	// Nodes and Removed leave out the nodes that a rebuild adds and deletes.
	Pools, Nodes, Rebuilt, Removed int
}

// Counts returns the counts so far.
func (c *Cluster) Counts() (counts Counts) {
	c.cloud.locked(func() { counts = c.counts })
	return counts
}

// Undrained names the pods that were on a node when IONOS was told to replace or delete it, or
// that outlasted its own drain.
func (c *Cluster) Undrained() (pods []string) {
	c.cloud.locked(func() { pods = slices.Clone(c.undrained) })
	return pods
}
